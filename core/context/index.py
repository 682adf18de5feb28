"""A project's index: its files of one language, in segments that are kept on disk for every process.

A segment's file is named by the paths, sizes and times of the source files in it. So it never changes,
processes need no lock, and a change of one source file costs one segment.
"""

import math
import os
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from caveat.core.checksums import digest
from caveat.core.context import segment
from caveat.core.context.segment import Segment, build_segment, load_segment, save_segment
from caveat.core.errors import Cancelled, CaveatError
from caveat.core.files.copies import RECORD, indexes_folder, record
from caveat.core.files.listing import Listing, names_in
from caveat.core.files.source import read_source
from caveat.core.progress import Warn, never
from caveat.core.storage import delete_unused
from caveat.core.syntax.languages import Language, of_file

MOST_FILES, MOST_BYTES = 20_000, 100_000_000
LARGEST_FILE = 300_000  # bytes. Larger ones are seldom written by hand.
_SEGMENT_BYTES = 2_000_000
_FILES_A_SEGMENT = 256  # on average. A file's path says whether it ends one, so a new file moves no others.
_KIN = {"javascript": "typescript", "typescriptreact": "typescript", "c": "cpp"}


def family_of(language: Language) -> str:
    """Languages of one family share an index."""
    return _KIN.get(language.name, language.name)


@dataclass(frozen=True)
class _File:
    name: str
    size: int
    times: tuple[int, int]  # Programs that copy or unpack a file set the first as they like.


@dataclass(frozen=True)
class IndexKey:
    root: Path
    family: str
    exclude: tuple[str, ...] = ()

    @property
    def folder(self) -> Path:
        """The same whatever is excluded, so that no other folder keeps what this one must not hold."""
        return indexes_folder() / digest(str(self.root), self.family)


@dataclass(frozen=True)
class Index:
    segments: Mapping[str, Segment]  # by name
    listing: Listing

    def is_usable(self) -> bool:
        """Not once a segment's file is damaged, or the rules for reading the project have changed."""
        return all(self.segments.values()) and not self.listing.rules_have_changed()


def _files(key: IndexKey, warn: Warn, cancelled: Callable[[], bool]) -> Iterator[_File]:
    def of_family(name: str) -> bool:
        if cancelled():
            raise Cancelled
        return family_of(of_file(Path(name))) == key.family

    def unreadable(fault: str) -> None:
        warn(f"the files below a settings file are not read until it is mended: {fault}")

    size = 0
    for count, name in enumerate(names_in(key.root, key.exclude, of_family, False, unreadable)):
        with suppress(FileNotFoundError):  # It was deleted just now.
            stat = (key.root / name).stat()
            if stat.st_size > LARGEST_FILE:
                continue
            if count >= MOST_FILES or (size := size + stat.st_size) > MOST_BYTES:
                warn(
                    f"{key.root} has over {MOST_FILES:,} files or {MOST_BYTES // 10**6} MB of code, so "
                    f"only the part before {name} is indexed: `exclude` can leave out what matters less"
                )
                return
            yield _File(name, stat.st_size, (stat.st_mtime_ns, stat.st_ctime_ns))


def _groups(files: Sequence[_File]) -> Iterator[list[_File]]:
    group, size = [], 0
    for file in files:
        group.append(file)
        size += file.size
        if size > _SEGMENT_BYTES or zlib.crc32(os.fsencode(file.name)) % _FILES_A_SEGMENT == 0:
            yield group
            group, size = [], 0
    if group:
        yield group


def _built(root: Path, files: Sequence[_File], skipped: list[str]) -> Segment:
    texts = []
    for file in files:
        try:
            texts.append((file.name, read_source(root / file.name)))
        except CaveatError as error:
            if isinstance(error.__cause__, OSError):  # The others are binary or minified, and not wanted.
                skipped.append(str(error))
    return build_segment(texts)


def _clean_up(folder: Path, in_use: Sequence[str]) -> None:
    """Old segments hold code that may have been deleted or excluded since."""
    with suppress(OSError):  # Its time says when it was last used.
        os.utime(folder)
    if os.path.isdir(folder):  # noqa: PTH112
        delete_unused(folder.parent.glob("*/"))
        delete_unused((path for path in folder.glob("*.npy") if path.stem not in in_use), -math.inf)
        # A partial file may be another process's, which is still writing it.
        delete_unused(
            (path for path in folder.glob("*") if path.suffix != ".npy" and path.name != RECORD), 3600
        )


def update_index(
    key: IndexKey, known: Mapping[str, Segment], warn: Warn, cancelled: Callable[[], bool] = never
) -> Index:
    """The segments of the files as they are now. Those that are `known`, or on disk, are reused."""
    files = list(_files(key, warn, cancelled))
    listing = Listing.of(key.root, (file.name for file in files), key.exclude)
    segments, skipped, unwritable = {}, list[str](), None
    try:
        record(key.folder, listing)
    except CaveatError as error:
        unwritable = error
    for group in _groups(files):
        if cancelled():
            raise Cancelled
        path = key.folder / f"{digest(segment.VERSION, group)}.npy"
        found = known.get(path.stem) or load_segment(path)
        if found is None:
            found = _built(key.root, group, skipped)
            try:
                if not unwritable:
                    save_segment(found, path)
                    found = load_segment(path) or found  # A mapped file takes memory only where it is read.
            except CaveatError as error:
                unwritable = error
        segments[path.stem] = found
    if unwritable:
        warn(f"the project's index is kept in memory only: {unwritable}")
    if skipped:
        warn(f"the project's index lacks {len(skipped)} of its files. The first: {skipped[0]}")
    _clean_up(key.folder, list(segments))
    return Index(segments, listing)


def segments_of(key: IndexKey, warn: Warn) -> list[Segment]:
    """For a run that reads a project once."""
    return list(update_index(key, {}, warn).segments.values())
