"""Follow a completion that was offered, to see from the edits alone how much of it is accepted."""

import re
from dataclasses import dataclass, field

from caveat.core.records import Completion
from caveat.lsp_server.text import LineChange, Text
from caveat.lsp_server.tracked_lines import TrackedLine

_AUTO_CLOSED = {"()", "[]", "{}", '""', "''", "``"}
_INSIDE_A_WORD = re.compile(r"(?<=\w)\w")


@dataclass
class Suggestion:
    """`text` is on offer in place of `present`, which stands in the document at `row` and `column`."""

    id: int
    completion: Completion
    gated: bool
    row: int
    column: int
    present: str
    selected: str  # the menu's selected entry, which the completion continues
    counted: set[object] = field(default_factory=set)

    def is_first(self, event: object) -> bool:
        """It may be accepted a word at a time, and is counted once."""
        first = event not in self.counted
        self.counted.add(event)
        return first

    @property
    def text(self) -> str:
        return self.selected + self.completion.text

    @property
    def cursor(self) -> tuple[int, int]:
        last = self.present.rpartition("\n")[2]
        rows = self.present.count("\n")
        return self.row + rows, len(last) if rows else self.column + len(self.present)

    def take(self, touched: LineChange, changed: LineChange) -> bool | None:
        """Follow an edit. True: it accepted some. False: it did not. None: it is withdrawn."""
        if not (changed.old or changed.new):
            return False
        row, column = self.cursor
        present = self._present_after(touched, row - touched.row, column)
        if present is None:
            return None
        added = present[len(self.present) :] if present.startswith(self.present) else present
        grew, self.present = len(present) > len(self.present), present
        # Editors accept a word, a line or all, in one edit. Keys arrive one by one, or end anywhere.
        by_hand = len(added.strip()) < 1 or len(added) == 1 or added in _AUTO_CLOSED
        return grew and not by_hand and not _INSIDE_A_WORD.match(self.text, len(present))

    def _present_after(self, edit: LineChange, index: int, column: int) -> str | None:
        """What stands in the suggestion's place now, if that begins it and the edit changed nothing else."""
        if not 0 <= index < len(edit.old):
            return None
        old, new = "\n".join(edit.old), "\n".join(edit.new)
        end = sum(len(line) + 1 for line in edit.old[:index]) + column
        start = max(end - len(self.present), 0)
        middle = new[start : len(new) - (len(old) - end)]
        present = self.present[: len(self.present) - (end - start)] + middle
        return present if new == old[:start] + middle + old[end:] and self.text.startswith(present) else None

    def tracked_lines(self, text: Text, since: tuple[int, int], marked: bool) -> list[TrackedLine]:
        """For the lines that have gained code since the cursor stood at `since`.

        If its line was `marked`, it stays so: a line break may have taken the text right of the cursor away.
        """
        last_row, last_column = self.cursor
        tracked_lines = []
        for scored in self.completion.lines:
            row = scored.record.line - 1
            end = min(scored.end, last_column) if row == last_row else scored.end
            if (
                (since < (row, end) or (marked and row == since[0]))
                and row <= last_row
                and end > scored.start
            ):
                tracked_lines.append(TrackedLine(row, text.line(row), end, scored))
        return tracked_lines
