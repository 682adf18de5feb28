"""Read source files as people save them, within the limits on size."""

import codecs
import re
from contextlib import suppress
from pathlib import Path

from caveat.core.errors import CaveatError
from caveat.core.text import with_lf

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
