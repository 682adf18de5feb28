"""Key-value caches for the last few places worked on, so that going back to one reads nothing again."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from caveat.core import memory
from caveat.core.errors import Cancelled
from caveat.core.llm.backends.base import Backend, Cache, Prediction
from caveat.core.llm.backends.tree_backend import KVCache
from caveat.core.progress import never

PREFILL_CHUNK = 64  # tokens read between two looks at whether the work is still wanted
_MOST_CONTEXTS = 4
_MOST_TOKENS = 3200  # in all of them together
_CHEAP_TO_LOSE = 128  # tokens
_ROOM_TO_TYPE = 128  # tokens
_OVERLAP = 4  # tokens that tell what a dropped end followed


@dataclass(eq=False)
class CachedPrefix:
    cache: Cache
    ids: list[int] = field(default_factory=list)
    # Whether a pass looks at `cancelled` between its layers too. It then loses its tokens if it is cancelled,
    # so a completion does not: under quick typing, each would undo the last one's reading.
    interruptible: bool = False

    def shared_with(self, prompt: Sequence[int]) -> int:
        pairs = enumerate(zip(self.ids, prompt, strict=False))
        return next((count for count, (own, other) in pairs if own != other), min(len(self.ids), len(prompt)))

    def truncate(self, length: int) -> None:
        del self.ids[self.cache.truncate(min(length, len(self.ids))) :]

    def forward(
        self,
        ids: Sequence[int],
        layers: Sequence[int],
        count: int,
        cancelled: Callable[[], bool],
        prompt_length: int = 0,
    ) -> list[Prediction]:
        if cancelled():
            raise Cancelled
        known, self.ids = self.ids, []  # A pass that fails leaves the cache in an unknown state.
        try:
            predictions = self.cache.forward(
                ids, layers, count, prompt_length, cancelled if self.interruptible else never
            )
        except Cancelled:
            self.ids = known
            raise
        self.ids = [*known, *ids]
        return predictions

    def prefill(self, prompt: Sequence[int], leave: int, cancelled: Callable[[], bool]) -> None:
        """Read on in a prompt that begins with what is cached, until at most `leave` tokens are left."""
        while len(prompt) - len(self.ids) > leave:
            self.forward(prompt[len(self.ids) : len(self.ids) + PREFILL_CHUNK], (), 0, cancelled)


class PrefixCache:
    def __init__(self) -> None:
        self._recent: list[CachedPrefix] = []  # the latest first

    def unread(self, prompt: Sequence[int]) -> int:
        return len(prompt) - max((context.shared_with(prompt) for context in self._recent), default=0)

    @contextmanager
    def nearest(self, backend: Backend, prompt: Sequence[int]) -> Iterator[tuple[CachedPrefix, list[int]]]:
        """A context that holds a beginning of the prompt, and the end that it dropped for that.

        No other task gets it meanwhile, since this one may pause and go on.
        """
        context, shared = None, 0
        for candidate in self._recent:
            count = candidate.shared_with(prompt)
            # Windows of one file begin with the same header, which is not worth the rest of a cache.
            worth_it = count > 2 * _CHEAP_TO_LOSE or len(candidate.ids) - count <= max(count, _CHEAP_TO_LOSE)
            if count > shared and worth_it:
                context, shared = candidate, count
        others = [other for other in self._recent if other is not context][: _MOST_CONTEXTS - 1]
        while others and len(prompt) + sum(len(other.ids) for other in others) > _MOST_TOKENS:
            others.pop()
        context = context or CachedPrefix(backend.new_cache())
        self._recent = others
        if not shared:
            memory.release()
        dropped = context.ids[max(shared - _OVERLAP, 0) :] if shared < len(context.ids) else []
        context.truncate(shared)
        if isinstance(context.cache, KVCache) and len(prompt) - shared > PREFILL_CHUNK:
            context.cache.reserve(len(prompt) + _ROOM_TO_TYPE)
        try:
            yield context, dropped
        finally:
            self._recent = [context, *self._recent]
