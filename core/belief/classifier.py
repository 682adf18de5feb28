"""Predict from a hidden state whether sampling would repeat a line, so that the editor never samples."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import nn

from caveat.core.belief.sampling import BeliefSpec
from caveat.core.features.line_features import LineFeatures
from caveat.core.features.names import PREDICTING_STATES
from caveat.core.features.tokens import log_odds

_WIDTHS = (256, 128, 64, 1)
_SIGMAS = 8.0

# From the states that predicted a line's tokens, of which the last is its line end, to one state.
TOKENS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "prompt-end": lambda states: states[0],
    "line-end": lambda states: states[-1],
    "line-mean": lambda states: states.float().mean(0).half(),
}


def line_states(line_features: LineFeatures, token: str) -> torch.Tensor:
    """[span, the layers' states one after another]"""
    states = line_features.inner[PREDICTING_STATES].split([len(span.steps) for span in line_features.spans])
    return torch.stack(list(map(TOKENS[token], states)))


def line_log_odds(line_features: LineFeatures) -> torch.Tensor:
    return torch.tensor([log_odds(sum(span.logprobs)) for span in line_features.spans])


class Classifier(nn.Module):
    mean: torch.Tensor
    spread: torch.Tensor

    def __init__(self, spec: BeliefSpec) -> None:
        super().__init__()
        if spec.token not in TOKENS:
            raise ValueError(f"it reads the token {spec.token!r}")
        self.spec = spec
        self.register_buffer("mean", torch.zeros(spec.width))
        self.register_buffer("spread", torch.ones(spec.width))
        self.layers = nn.ModuleList(nn.Linear(*sizes) for sizes in pairwise((spec.width, *_WIDTHS)))
        self.probability = nn.Parameter(torch.tensor(float(spec.probability)))

    def forward(self, states: torch.Tensor, odds: torch.Tensor) -> torch.Tensor:
        """[line]: the log-odds that the model is confident. `odds` are those of the line's probability."""
        hidden = ((states.float() - self.mean) / self.spread).clamp(-_SIGMAS, _SIGMAS)
        for number, layer in enumerate(self.layers):
            hidden = layer(F.dropout(hidden.relu() if number else hidden, 0.3, self.training))
        return hidden[:, 0] + self.probability * odds if self.spec.probability else hidden[:, 0]

    @torch.inference_mode()
    def confident(self, line_features: LineFeatures) -> Sequence[bool]:
        """For each span. The last layer is the last of those that were read."""
        states = line_states(line_features, self.spec.token)[:, -self.spec.width :]
        return (self(states, line_log_odds(line_features)) > 0).tolist()
