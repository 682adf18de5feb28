"""A document's text under LSP's rules: three line ends, and columns in the negotiated encoding."""

import re
from dataclasses import dataclass
from functools import cached_property

from lsprotocol import types

from caveat.core.alignment import shared_ends
from caveat.core.text import with_lf

# str.splitlines would also split at form feed, U+2028 and others.
_LINE_STARTS = re.compile(r"(?<=\n)|(?<=\r)(?!\n)")
_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


@dataclass(frozen=True)
class LineChange:
    """Whole lines, without their ends, replaced from line `row` on. Either side may be empty."""

    row: int
    old: list[str]
    new: list[str]

    @cached_property
    def growth(self) -> int:
        """In characters, line ends included."""
        return sum(len(line) + 1 for line in self.new) - sum(len(line) + 1 for line in self.old)

    def inside(self, same_start: int, same_end: int) -> "LineChange":
        old, new = (lines[same_start : len(lines) - same_end] for lines in (self.old, self.new))
        return LineChange(self.row + same_start, old, new)

    def trimmed(self) -> "LineChange":
        """Without the lines at either end that are as they were."""
        return self.inside(*shared_ends(self.old, self.new))


class Text:
    """Rows and columns count from 0, and a column counts Python's characters."""

    def __init__(self, text: str, encoding: str) -> None:
        self._lines = _LINE_STARTS.split(text)
        self._whole: str | None = None  # Each request asks for it several times.
        self._codec, self._unit = _CODECS[encoding]

    def __len__(self) -> int:
        return len(self._lines)

    def line(self, row: int) -> str:
        return self._lines[row].rstrip("\r\n")

    @property
    def line_end(self) -> str:
        return self._lines[0][len(self.line(0)) :] or "\n"

    def whole(self) -> str:
        """With LF line ends."""
        if self._whole is None:
            self._whole = with_lf("".join(self._lines))
        return self._whole

    def change_since(self, earlier: str) -> LineChange:
        return LineChange(0, earlier.split("\n"), self.whole().split("\n")).trimmed()

    def offset(self, row: int, column: int) -> int:
        """In `whole`."""
        return len(with_lf("".join(self._lines[:row]))) + column

    def place(self, position: types.Position) -> tuple[int, int]:
        """A position past the end of a line or of the text means that end."""
        if position.line >= len(self):
            return len(self) - 1, len(self.line(-1))
        line = self.line(position.line)
        units = line.encode(self._codec, "surrogatepass")[: position.character * self._unit]
        column = min(len(line), position.character)
        while len(line[:column].encode(self._codec, "surrogatepass")) > len(units):
            column -= max((len(line[:column].encode(self._codec, "surrogatepass")) - len(units)) // 4, 1)
        return position.line, column

    def position(self, row: int, column: int) -> types.Position:
        return types.Position(
            row, len(self.line(row)[:column].encode(self._codec, "surrogatepass")) // self._unit
        )

    def range(self, row: int, start: int, end: int) -> types.Range:
        return types.Range(self.position(row, start), self.position(row, end))

    def apply(self, change: types.TextDocumentContentChangeEvent) -> tuple[LineChange, LineChange]:
        """The lines that the change's range touches, and those among them that really change."""
        if isinstance(change, types.TextDocumentContentChangePartial):
            (first, start), (last, end) = sorted(
                [self.place(change.range.start), self.place(change.range.end)]
            )
        else:
            (first, start), (last, end) = (0, 0), (len(self) - 1, len(self.line(-1)))
        changed = self._lines[first][:start] + change.text + self._lines[last][end:]
        whole_lines = end == 0 and (change.text.endswith(("\n", "\r")) if change.text else start == 0)
        if first and changed.startswith("\n") and self._lines[first - 1].endswith("\r"):
            first -= 1  # The two become one line end.
            changed = self._lines[first] + changed
        lines = _LINE_STARTS.split(changed)[: None if last == len(self) - 1 else -1]
        old = [self.line(row) for row in range(first, last + 1)]
        self._lines[first : last + 1], self._whole = lines, None
        touched = LineChange(first, old, [line.rstrip("\r\n") for line in lines])
        # Where lines are alike, only the range tells which of them was there before.
        kept_last = whole_lines and touched.old[-1] == touched.new[-1]
        return touched, touched.inside(0, int(kept_last)).trimmed()
