"""A minimal diff, for lines that can be equal in more than one way."""

import bisect
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence

_LARGEST_DIFF = 20_000  # lines; the table's memory grows with their square


def shared_ends(old: Sequence[str], new: Sequence[str]) -> tuple[int, int]:
    """How many lines at the start are equal, and how many of the others at the end."""
    most = min(len(old), len(new))
    start = next((count for count in range(most) if old[count] != new[count]), most)
    return start, next((n for n in range(most - start) if old[-1 - n] != new[-1 - n]), most - start)


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """As in a patience diff: the most lines that stand once in each text, and in the same order."""
    counts = Counter(old), Counter(new)
    places = {line: index for index, line in enumerate(new) if counts[0][line] == counts[1][line] == 1}
    ends: list[tuple[int, int]] = []  # of the best run of each length
    before: dict[tuple[int, int], tuple[int, int] | None] = {}
    for pair in ((index, places[line]) for index, line in enumerate(old) if line in places):
        length = bisect.bisect_left(ends, pair[1], key=lambda end: end[1])
        before[pair], ends[length : length + 1] = ends[length - 1] if length else None, [pair]
    run, last = [], ends[-1] if ends else None
    while last:
        run.append(last)
        last = before[last]
    return run[::-1]


def _minimal(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    if old == new:
        return [(index, index) for index in range(len(old))]
    too_large = len(old) + len(new) > _LARGEST_DIFF
    return [] if too_large else align([[line] for line in old], [[line] for line in new])


def unchanged(old: Sequence[str], new: Sequence[str]) -> dict[int, int]:
    """For each line that a minimal diff keeps, its new index. A very large change is split at anchors."""
    anchors = _anchors(old, new) if len(old) + len(new) > _LARGEST_DIFF else []
    kept, left, right = dict(anchors), 0, 0
    for old_end, new_end in [*anchors, (len(old), len(new))]:
        kept |= {left + one: right + other for one, other in _minimal(old[left:old_end], new[right:new_end])}
        left, right = old_end + 1, new_end + 1
    return kept


def align(left: Sequence[Iterable[Hashable]], right: Sequence[Iterable[Hashable]]) -> list[tuple[int, int]]:
    """The index pairs of a longest common subsequence, each as early as it can be.

    An item is a set of keys, and two items match when they share one. That relation is not transitive,
    which rules out the diff libraries. The table is bit-parallel: one integer a row.
    """
    size = len(right)
    columns: dict[Hashable, int] = defaultdict(int)
    for index, keys in enumerate(right):
        for key in keys:
            columns[key] |= 1 << (size - 1 - index)
    # Rows are built from the end, so that the walk goes forwards. A clear bit is a column that adds a pair.
    full = row = (1 << size) - 1
    rows = []
    for keys in reversed(left):
        matches = 0
        for key in keys:
            matches |= columns.get(key, 0)
        common = row & matches
        row = ((row + common) | (row - common)) & full
        rows.append((row, matches))

    pairs, column = [], 0
    for index, (row, matches) in enumerate(reversed(rows)):
        # Pass over columns that cost nothing, up to a match or to one that a later row needs.
        stops = (matches | ~row) & ((1 << (size - column)) - 1)
        if not stops:
            continue
        bit = stops.bit_length() - 1
        if matches >> bit & 1:
            column = size - bit
            pairs.append((index, column - 1))
    return pairs
