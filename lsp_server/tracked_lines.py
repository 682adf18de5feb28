"""Keep each accepted or checked line's record on its line while the document changes."""

from collections.abc import Iterable
from dataclasses import dataclass

from caveat.core.alignment import unchanged
from caveat.core.records import Fix, ScoredLine
from caveat.lsp_server.text import Edit

_MOST_LIVE = 2000
_MOST_DORMANT = 200


@dataclass(eq=False)
class TrackedLine:
    row: int
    text: str  # of the line when it was accepted
    end: int  # the column where the accepted code ends
    scored: ScoredLine
    # Once dormant: the last edit of this line deleted one character, so adding one can be its undoing.
    one_short: bool = False
    examined: bool = False  # for evidence
    fixes: list[Fix] | None = None  # once they have been asked for


def _worth(tracked: TrackedLine) -> tuple[bool, float]:
    return tracked.scored.record.flagged, tracked.scored.score


class TrackedLines:
    """A line is live while it is as it was accepted, and dormant after an edit, in case of an undo."""

    def __init__(self) -> None:
        self.live: list[TrackedLine] = []
        self._dormant: list[TrackedLine] = []

    def at(self, row: int) -> TrackedLine | None:
        return next((tracked for tracked in self.live if tracked.row == row), None)

    def add(self, tracked: TrackedLine) -> None:
        self.remove(tracked.row)
        self.live = [*self.live, tracked][-_MOST_LIVE:]

    def add_all(self, tracked_lines: Iterable[TrackedLine]) -> None:
        """Where there are too many to keep, the least risky of those that are not flagged go."""
        by_row = {tracked.row: tracked for tracked in (*self.live, *tracked_lines)}
        self.live = sorted(by_row.values(), key=_worth)[-_MOST_LIVE:]

    def remove(self, row: int) -> None:
        self.live = [tracked for tracked in self.live if tracked.row != row]

    def clear(self) -> None:
        self.live, self._dormant = [], []

    def follow(self, edit: Edit) -> None:
        top, bottom, shift = edit.row, edit.row + len(edit.old), len(edit.new) - len(edit.old)
        if not (edit.old or edit.new):
            return
        # A deleted line waits at the next line, or just past the last one.
        waiting = [tracked for tracked in self._dormant if top <= tracked.row <= bottom]
        inside = any(top <= tracked.row < bottom for tracked in (*self.live, *waiting))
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

        edited = [
            tracked for tracked in self.live if top <= tracked.row < bottom and tracked.row - top not in kept
        ]
        self.live = [tracked for tracked in self.live if tracked not in edited]
        for tracked in (*self.live, *self._dormant, *edited):
            tracked.row = moved(tracked.row)
        self._revive(waiting, edit, set(kept.values()))
        for tracked in edited:
            tracked.one_short = edit.growth == -1
        self._dormant = [*self._dormant, *edited][-_MOST_DORMANT:]

    def _revive(self, waiting: list[TrackedLine], edit: Edit, kept: set[int]) -> None:
        # One character at a time is typing, and typing the same text by hand is not accepting it.
        typed = edit.growth == 1 and len(edit.old) == len(edit.new) == 1
        revived = []
        for tracked in reversed(waiting):
            rows = [edit.row + n for n, line in enumerate(edit.new) if line == tracked.text and n not in kept]
            rows = [row for row in rows if self.at(row) is None]
            if rows and (tracked.one_short or not typed):
                tracked.row = min(rows, key=lambda row: abs(row - tracked.row))
                self.live.append(tracked)
                revived.append(tracked)
            tracked.one_short = False
        self._dormant = [tracked for tracked in self._dormant if tracked not in revived]
