"""Decode many generations in one batch, over a cache in which they share every common prefix.

The cut points of a file have prompts that are prefixes of one another, so one prefill serves them all.
Where a generation follows the file's own text its predictions are in that prefill too, and cost nothing.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from caveat.core.llm.backends.base import Prediction
from caveat.core.llm.backends.tree_backend import KVCache, Tokens, TreeBackend
from caveat.core.llm.prompt import Prompt

_ROOT = -1
_CHUNK = 256
_MOST_SLOTS = 7000  # in all trees together, before one more is taken up
_FULL_BATCH = 48  # tokens; with fewer, a pass costs more in reading the weights than in arithmetic

# Given the prediction after its last token, a reader returns the token to read next, or None to stop.
Sampler = Callable[[Prediction], int | None]


@dataclass(frozen=True)
class PromptGroup:
    """Prompts that share most of their tokens, each with its reader."""

    name: str
    prompts: Sequence[Prompt]
    samplers: Sequence[Sampler]


class _Tree:
    def __init__(self, group: PromptGroup, cache: KVCache) -> None:
        self.group = group
        self.read: list[tuple[np.ndarray, np.ndarray]] = []  # the final and chosen states of each slot
        self.tips: dict[int, int] = {}  # the last slot of each reader that goes on
        self._cache = cache
        self._children: dict[tuple[int, int], int] = {}
        self._nodes: list[tuple[int, int]] = []  # the parent and token of each slot
        self._ancestors = np.zeros((0, 0), bool)
        for row, prompt in enumerate(group.prompts):
            if row and prompt is group.prompts[row - 1]:
                self.tips[row] = self.tips[row - 1]
                continue
            for id in prompt.ids:
                self.grow(row, id)

    def __len__(self) -> int:
        return len(self._nodes)

    def grow(self, row: int, id: int) -> None:
        node = self.tips.get(row, _ROOT), id
        if node not in self._children:
            self._children[node] = len(self._nodes)
            self._nodes.append(node)
        self.tips[row] = self._children[node]

    def unread(self) -> Tokens:
        start = len(self.read)
        nodes = self._nodes[start : start + _CHUNK]
        end = start + len(nodes)
        if end > len(self._ancestors):
            growth = end + 512 - len(self._ancestors)
            self._ancestors = np.pad(self._ancestors, (0, growth))
        for slot, (parent, _) in enumerate(nodes, start):
            if parent != _ROOT:
                self._ancestors[slot] = self._ancestors[parent]
            self._ancestors[slot, slot] = True
        return Tokens([id for _, id in nodes], self._ancestors[start:end, :end], self._cache)


def _answer_readers(backend: TreeBackend, trees: Sequence[_Tree]) -> None:
    """Give every reader its predictions, until each has stopped or waits for a token that is unread."""
    while ready := [
        (tree, row, slot) for tree in trees for row, slot in tree.tips.items() if slot < len(tree.read)
    ]:
        finals = {(tree, slot): tree.read[slot][0] for tree, _, slot in ready}  # Readers may share a slot.
        logits = dict(zip(finals, backend.logits(np.stack(list(finals.values()))), strict=True))
        for tree, row, slot in ready:
            chosen = tree.group.samplers[row](Prediction(logits[tree, slot], tree.read[slot][1]))
            if chosen is None:
                del tree.tips[row]
            else:
                tree.grow(row, chosen)


def decode_together(
    backend: TreeBackend, groups: Iterable[PromptGroup], layers: Sequence[int]
) -> Iterator[PromptGroup]:
    """Yields each bundle as its last reader stops, and takes up the next while there is room in the batch."""
    waiting = iter(groups)
    trees: list[_Tree] = []
    while True:
        room = sum(map(len, trees)) < _MOST_SLOTS and sum(len(tree.tips) for tree in trees) < _FULL_BATCH
        if room and (group := next(waiting, None)):
            trees.append(_Tree(group, backend.new_cache()))
        if not trees:
            return
        batch = [tree.unread() for tree in trees]
        states = zip(*backend.append(batch, layers), strict=True)
        for tree, tokens in zip(trees, batch, strict=True):
            tree.read += [next(states) for _ in tokens.ids]
        _answer_readers(backend, trees)
        yield from (tree.group for tree in trees if not tree.tips)
        trees = [tree for tree in trees if tree.tips]
