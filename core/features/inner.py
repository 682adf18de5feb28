"""The features that look inside the model: one vector a token, taken alike while writing and while reading.

A token has two passes: the one that predicted it, and the next, in which it is read back.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import torch
import torch.nn.functional as F

from caveat.core.errors import CaveatError
from caveat.core.features.names import HIDDEN_STATES, PREDICTING_STATES, RIVALS, SELF_ATTENTION
from caveat.core.features.spans import Span
from caveat.core.llm.backends.base import Prediction
from caveat.core.llm.model import Model
from caveat.core.llm.prompt import Prompt

_ATTENTION_DEPTHS = (0.5, 0.88)
# Unembedding every layer in full would cost five forward passes. Tokenizers number common tokens first.
_COMMON_TOKENS = 1024


class _Pass:
    """One prediction, and the token that was chosen from it."""

    def __init__(self, collector: "FeatureCollector", prediction: Prediction, id: int) -> None:
        self.collector, self.prediction, self.id = collector, prediction, id

    def attention(self, *depths: float) -> torch.Tensor:
        """[layer, head, summary], at these shares of the depth or in every layer."""
        summary = self.prediction.attention
        assert summary is not None
        return summary[[max(round(depth * len(summary)), 1) - 1 for depth in depths]] if depths else summary

    @cached_property
    def unembedded(self) -> tuple[torch.Tensor, torch.Tensor]:
        """[layer]: the token's rank among the shortlist; [layer, width]: the vector of the likeliest."""
        lens, (ids, vectors) = self.collector.model.backend.lens, self.collector.shortlist
        weight, states = next(lens.norm.parameters(), self.prediction.states), self.prediction.states
        states = torch.cat([lens.norm(states[:-1].to(weight)).to(states), states[-1:]])
        own = lens.unembedding[self.id].to(states)
        logits = (states @ vectors.T).masked_fill_(ids == self.id, -torch.inf)
        ranks = 1 + (logits > (states @ own)[:, None]).sum(1)
        return ranks, torch.where(ranks[:, None] == 1, own, vectors[logits.argmax(1)])


def _similarity(one: _Pass) -> torch.Tensor:
    _, likeliest = one.unembedded
    return F.cosine_similarity(likeliest[:-1], likeliest[1:])


def _lookback(one: _Pass) -> torch.Tensor:
    mass, written = one.attention()[..., 0], one.collector.seen
    context = mass / len(one.collector.prompt.ids)
    return context / (context + (1 - mass).clamp(min=1e-6) / written) if written else torch.ones_like(mass)


@dataclass(frozen=True)
class Feature:
    vector: Callable[[_Pass], torch.Tensor]
    needs: Literal["attention", "every layer", None] = None
    read_back: bool = False


INNER = {
    HIDDEN_STATES: Feature(lambda one: one.collector.narrowed(one.prediction).states, read_back=True),
    "attention": Feature(lambda one: one.attention(*_ATTENTION_DEPTHS)[..., 2:], "attention", read_back=True),
    "probabilities": Feature(lambda one: one.prediction.logits.log_softmax(0).max()),
    "similarity": Feature(_similarity, "every layer"),
    "ranks": Feature(lambda one: 1 / one.unembedded[0], "every layer"),
    "lookback": Feature(_lookback, "attention"),
    SELF_ATTENTION: Feature(
        lambda one: one.attention(0.5)[..., 1].clamp(min=1e-12).log().mean(), "attention", read_back=True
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
        self._vectors: dict[str, list[torch.Tensor]] = {name: [] for name in names if name in INNER}
        needs = {INNER[name].needs for name in self._vectors}
        self.attention = "attention" in needs
        self.layers = tuple(range(1, model.backend.depth + 1) if "every layer" in needs else layers)
        self._kept = None if self.layers == tuple(layers) else [layer - 1 for layer in layers]

    @cached_property
    def shortlist(self) -> tuple[torch.Tensor, torch.Tensor]:
        """The common tokens and the prompt's, with their unembedding vectors."""
        unembedding = self.model.backend.lens.unembedding
        ids = torch.tensor(sorted({*range(min(_COMMON_TOKENS, len(unembedding))), *self.prompt.ids}))
        return ids, unembedding[ids].float().cpu()

    def narrowed(self, prediction: Prediction) -> Prediction:
        return (
            prediction if self._kept is None else Prediction(prediction.logits, prediction.states[self._kept])
        )

    def see(self, prediction: Prediction, id: int) -> None:
        one = _Pass(self, prediction, id)
        for name, vectors in self._vectors.items():
            with torch.inference_mode():
                vectors.append(INNER[name].vector(one).flatten().clamp(-6e4, 6e4).half())
        self.seen += 1

    def features(self, spans: Sequence[Span], causal: bool) -> dict[str, torch.Tensor]:
        """With `causal`, a line is scored before its last token is read back, and that token has zeros."""
        found = {}
        for name, vectors in self._vectors.items():
            late, nothing = INNER[name].read_back, torch.zeros_like(vectors[0])
            found[name] = torch.stack(
                [
                    nothing if late and causal and step == span.steps[-1] else vectors[step + late]
                    for span in spans
                    for step in span.steps
                ]
            )
        return found
