"""The features that look inside the model: one vector a token, taken alike while writing and while reading.

A token has two passes: the one that predicted it, and the next, in which it is read back.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from caveat.core.errors import CaveatError
from caveat.core.features.names import HIDDEN_STATES, PREDICTING_STATES, RIVALS, SELF_ATTENTION
from caveat.core.features.spans import Span
from caveat.core.llm.backends.base import Prediction
from caveat.core.llm.model import Model
from caveat.core.llm.prompt import Prompt
from caveat.core.numerics import as_half, logsumexp

_ATTENTION_DEPTHS = (0.5, 0.88)
# Unembedding every layer in full would cost five forward passes. Tokenizers number common tokens first.
_COMMON_TOKENS = 1024


class _Pass:
    """One prediction, and the token that was chosen from it."""

    def __init__(self, collector: "FeatureCollector", prediction: Prediction, id: int) -> None:
        self.collector, self.prediction, self.id = collector, prediction, id

    def attention(self, *depths: float) -> np.ndarray:
        """[layer, head, summary], at these shares of the depth or in every layer."""
        summary = self.prediction.attention
        assert summary is not None
        return summary[[max(round(depth * len(summary)), 1) - 1 for depth in depths]] if depths else summary

    @cached_property
    def unembedded(self) -> tuple[np.ndarray, np.ndarray]:
        """[layer]: the token's rank among the shortlist; [layer, width]: the vector of the likeliest."""
        backend, (ids, vectors) = self.collector.model.backend, self.collector.shortlist
        states = np.vstack([backend.final_norm(self.prediction.states[:-1]), self.prediction.states[-1:]])
        (own,) = backend.unembedding([self.id])
        logits = np.where(ids == self.id, -np.inf, states @ vectors.T)
        ranks = 1 + (logits > (states @ own)[:, None]).sum(1)
        return ranks, np.where(ranks[:, None] == 1, own, vectors[logits.argmax(1)])


def _similarity(forward: _Pass) -> np.ndarray:
    _, likeliest = forward.unembedded
    units = likeliest / np.maximum(np.linalg.norm(likeliest, axis=1, keepdims=True), 1e-8)
    return (units[:-1] * units[1:]).sum(1)


def _lookback(forward: _Pass) -> np.ndarray:
    mass, written = forward.attention()[..., 0], forward.collector.seen
    context = mass / len(forward.collector.prompt.ids)
    return context / (context + np.maximum(1 - mass, 1e-6) / written) if written else np.ones_like(mass)


@dataclass(frozen=True)
class Feature:
    vector: Callable[[_Pass], np.ndarray]
    needs: Literal["attention", "every layer", None] = None
    read_back: bool = False


INNER = {
    HIDDEN_STATES: Feature(
        lambda forward: forward.collector.narrowed(forward.prediction).states, read_back=True
    ),
    "attention": Feature(
        lambda forward: forward.attention(*_ATTENTION_DEPTHS)[..., 2:], "attention", read_back=True
    ),
    "probabilities": Feature(
        lambda forward: forward.prediction.logits.max() - logsumexp(forward.prediction.logits)
    ),
    "similarity": Feature(_similarity, "every layer"),
    "ranks": Feature(lambda forward: 1 / forward.unembedded[0], "every layer"),
    "lookback": Feature(_lookback, "attention"),
    SELF_ATTENTION: Feature(
        lambda forward: np.log(np.maximum(forward.attention(0.5)[..., 1], 1e-12)).mean(),
        "attention",
        read_back=True,
    ),
}


class FeatureCollector:
    """Takes the named features from each prediction in turn. Nothing is computed that is not named."""

    def __init__(self, model: Model, prompt: Prompt, layers: Sequence[int], names: Sequence[str]) -> None:
        """`layers` are those whose states are features."""
        if unknown := set(names) - {*INNER, PREDICTING_STATES, RIVALS}:
            raise CaveatError(f"the detector reads the feature {min(unknown)!r}, which needs a newer Caveat")
        self.model, self.prompt, self.seen = model, prompt, 0
        # The predicting states are in the generation's steps already.
        self._vectors: dict[str, list[np.ndarray]] = {name: [] for name in names if name in INNER}
        self.taken = tuple(layers), tuple(self._vectors)
        needs = {INNER[name].needs for name in self._vectors}
        self.attention = "attention" in needs
        self.layers = tuple(range(1, model.backend.depth + 1) if "every layer" in needs else layers)
        self._kept = None if self.layers == tuple(layers) else [layer - 1 for layer in layers]

    @cached_property
    def shortlist(self) -> tuple[np.ndarray, np.ndarray]:
        """The common tokens and the prompt's, with their unembedding vectors."""
        ids = sorted({*range(min(_COMMON_TOKENS, self.model.backend.vocabulary)), *self.prompt.ids})
        return np.array(ids), self.model.backend.unembedding(ids)

    def narrowed(self, prediction: Prediction) -> Prediction:
        return (
            prediction if self._kept is None else Prediction(prediction.logits, prediction.states[self._kept])
        )

    def see(self, prediction: Prediction, id: int) -> None:
        forward = _Pass(self, prediction, id)
        for name, vectors in self._vectors.items():
            vectors.append(as_half(np.ravel(INNER[name].vector(forward))))
        self.seen += 1

    def features(self, spans: Sequence[Span], causal: bool) -> dict[str, np.ndarray]:
        """With `causal`, a line is scored before its last token is read back, and that token has zeros."""
        found = {}
        for name, vectors in self._vectors.items():
            late, nothing = INNER[name].read_back, np.zeros_like(vectors[0])
            found[name] = np.stack(
                [
                    nothing if late and causal and step == span.steps[-1] else vectors[step + late]
                    for span in spans
                    for step in span.steps
                ]
            )
        return found
