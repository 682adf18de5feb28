"""Find a small patch for failing code: the diff to the nearest solution, less what the tests do not need."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from caveat.core.alignment import align, shared_ends
from caveat.core.syntax.languages import Language
from caveat.core.syntax.normal_form import NormalLine, normal_lines
from caveat.core.text import indentation
from caveat.trainer.data.rows import Patch

_MOST_HUNKS = 6  # Each costs a run of the tests.


@dataclass(frozen=True)
class Hunk:
    old: range  # among the failing code's lines of code
    new: tuple[str, ...]


def _hunks(ours: Sequence[NormalLine], theirs: Sequence[NormalLine]) -> Iterator[Hunk]:
    """Lines that are replaced one for one are a hunk each."""
    keys = (
        [[(line.depth, *(token.text for token in line.tokens))] for line in side] for side in (ours, theirs)
    )
    left = right = 0
    for index, partner in (*align(*keys), (len(ours), len(theirs))):
        old, new = range(left, index), tuple(line.text for line in theirs[right:partner])
        if len(old) == len(new):
            yield from (Hunk(range(row, row + 1), (text,)) for row, text in zip(old, new, strict=True))
        else:
            yield Hunk(old, new)
        left, right = index + 1, partner + 1


def _applied(ours: Sequence[NormalLine], hunks: Sequence[Hunk]) -> str:
    lines = [line.text for line in ours]
    for hunk in reversed(hunks):
        lines[hunk.old.start : hunk.old.stop] = hunk.new
    return "\n".join(lines) + "\n"


def _edits(ours: Sequence[NormalLine], hunk: Hunk) -> Iterator[tuple[int, int | None]]:
    """Missing lines are blamed on the line that stands in their place, or else on the last."""
    if len(hunk.old) == len(hunk.new) == 1:
        line = ours[hunk.old.start]
        column = len(indentation(line.text)) + shared_ends(line.text.strip(), hunk.new[0].strip())[0]
        yield line.number, column
    else:
        yield from ((ours[row].number, None) for row in hunk.old or [min(hunk.old.start, len(ours) - 1)])


def small_patch(
    code: str, solutions: Sequence[str], language: Language, passes: Callable[[str], bool] | None = None
) -> Patch:
    """Lines count from 1. Without `passes`, which runs the tests on other code, no hunk is dropped."""
    ours = normal_lines(code, language)
    if not ours:
        return Patch(())
    diffs = (list(_hunks(ours, normal_lines(solution, language))) for solution in solutions)
    hunks = min(diffs, key=lambda diff: sum(len(hunk.old) + len(hunk.new) for hunk in diff), default=[])
    for hunk in hunks[::-1] if passes and len(hunks) <= _MOST_HUNKS else ():
        others = [other for other in hunks if other is not hunk]
        if others and passes and passes(_applied(ours, others)):
            hunks = others
    return Patch(tuple(dict(edit for hunk in hunks for edit in _edits(ours, hunk)).items()))
