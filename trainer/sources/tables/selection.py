"""Choose the tasks and answers of a run, evenly, and split them by task."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from caveat.core.errors import CaveatError
from caveat.trainer.data.splits import SPLITS, TURNS, in_split_turns, in_turn, shuffled
from caveat.trainer.sources.tables.spool import Spool, plain_name
from caveat.trainer.sources.tasks.attempts import Attempt, paired

FEWEST_TASKS = len(TURNS)
_TASKS_TO_SPLIT_BY_CHANCE = 50


@dataclass(frozen=True)
class Choice:
    key: str
    split: str
    samples: int | None  # the most to take


def matching(wanted: Sequence[str], present: Collection[str], what: str) -> set[str]:
    """Those of the source's names that are wanted; all, where none is named."""
    for name in wanted:
        if plain_name(name) not in map(plain_name, present):
            known = ", ".join(sorted(filter(None, present))[:30]) or "none"
            raise CaveatError(f"the source has no rows of the {what} {name}: it has {known}")
    return {name for name in present if not wanted or plain_name(name) in map(plain_name, wanted)}


def split_of(key: str) -> str:
    return TURNS[int.from_bytes(hashlib.sha256(key.encode()).digest()[-4:]) % len(TURNS)]


def _splits(keys: Collection[str]) -> dict[str, str]:
    """A task's split follows from its name alone, so no filter or limit moves it. A few are dealt out."""
    if len(keys) < _TASKS_TO_SPLIT_BY_CHANCE:
        return {key: TURNS[turn % len(TURNS)] for turn, key in enumerate(shuffled(list(keys)))}
    return {key: split_of(key) for key in keys}


def _in_order(spool: Spool, keys: Collection[str]) -> list[tuple[str, str]]:
    """Any first few are spread over the splits, and in each over the data sets."""
    splits = _splits(spool.datasets)
    if {splits[key] for key in keys} != set(SPLITS):  # A filter has left too few.
        splits = _splits(keys)
    groups: dict[str, dict[str, list[tuple[str, str]]]] = {split: defaultdict(list) for split in SPLITS}
    for key in shuffled(list(keys)):
        groups[splits[key]][spool.datasets[key]].append((key, splits[key]))
    return list(in_split_turns({split: in_turn(list(map(iter, groups[split].values()))) for split in SPLITS}))


def samples_of(spool: Spool, key: str, writers: Collection[str]) -> list[Attempt]:
    return paired(spool.task(key), [attempt for attempt in spool.attempts(key) if attempt.model in writers])


def choose(
    spool: Spool, datasets: Sequence[str], writers: Collection[str], limit: int | None
) -> list[Choice]:
    """Without `writers`, the source holds tasks and `limit` counts those. Otherwise it counts samples."""
    names = matching(datasets, set(spool.datasets.values()), "data set")
    keys = {key for key, dataset in spool.datasets.items() if dataset in names}
    if writers:
        keys &= set[str]().union(*map(spool.keys_of, writers))
    if len(keys) < FEWEST_TASKS:
        raise CaveatError(
            f"too few rows: they are of {len(keys)} tasks, and a split by task needs {FEWEST_TASKS}"
        )
    order = _in_order(spool, keys)
    if not writers or limit is None:
        return [Choice(key, split, None) for key, split in order[:limit]]
    # A failing and a correct sample of each task in turn, then a second pair of each, and so on.
    taken, available, left = dict[str, int](), dict[str, int](), limit
    while left and (not available or any(taken[key] < available[key] for key in taken)):
        for key, _ in order:
            if not left:
                break
            if key not in available:
                available[key], taken[key] = len(samples_of(spool, key, writers)), 0
            more = min(2, left, available[key] - taken[key])
            taken[key], left = taken[key] + more, left - more
    return [Choice(key, split, taken[key]) for key, split in order if key in taken]
