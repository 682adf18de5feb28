"""What Caveat's own forward passes share: a cache of slots, which can hold a tree of continuations."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from caveat.core.errors import Cancelled
from caveat.core.llm.backends.base import SUMMARY, Prediction
from caveat.core.llm.families import ModelConfig
from caveat.core.progress import never

_GROWTH = 256  # slots
_LOGITS_BETWEEN_LOOKS = 16  # tokens


@dataclass
class KVCache:
    backend: "TreeBackend"
    memory: Any  # [layer, key or value, head, slot, head size], in the backend's own kind of array
    length: int = 0

    def reserve(self, length: int) -> None:
        """Growing copies the whole cache, so it leaves room to spare."""
        old = self.memory
        if length > old.shape[3]:
            self.memory = self.backend.slots((length * 9 // 8 // _GROWTH + 1) * _GROWTH)
            self.memory[:, :, :, : old.shape[3]] = old

    def extend(self, count: int) -> None:
        self.reserve(self.length + count)
        self.length += count

    def chain(
        self, ids: Sequence[int], attention: np.ndarray | None = None, prompt_length: int = 0
    ) -> "Tokens":
        ancestors = np.tri(len(ids), self.length + len(ids), self.length, dtype=bool)
        return Tokens(ids, ancestors, self, attention, prompt_length)

    def forward(
        self,
        ids: Sequence[int],
        layers: Sequence[int],
        count: int,
        prompt_length: int = 0,
        cancelled: Callable[[], bool] = never,
    ) -> list[Prediction]:
        backend, attention, length = self.backend, None, self.length
        if prompt_length:
            attention = np.zeros((len(ids), backend.depth, backend.config.query_heads, SUMMARY), np.float32)
        tokens, logits = self.chain(ids, attention, prompt_length), list[np.ndarray]()
        try:
            if count <= 0:
                backend.prefill(tokens, cancelled)
                return []
            final, states = backend.append([tokens], layers, cancelled)
            final, together = final[-count:], count if cancelled is never else _LOGITS_BETWEEN_LOOKS
            for start in range(0, count, together):
                if cancelled():
                    raise Cancelled
                logits.extend(backend.logits(final[start : start + together]))
        except Cancelled:
            self.length = length
            raise
        summaries = [None] * count if attention is None else attention[-count:]
        return list(map(Prediction, logits, states[-count:], summaries, final))

    def truncate(self, length: int) -> int:
        self.length = min(self.length, length)
        return self.length


@dataclass(frozen=True)
class Tokens:
    ids: Sequence[int]
    ancestors: np.ndarray  # [token, slot]: the token's own slot, and those of the tokens that lead up to it
    cache: KVCache
    attention: np.ndarray | None = None  # [token, layer, head, summary], to fill in; only without branches
    prompt_length: int = 0

    @property
    def positions(self) -> np.ndarray:
        return np.count_nonzero(self.ancestors, axis=1) - 1

    def visible(self, window: int | None) -> np.ndarray:
        """[token, slot]: what each token attends to, under a sliding window of this size."""
        if window is None or self.ancestors.shape[1] <= window:
            return self.ancestors
        return self.ancestors & (self.ancestors.cumsum(1) > self.positions[:, None] + 1 - window)


class TreeBackend(ABC):
    verifies_drafts = attends = True
    number_format: str

    def __init__(self, config: ModelConfig) -> None:
        self.config = config
        self.depth, self.width, self.vocabulary = config.depth, config.width, config.vocabulary

    def new_cache(self) -> KVCache:
        return KVCache(self, self.slots(0))

    def slots(self, count: int) -> Any:
        return self._zeros((self.depth, 2, self.config.key_heads, count, self.config.head_size))

    def prefill(self, tokens: Tokens, cancelled: Callable[[], bool]) -> None:
        """As `append`, where only the cache is wanted."""
        self.append([tokens], (), cancelled)

    @abstractmethod
    def _zeros(self, shape: tuple[int, ...]) -> Any: ...

    @abstractmethod
    def append(
        self, batch: Sequence[Tokens], layers: Sequence[int], cancelled: Callable[[], bool] = never
    ) -> tuple[np.ndarray, np.ndarray]:
        """Read tokens into the next slots of their caches.

        Returns the final states [token, width], for `logits`, and the chosen ones [token, layer, width].
        """

    @abstractmethod
    def logits(self, final: np.ndarray) -> np.ndarray: ...
