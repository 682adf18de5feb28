"""Lines, positions and white space in a text."""

import re

from caveat.core.errors import CaveatError


def with_lf(text: str) -> str:
    """Text with LF for each of the three line ends that editors know."""
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def offset_of(text: str, line: int | None, column: int | None) -> int:
    """The index of a 1-based position. No line means the text's end, and no column the line's end."""
    if line is None:
        if column is not None:
            raise CaveatError("a column needs a line")
        return len(text)
    lines = text.split("\n")
    if line < 1 or (column is not None and column < 1):
        raise CaveatError("lines and columns count from 1")
    if line > len(lines):
        raise CaveatError(f"line {line} is past the end: the last line is {len(lines)}")
    width = len(lines[line - 1])
    if column is not None and column > width + 1:
        raise CaveatError(f"column {column} is past the end of line {line}, which ends at column {width + 1}")
    return sum(len(above) + 1 for above in lines[: line - 1]) + (width if column is None else column - 1)


def line_start(text: str, offset: int) -> int:
    return text.rfind("\n", 0, offset) + 1


def line_end(text: str, offset: int) -> int:
    end = text.find("\n", offset)
    return len(text) if end < 0 else end


def squeezed(text: str) -> str:
    return "".join(text.split())


def indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def printable(text: str) -> str:
    """The text with escapes in place of characters that a terminal or a page would act on."""
    return "".join(char if char.isprintable() or char == "\t" else ascii(char)[1:-1] for char in text)


def word_starts(line: str) -> list[int]:
    """Where a typist pauses: before the line's first character, and before each name or number."""
    starts = [word.start() for word in re.finditer(r"\w+", line)]
    return sorted({len(indentation(line)), *starts}) if line.strip() else []
