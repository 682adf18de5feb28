"""Predict from a hidden state whether sampling would repeat a line, so that the editor never samples."""

from collections.abc import Callable, Mapping
from itertools import accumulate

import numpy as np

from caveat.core.belief.sampling import BeliefSpec
from caveat.core.features.line_features import LineFeatures
from caveat.core.features.names import PREDICTING_STATES
from caveat.core.features.tokens import log_odds
from caveat.core.numerics import standardised

WIDTHS = (256, 128, 64, 1)  # of its layers

# From the states that predicted a line's tokens, of which the last is its line end, to one state.
TOKENS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "prompt-end": lambda states: states[0],
    "line-end": lambda states: states[-1],
    "line-mean": lambda states: states.astype(np.float32).mean(0).astype(np.float16),
}


def line_states(features: LineFeatures, token: str) -> np.ndarray:
    """[span, the layers' states one after another]"""
    ends = list(accumulate(len(span.steps) for span in features.spans))
    return np.stack(list(map(TOKENS[token], np.split(features.inner[PREDICTING_STATES], ends[:-1]))))


def line_log_odds(features: LineFeatures) -> np.ndarray:
    return np.array([log_odds(sum(span.logprobs)) for span in features.spans], np.float32)


def confidence(
    spec: BeliefSpec, weights: Mapping[str, np.ndarray], states: np.ndarray, odds: np.ndarray
) -> np.ndarray:
    """[line]: the log-odds that the model is confident. `odds` are those of the line's probability."""
    hidden = standardised(states, weights["belief.mean"], weights["belief.spread"])
    for number in range(len(WIDTHS)):
        hidden = np.maximum(hidden, 0) if number else hidden
        hidden = (
            hidden @ weights[f"belief.layers.{number}.weight"].T + weights[f"belief.layers.{number}.bias"]
        )
    return hidden[:, 0] + weights["belief.probability"] * odds if spec.probability else hidden[:, 0]
