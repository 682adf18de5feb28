"""Read source files as people save them, within the limits on size."""

import codecs
import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from charset_normalizer import from_bytes
from charset_normalizer.utils import any_specified_encoding, identify_sig_or_bom

from caveat.core.errors import CaveatError, FileSkipped
from caveat.core.text import with_lf

MAX_BYTES = 5_000_000
MAX_LINE = 10_000

_UNICODE = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]
_OTHER_SCRIPTS = ["cp1251", "cp932", "gb18030"]  # The last two include Shift-JIS and GBK.
_WORD_IN_ANOTHER_SCRIPT = re.compile(rb"[\x80-\xff]{3}|(?:[\x81-\x9f][\x40-\xff]){2}")
_ASCII_STRETCH = re.compile(rb"(?<=[\x01-\x7f]{2})[\x01-\x7f]+(?=[\x01-\x7f]{2})")
_PLAIN_WORD = b" xx "  # It stands for each stretch, since text that is all accents would count as garbled.
_LEAST_SAMPLE = 300  # bytes. The library finds no fault with a few words, so a shorter sample is repeated.
_BLOCK = 1 << 20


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


def _encoding(data: bytes, name: str) -> str:
    """The library is made for prose, and with its defaults it misreads even valid UTF-8 that is mostly code.

    So it is given few candidates, and a sample without the ASCII code.
    """
    marked = identify_sig_or_bom(data)[0] in _UNICODE
    maybe_binary = not marked and b"\0" in data
    if marked or maybe_binary:
        sample, candidates, threshold, certain = data, _UNICODE, 0.5, []
    else:
        sample = _ASCII_STRETCH.sub(_PLAIN_WORD, data)
        sample *= 1 + _LEAST_SAMPLE // (len(sample) + 1)
        declared = any_specified_encoding(b"\n".join(data[:1000].splitlines()[:2])) or "utf_8"
        threshold, certain = math.inf, ["utf_8", declared]  # If one of these fits the bytes, it is right.
        candidates = [*certain, "cp1252", *(_OTHER_SCRIPTS if _WORD_IN_ANOTHER_SCRIPT.search(sample) else ())]
    matches = from_bytes(sample, threshold=threshold, cp_isolation=candidates, preemptive_behaviour=False)
    chaos = {
        encoding: match.chaos
        for match in matches
        if not maybe_binary or re.search(r"[\n\r ]", str(match))  # A few random bytes pass for UTF-16.
        for encoding in match.could_be_from_charset
    }
    if not chaos:
        cause = "it is binary" if maybe_binary else "it is damaged, or its encoding is unknown"
        raise FileSkipped(name, cause)
    return next(filter(chaos.__contains__, certain), None) or min(chaos, key=chaos.__getitem__)


@contextmanager
def _in_one_encoding(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise CaveatError(
            f"cannot read {name}: it is {error.encoding} only in part; save all of it as UTF-8"
        ) from error


def decoded(data: bytes, name: str) -> str:
    """The text, without a byte-order mark. Every reader of a user's files comes here or to `text_stream`."""
    with _in_one_encoding(name):
        return data.decode(_encoding(data, name)).removeprefix("\ufeff")


class _Utf8Stream(io.RawIOBase):
    """Another stream's text as UTF-8. The first block that is not plain ASCII decides the encoding."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self._file, self._name = file, name
        self._decoder: codecs.IncrementalDecoder | None = None
        self._ready = io.BytesIO()

    def readable(self) -> bool:
        return True

    def _next_block(self) -> bytes:
        # A space, a line end or a zero at a multiple of four bytes ends a character in every encoding.
        parts = [self._file.read(_BLOCK)]
        while parts[-1][-1:] > b" ":
            parts.append(self._file.read(4))
        block = b"".join(parts)
        if self._decoder is None and block.isascii() and b"\0" not in block:
            return block
        self._decoder = self._decoder or codecs.getincrementaldecoder(_encoding(block, self._name))()
        with _in_one_encoding(self._name):
            return self._decoder.decode(block, final=len(block) < _BLOCK).encode()

    def readinto(self, buffer: Any) -> int:
        if count := self._ready.readinto(buffer):
            return count
        self._ready = io.BytesIO(self._next_block())
        return self._ready.readinto(buffer)


def text_stream(file: BinaryIO, name: str) -> io.TextIOWrapper:
    """As `decoded`, for a file that may not fit in memory. Line ends stay as they are."""
    return io.TextIOWrapper(io.BufferedReader(_Utf8Stream(file, name)), "utf-8-sig", newline="")


def source_text(data: bytes, name: str) -> str:
    if len(data) > MAX_BYTES:
        raise FileSkipped(name, "it is over 5 MB")
    text = with_lf(decoded(data, name))
    if reason := refusal(text):
        raise FileSkipped(name, reason)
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
