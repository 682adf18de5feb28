"""Keep each accepted or checked line's record on its line while the document changes."""

from collections.abc import Iterable
from dataclasses import dataclass

from caveat.core.alignment import unchanged
from caveat.core.records import Fix, ScoredLine
from caveat.lsp_server.text import Edit

_MOST_LIVE = 2000
_MOST_DORMANT = 200


@dataclass(eq=False)
class Mark:
    row: int
    text: str  # of the line when it was accepted
    end: int  # the column where the accepted code ends
    scored: ScoredLine
    # Once dormant: the last edit of this line deleted one character, so adding one can be its undoing.
    one_short: bool = False
    examined: bool = False  # for evidence
    fixes: list[Fix] | None = None  # once they have been asked for


def _worth(mark: Mark) -> tuple[bool, float]:
    return mark.scored.record.flagged, mark.scored.record.risk


class Marks:
    """A mark is live while its line is as it was accepted, and dormant after an edit, in case of an undo."""

    def __init__(self) -> None:
        self.live: list[Mark] = []
        self._dormant: list[Mark] = []

    def at(self, row: int) -> Mark | None:
        return next((mark for mark in self.live if mark.row == row), None)

    def add(self, mark: Mark) -> None:
        self.remove(mark.row)
        self.live = [*self.live, mark][-_MOST_LIVE:]

    def add_all(self, marks: Iterable[Mark]) -> None:
        """Where there are too many to keep, the least risky of those that are not flagged go."""
        by_row = {mark.row: mark for mark in (*self.live, *marks)}
        self.live = sorted(by_row.values(), key=_worth)[-_MOST_LIVE:]

    def remove(self, row: int) -> None:
        self.live = [mark for mark in self.live if mark.row != row]

    def clear(self) -> None:
        self.live, self._dormant = [], []

    def follow(self, edit: Edit) -> None:
        top, bottom, shift = edit.row, edit.row + len(edit.old), len(edit.new) - len(edit.old)
        if not (edit.old or edit.new):
            return
        # A deleted line's mark waits at the next line, or just past the last one.
        waiting = [mark for mark in self._dormant if top <= mark.row <= bottom]
        inside = any(top <= mark.row < bottom for mark in (*self.live, *waiting))
        kept = unchanged(edit.old, edit.new) if inside else {}

        def moved(row: int) -> int:
            if not top <= row < bottom:
                return row + shift if row >= bottom else row
            above = max((old for old in kept if old <= row - top), default=-1)
            below = min((new for old, new in kept.items() if old >= row - top), default=len(edit.new))
            guess = kept.get(above, -1) + row - top - above
            return top + (
                guess if above == row - top else max(min(guess, below - 1), kept.get(above, -1) + 1)
            )

        edited = [mark for mark in self.live if top <= mark.row < bottom and mark.row - top not in kept]
        self.live = [mark for mark in self.live if mark not in edited]
        for mark in (*self.live, *self._dormant, *edited):
            mark.row = moved(mark.row)
        self._revive(waiting, edit, set(kept.values()))
        for mark in edited:
            mark.one_short = edit.growth == -1
        self._dormant = [*self._dormant, *edited][-_MOST_DORMANT:]

    def _revive(self, waiting: list[Mark], edit: Edit, kept: set[int]) -> None:
        # One character at a time is typing, and typing the same text by hand is not accepting it.
        typed = edit.growth == 1 and len(edit.old) == len(edit.new) == 1
        revived = []
        for mark in reversed(waiting):
            rows = [edit.row + n for n, line in enumerate(edit.new) if line == mark.text and n not in kept]
            rows = [row for row in rows if self.at(row) is None]
            if rows and (mark.one_short or not typed):
                mark.row = min(rows, key=lambda row: abs(row - mark.row))
                self.live.append(mark)
                revived.append(mark)
            mark.one_short = False
        self._dormant = [mark for mark in self._dormant if mark not in revived]
