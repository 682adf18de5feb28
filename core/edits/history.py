"""The last edits, grouped as a person would see them: the keys that change one place are one edit."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from caveat.core.edits.tokens import likeness
from caveat.core.files.repository import Hunk, hunks
from caveat.core.requests import Edit
from caveat.core.syntax.languages import Language

MOST_EDITS = 40
LONGEST_TEXT = 300_000  # characters. Edits of a longer one are not kept.
_MOST_LINES = 200  # that change at once. More come from a formatter or from another branch.
_ALIKE = 0.5  # for a line to be another's new version


def _pairs(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """The lines that are changed in place, in order, and as much alike as can be."""
    if len(old) == len(new) == 1:
        return [(0, 0)] if old[0].strip() and new[0].strip() else []
    best: list[tuple[float, list[tuple[int, int]]]] = [(0.0, [])] * (len(new) + 1)
    for row, line in enumerate(old):
        above, best = best, best[:1]
        for column, other in enumerate(new):
            options, (total, pairs) = [above[column + 1], best[column]], above[column]
            if (alike := likeness(line, other)) >= _ALIKE:
                options.append((total + alike, [*pairs, (row, column)]))
            best.append(max(options, key=lambda option: option[0]))
    return best[-1][1]


def line_by_line(old: Sequence[str], new: Sequence[str], hunk: Hunk) -> Iterator[Hunk]:
    """Each line of a hunk that is changed in place, and each stretch between two of them."""
    left, right = hunk.old.start, hunk.new.start
    for row, column in _pairs(old[left : hunk.old.stop], new[right : hunk.new.stop]):
        row, column = hunk.old[row], hunk.new[column]
        if (left, right) != (row, column):
            yield Hunk(range(left, row), range(right, column))
        yield Hunk(range(row, left := row + 1), range(column, right := column + 1))
    if (left, right) != (hunk.old.stop, hunk.new.stop):
        yield Hunk(range(left, hunk.old.stop), range(right, hunk.new.stop))


@dataclass(frozen=True)
class Revision:
    """Two texts of a file, with LF line ends."""

    path: str
    language: Language
    before: str
    after: str
    made_at: float = field(default_factory=time.perf_counter)  # as in an edit

    @cached_property
    def hunks(self) -> list[Hunk]:
        return hunks(self.before.split("\n"), self.after.split("\n"))

    @cached_property
    def edits(self) -> list[Edit]:
        if sum(max(len(hunk.old), len(hunk.new)) for hunk in self.hunks) > _MOST_LINES:
            return []
        old, new = self.before.split("\n"), self.after.split("\n")
        return [
            Edit(
                self.path,
                self.language,
                part.new.start,
                tuple(old[row] for row in part.old),
                tuple(new[row] for row in part.new),
                self.before,
                part.old.start,
                self.made_at,
            )
            for hunk in self.hunks
            for part in line_by_line(old, new, hunk)
        ]

    def moved(self, edit: Edit) -> Edit:
        """An earlier edit, at the row that it has now."""
        above = (hunk for hunk in self.hunks if edit.path == self.path and hunk.old.stop <= edit.row)
        shift = sum(len(hunk.new) - len(hunk.old) for hunk in above)
        return replace(edit, row=edit.row + shift) if shift else edit

    def is_continued_by(self, later: "Revision") -> bool:
        def touches(own: range, other: Hunk) -> bool:
            if own and other.old and other.new:
                return own.start < other.old.stop and other.old.start < own.stop
            return own.start <= other.old.stop and other.old.start <= own.stop

        return (self.path, self.after) == (later.path, later.before) and all(
            any(touches(own.new, other) for own in self.hunks) for other in later.hunks
        )


class History:
    """It is kept in memory only."""

    def __init__(self) -> None:
        self._revisions: list[Revision] = []
        self._edits: tuple[Edit, ...] | None = None

    def record(self, revision: Revision) -> None:
        """An edit that is undone leaves no trace."""
        if revision.before == revision.after or max(len(revision.before), len(revision.after)) > LONGEST_TEXT:
            return
        last, self._edits = self._revisions[-1] if self._revisions else None, None
        if last and last.is_continued_by(revision):
            revision = replace(self._revisions.pop(), after=revision.after)
        if revision.before != revision.after:
            self._revisions = [*self._revisions, revision][-MOST_EDITS:]

    def forget(self, path: str) -> None:
        self._revisions = [revision for revision in self._revisions if revision.path != path]
        self._edits = None

    @property
    def edits(self) -> tuple[Edit, ...]:
        """The latest last. It is the same object until the next change."""
        if self._edits is None:
            self._edits = ()
            for revision in self._revisions:
                self._edits = (*map(revision.moved, self._edits), *revision.edits)[-MOST_EDITS:]
        return self._edits
