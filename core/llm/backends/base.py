"""What decoding needs of a neural network. numpy goes in and comes out, whatever computes it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from caveat.core.progress import never

NEIGHBOURS = 8
# What is kept of a head's attention: its weight on the whole prompt, on the token itself, and on each of the
# tokens just before, nearest first.
SUMMARY = 2 + NEIGHBOURS


@dataclass(frozen=True)
class Prediction:
    """What the model thinks comes after one token. All are float32."""

    logits: np.ndarray  # [vocabulary]
    states: np.ndarray  # [chosen layers, width]
    attention: np.ndarray | None = None  # [layer, head, SUMMARY]: of that token
    final: np.ndarray | None = None  # [width]: the state that gives the logits, where a backend tells it


class Cache(Protocol):
    """The keys and values of the tokens that a backend has read."""

    def forward(
        self,
        ids: Sequence[int],
        layers: Sequence[int],
        count: int,
        prompt_length: int = 0,
        cancelled: Callable[[], bool] = never,
    ) -> list[Prediction]:
        """Append tokens, and return the predictions after the last `count` of them.

        Layers count from 1; the last one's state is normalised. With a `prompt_length`, attention is kept.
        It may look at `cancelled` on the way. If it then raises Cancelled, the cache is as it was.
        """

    def truncate(self, length: int) -> int:
        """Keep at most `length` tokens, and return how many are kept."""


class Backend(Protocol):
    """A causal model."""

    depth: int
    width: int
    vocabulary: int  # the number of logits
    number_format: str
    attends: bool  # it has attention weights
    verifies_drafts: bool  # a few tokens more cost a pass little, and a cache can always be truncated

    def new_cache(self) -> Cache: ...

    def final_norm(self, states: np.ndarray) -> np.ndarray:
        """With `unembedding`, this turns any layer's states into logits, as if they were the last one's."""

    def unembedding(self, ids: Sequence[int]) -> np.ndarray:
        """[token, width]"""
