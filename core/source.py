"""Read source files as people save them, within the limits on size."""

import codecs
import re
from contextlib import suppress
from pathlib import Path

from caveat.core.errors import CaveatError

MAX_BYTES = 5_000_000
MAX_LINE = 10_000

# UTF-32 comes first: its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_DECLARED = re.compile(rb"\A(?:[^\r\n]*(?:\r\n?|\n))?[ \t]*#[^\r\n]*?coding[:=][ \t]*([-\w.]+)")


def with_lf(text: str) -> str:
    """Text with LF for each of the three line ends that editors know."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def refusal(text: str) -> str | None:
    """Why this text, which has LF line ends, is not worked on; None if it is fine."""
    if len(text) > MAX_BYTES:
        return "it is over 5 MB"
    if "\0" in text:
        return "it is binary"
    start = 0
    while start + MAX_LINE < len(text):
        newline = text.rfind("\n", start, start + MAX_LINE + 1)
        if newline < 0:
            return f"line {text.count(chr(10), 0, start) + 1} is over {MAX_LINE:,} characters"
        start = newline + 1
    return None


def encodings_of(data: bytes) -> list[str]:
    """The encodings that a file which begins so may have, the likeliest first."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return [encoding]
    # Code is mostly ASCII, so UTF-16 without a mark has a zero in nearly every other byte.
    even, odd = data[0:2000:2], data[1:2000:2]
    for high, low, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if high.count(0) > 0.7 * len(high) and low.count(0) < 0.1 * len(low):
            return [encoding]
    declared = _DECLARED.match(data)
    return ["utf-8", *([declared[1].decode()] if declared else []), "cp1252", "latin-1"]


def decoded(data: bytes, name: str) -> str:
    encodings = encodings_of(data)
    for encoding in encodings:
        with suppress(UnicodeError, LookupError):
            return data.decode(encoding)
    raise CaveatError(f"cannot read {name}: it begins like {encodings[0]}, but is not")


def source_text(data: bytes, name: str) -> str:
    if len(data) > MAX_BYTES:
        raise CaveatError(f"{name} is skipped: it is over 5 MB")
    text = with_lf(decoded(data, name))
    if reason := refusal(text):
        raise CaveatError(f"{name} is skipped: {reason}")
    return text


def read_source(path: Path) -> str:
    """The file's text, with LF line ends and no byte-order mark."""
    try:
        if path.is_dir():
            raise CaveatError(f"{path} is a folder, not a file")
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise CaveatError(f"cannot read {path}: {error.strerror}") from error
    return source_text(data, str(path))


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
