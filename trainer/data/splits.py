"""The three splits, and the orders in which their items are taken."""

import hashlib
from collections.abc import Iterator
from typing import TypeVar

SPLITS = ("train", "validation", "test")
TURNS = ("train", "test", "validation", "train", "train")  # 60%, 20% and 20%

_T = TypeVar("_T")


def shuffled(names: list[str]) -> list[str]:
    """An order that looks random, and is the same on every machine."""
    return sorted(names, key=lambda name: hashlib.sha256(name.encode(errors="replace")).digest())


def in_turn(sources: list[Iterator[_T]]) -> Iterator[_T]:
    """One from each, round and round. A source that is listed twice gets two turns."""
    while sources:
        for source in list(sources):
            if (item := next(source, None)) is None:
                sources.remove(source)
            else:
                yield item


def in_split_turns(queues: dict[str, Iterator[_T]]) -> Iterator[_T]:
    """Three of the train split for each one of the others, so that any first few can be trained on."""
    return in_turn([queues[split] for split in TURNS])
