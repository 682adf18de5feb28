"""Everything that a detector may see of some lines. The editor and the trainer both get it here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from caveat.core.errors import CaveatError
from caveat.core.features.inner import FeatureCollector
from caveat.core.features.names import HIDDEN_STATES, PREDICTING_STATES, RIVALS
from caveat.core.features.rivals import rival_features
from caveat.core.features.spans import Span, spans_of
from caveat.core.features.text import text_features
from caveat.core.features.tokens import token_features
from caveat.core.features.votes import VOTE_GAIN, vote_features
from caveat.core.llm.completion_decoder import CompletionDecoder
from caveat.core.llm.decode_state import DecodeState
from caveat.core.llm.ngram_rescoring import COUNTS
from caveat.core.prompt.window import Window
from caveat.core.syntax.stop_criteria import FittedLine


@dataclass(frozen=True)
class Columns:
    """Features by name, so that a stored detector keeps working when more are added."""

    names: tuple[str, ...]
    values: np.ndarray  # [row, name]

    @classmethod
    def of(cls, rows: Sequence[dict[str, float]]) -> "Columns":
        return cls(tuple(rows[0]), np.array([list(row.values()) for row in rows], np.float32))

    def joined(self, names: tuple[str, ...], values: np.ndarray) -> "Columns":
        return Columns(self.names + names, np.hstack([self.values, values], dtype=np.float32))

    def pick(self, names: tuple[str, ...]) -> np.ndarray:
        if names == self.names:
            return self.values
        if unknown := set(names) - set(self.names):
            raise CaveatError(f"the detector reads the feature {min(unknown)!r}, which needs a newer Caveat")
        return self.values[:, [self.names.index(name) for name in names]]


@dataclass(frozen=True)
class LineFeatures:
    spans: Sequence[Span]
    tokens: Columns  # the spans' tokens, one after another
    lines: Columns  # one row a span
    inner: Mapping[str, np.ndarray]  # [token, size] for each of the features of inner.py that were taken


def of_layers(features: LineFeatures, taken: Sequence[int], wanted: Sequence[int]) -> LineFeatures:
    """With the states of only some of the layers that were taken."""
    if tuple(taken) == tuple(wanted):
        return features
    places = [taken.index(layer) for layer in wanted]
    narrowed = {
        name: states.reshape(len(states), len(taken), -1)[:, places].reshape(len(states), -1)
        for name, states in features.inner.items()
        if name in (PREDICTING_STATES, HIDDEN_STATES)
    }
    return replace(features, inner={**features.inner, **narrowed})


def with_counts(features: LineFeatures) -> LineFeatures:
    """With the n-gram counts, which are zeros if there was no vote, and what that added to each token."""
    tokens, gain = features.tokens, np.zeros((len(features.tokens.values), 1))
    if COUNTS[0] in tokens.names:
        gain = -np.diff(tokens.pick(("voted_logprob", "own_logprob")))
    else:
        tokens = tokens.joined(COUNTS, np.zeros((len(gain), len(COUNTS))))
    return replace(features, tokens=tokens.joined((VOTE_GAIN,), gain))


def with_rivals(features: LineFeatures, window: Window, state: DecodeState, below: str) -> LineFeatures:
    """For code that is finished. `below` is the text after its last line."""
    rivals = Columns.of(rival_features(window, state, features.spans, below)).values.astype(np.float16)
    return replace(features, inner={**features.inner, RIVALS: rivals})


def features_of(
    window: Window, state: DecodeState, spans: Sequence[Span], inner: Mapping[str, np.ndarray]
) -> LineFeatures:
    states = np.stack([state.steps[step].states for span in spans for step in span.steps])
    tokens = token_features(state, spans)
    if state.steps[0].vote:
        tokens = [own | voted for own, voted in zip(tokens, vote_features(window, state, spans), strict=True)]
    return LineFeatures(
        spans,
        Columns.of(tokens),
        Columns.of(text_features(window, spans)),
        {PREDICTING_STATES: states.reshape(len(states), -1), **inner},
    )


def extract_features(
    decoder: CompletionDecoder,
    collector: FeatureCollector | None = None,
    lines: Sequence[FittedLine] | None = None,
) -> LineFeatures | None:
    """Of the finished lines; or of `lines`, the last of which may be unfinished. None if all are blank."""
    spans = spans_of(decoder.state, decoder.stop.lines if lines is None else lines)
    if (
        lines is not None
        and spans
        and spans[-1].line.end == len(decoder.state.text)
        and not decoder.state.ended
    ):
        spans[-1] = replace(spans[-1], finished=False)
    if not spans:
        return None
    inner = collector.features(spans, causal=True) if collector else {}
    return features_of(decoder.window, decoder.state, spans, inner)
