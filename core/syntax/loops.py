"""Recognise a model that has begun to repeat itself."""

import re
from collections.abc import Sequence

_LONGEST_LINE = 300
# Matched against the reversed line. A rule of dashes is fine; ten short items or four long ones are not.
_RUN = re.compile(r"(?!(.)\1{9})(.{2,7})\2{9}|(?!(.)\3{7})(.{8,60})\4{3}|(\w)\5{35}|(.)\6{120}")


def runs_away(line: str) -> bool:
    """Whether a line that is still being written will not come to an end."""
    return len(line) > _LONGEST_LINE or bool(_RUN.match(line[::-1]))


def repeated_tail(lines: Sequence[str], whole: bool) -> int:
    """How many of the last lines say the lines just before them again.

    `whole` asks for a full second round; otherwise the beginning of one is enough.
    """
    for start in range(1, len(lines)):
        tail = lines[start:]
        if not any(re.search(r"\w", line) for line in tail):
            break
        if whole and len(tail) <= start and lines[start - len(tail) : start] == tail:
            return len(tail)
        if not whole and lines[: len(tail)] == tail:
            return len(tail)
    return 0
