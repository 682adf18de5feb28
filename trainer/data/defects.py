"""From a test's result and a patch to the label "this line must change"."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from caveat.trainer.data.rows import PLANTED, REAL_BUG, Answer, Patch, Sample

# A patch of more lines is a rewrite. Some of those lines must change, and it does not say which.
LARGEST_PATCH = 3


@dataclass(frozen=True)
class Defects:
    """A line that is in none of these has no label."""

    right: frozenset[int] = frozenset()
    broken: dict[int, int | None] = field(default_factory=dict)  # with the first wrong column, if known
    suspect: frozenset[int] = frozenset()  # At least one of these or of the broken ones must change.


def _defects(lines: Sequence[int], passed: bool | None, patch: Patch | None, exact: bool = False) -> Defects:
    if passed is None:
        return Defects()
    if passed:
        return Defects(frozenset(lines))
    edits = {line: column for line, column in (patch.edits if patch else ()) if line in lines}
    blamed = {line: edits.get(line) for line in lines if patch and line == patch.blamed}
    if not edits:
        return Defects(broken=blamed, suspect=frozenset(lines).difference(blamed))
    # A line that the patch keeps is right, even if the error shows there.
    right = frozenset(lines).difference(edits)
    if exact or len(edits) <= LARGEST_PATCH:
        return Defects(right, edits)
    blamed = {line: column for line, column in blamed.items() if line in edits}
    return Defects(right, blamed, frozenset(edits).difference(blamed))


def defects_of_sample(sample: Sample) -> Defects:
    return _defects([line.index for line in sample.lines], sample.passed, sample.patch)


def defects_of_answer(answer: Answer) -> Defects:
    """Where no tests have narrowed a patch, the diff to the closest correct solution is the patch."""
    differing = Patch(tuple((line.line, line.wrong_at) for line in answer.written if line.hallucinated))
    lines, exact = [line.line for line in answer.written], answer.model in (PLANTED, REAL_BUG)
    return _defects(lines, not answer.failing, answer.patch or differing, exact)
