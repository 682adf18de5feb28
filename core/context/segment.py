"""A segment: the index of some files, as arrays that never change and can be memory-mapped."""

import bisect
import hashlib
import io
import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import numpy as np

from caveat.core.checksums import MappedFile, sealed
from caveat.core.context.words import begins_a_name, context_keys, name_rows, split_words
from caveat.core.storage import write_atomically

VERSION = 3  # Part of each stored file's name.
BLOCK = 256  # bytes. A name is listed once for each block and file in which it is used.
NAME_WIDTH = 40
_SEPARATOR = b"\n\0\n"  # after each file
_DEFINERS = b"def class function interface type enum struct trait fn func record"


def _hashes_of(words: bytes) -> np.ndarray:
    return split_words(np.frombuffer(words, np.uint8)).hashes


@dataclass(frozen=True, eq=False)
class Segment:
    keys: np.ndarray  # sorted: one for each word, from the words before it
    places: np.ndarray  # where each key's word begins in `text`
    file_starts: np.ndarray  # in `text`, and its end
    use_starts: np.ndarray  # for each name, where its uses begin; and their end
    uses: np.ndarray  # places in `text`
    defines: np.ndarray  # whether each use is the name's definition
    names: np.ndarray  # sorted
    text: np.ndarray  # UTF-8
    listing: np.ndarray  # the files' paths, as JSON
    file: MappedFile | None = None  # that holds the arrays; None where they are in memory

    def __bool__(self) -> bool:
        """False once its file is damaged or gone. It must then be loaded or built again."""
        return self.file is None or self.file.is_intact()

    def __getstate__(self) -> dict[str, object]:
        """A cluster's worker gets the arrays, and has no file."""
        return vars(self) | {"file": None}

    @cached_property
    def paths(self) -> list[str]:
        return list(json.loads(self.listing.tobytes()))

    @cached_property
    def _starts(self) -> list[int]:
        return list(self.file_starts.tolist())

    @cached_property
    def extents(self) -> dict[str, range]:
        """Of each file in `text`."""
        return {path: self.file_at(start)[1] for path, start in zip(self.paths, self._starts, strict=False)}

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.text.data).hexdigest()[:16]

    def file_at(self, place: int) -> tuple[str, range]:
        index = bisect.bisect_right(self._starts, place) - 1
        return self.paths[index], range(self._starts[index], self._starts[index + 1] - len(_SEPARATOR))

    def files_within(self, start: int, end: int) -> list[range]:
        """The extents of the files that overlap this stretch."""
        first = max(bisect.bisect_right(self._starts, start) - 1, 0)
        last = bisect.bisect_left(self._starts, min(end, len(self.text)))
        return [self.file_at(file_start)[1] for file_start in self._starts[first:last]]

    def read(self, start: int, end: int) -> bytes:
        return self.text[max(start, 0) : end].tobytes()


_ARRAYS = [field.name for field in fields(Segment) if field.type is np.ndarray]


def build_segment(files: Sequence[tuple[str, str]]) -> Segment:
    """From the path and the text of each file."""
    files = files or [("", "")]
    texts = [text.encode(errors="replace") + _SEPARATOR for _, text in files]
    text = np.frombuffer(b"".join(texts), np.uint8)
    words = split_words(text)
    keys = context_keys(words.hashes)[:-1]
    order = np.argsort(keys)

    before = np.roll(words.hashes, 1)
    export, const = _hashes_of(b"export const")
    defines = np.isin(before, _hashes_of(_DEFINERS)) | ((before == const) & (np.roll(before, 1) == export))
    named = begins_a_name(text, words.starts)
    starts, defines = words.starts[named], defines[named]
    _, first, name_of = np.unique(words.hashes[named], return_index=True, return_inverse=True)
    names, rank = np.unique(name_rows(text, starts[first], NAME_WIDTH), return_inverse=True)
    file_starts = np.cumsum([0, *map(len, texts)], dtype=np.uint32)
    cells = starts // BLOCK + file_starts.searchsorted(starts, "right")
    listed, kept = np.unique(rank[name_of] << 32 | cells << 1 | defines, return_index=True)
    return Segment(
        keys[order],
        words.starts[order].astype(np.uint32),
        file_starts,
        np.searchsorted(listed >> 32, np.arange(len(names) + 1)).astype(np.uint32),
        starts[kept].astype(np.uint32),
        defines[kept],
        names,
        text,
        np.frombuffer(json.dumps([path for path, _ in files]).encode(), np.uint8),
    )


def save_segment(segment: Segment, path: Path) -> None:
    """As one record, so that one mapping serves all its arrays."""
    arrays = {name: getattr(segment, name) for name in _ARRAYS}
    layout = np.dtype([(name, array.dtype, array.shape) for name, array in arrays.items()], align=True)
    record = np.zeros(1, layout)  # The padding between the arrays must not hold leftover memory.
    for name, array in arrays.items():
        record[name] = array
    np.save(data := io.BytesIO(), record)
    write_atomically(path, sealed(data.getvalue()))


def load_segment(path: Path) -> Segment | None:
    """None where the file is missing or any byte of it is damaged: it is only a cache."""
    file = MappedFile(path)
    if not file.is_intact():
        return None
    try:
        record = np.asarray(np.load(path, mmap_mode="r"))
    except OSError:  # Another process has just removed it.
        return None
    return Segment(**{name: record[name][0] for name in _ARRAYS}, file=file)
