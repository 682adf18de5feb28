"""A project's index: its files of one language, in segments that are kept on disk for every process.

A segment's file is named by the paths, sizes and times of the source files in it. So it never changes,
processes need no lock, and a change of one source file costs one segment.
"""

import hashlib
import os
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from caveat.core.context import segment
from caveat.core.context.segment import Segment, build_segment, load_segment, save_segment
from caveat.core.errors import Cancelled, CaveatError
from caveat.core.files.source import read_source
from caveat.core.files.walk import names_in
from caveat.core.progress import Warn, never
from caveat.core.storage import cache_folder
from caveat.core.syntax.languages import Language, of_file

MOST_FILES, MOST_BYTES = 20_000, 100_000_000
LARGEST_FILE = 300_000  # bytes. Larger ones are seldom written by hand.
_SEGMENT_BYTES = 2_000_000
_FILES_A_SEGMENT = 256  # on average. A file's path says whether it ends one, so a new file moves no others.
_SECONDS_KEPT_UNUSED = 30 * 24 * 3600
_KIN = {"javascript": "typescript", "typescriptreact": "typescript", "c": "cpp"}


def family_of(language: Language) -> str:
    """Languages of one family share an index."""
    return _KIN.get(language.name, language.name)


@dataclass(frozen=True)
class _File:
    name: str
    size: int
    time: int


@dataclass(frozen=True)
class IndexKey:
    root: Path
    family: str
    exclude: tuple[str, ...] = ()

    @property
    def folder(self) -> Path:
        return cache_folder() / "indexes" / _digest(str(self.root), self.family, self.exclude)


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:20]


def _files(key: IndexKey, warn: Warn, cancelled: Callable[[], bool]) -> Iterator[_File]:
    def of_family(name: str) -> bool:
        if cancelled():
            raise Cancelled
        return family_of(of_file(Path(name))) == key.family

    size = 0
    for count, name in enumerate(names_in(key.root, key.exclude, of_family)):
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
            yield _File(name, stat.st_size, stat.st_mtime_ns)


def _groups(files: Iterator[_File]) -> Iterator[list[_File]]:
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


def _make_private(folder: Path) -> None:
    """The project may be readable by its owner alone. If this fails, so does writing, which says why."""
    with suppress(OSError):
        folder.mkdir(0o700, parents=True, exist_ok=True)


def _clean_up(folder: Path, in_use: Sequence[str]) -> None:
    """Old segments hold code that may have been deleted or excluded since."""
    with suppress(OSError):  # Its time says when it was last used.
        os.utime(folder)
    for path in folder.parent.glob("*/*") if os.path.isdir(folder) else ():  # noqa: PTH112
        with suppress(OSError):  # Another process has removed it, or on Windows has it mapped.
            if path.parent != folder:
                old = time.time() - path.parent.stat().st_mtime > _SECONDS_KEPT_UNUSED
            else:  # A partial file may be another process's, which is still writing it.
                whole = path.suffix == ".npy"
                old = path.stem not in in_use if whole else time.time() - path.stat().st_mtime > 3600
            if old:
                path.unlink()


def update_index(
    key: IndexKey, known: dict[str, Segment], warn: Warn, cancelled: Callable[[], bool] = never
) -> dict[str, Segment]:
    """The segments of the files as they are now, by name. Those that are `known`, or on disk, are reused."""
    segments, skipped, stored = {}, list[str](), True
    for group in _groups(_files(key, warn, cancelled)):
        path = key.folder / f"{_digest(segment.VERSION, group)}.npy"
        found = known.get(path.stem) or load_segment(path)
        if found is None:
            found = _built(key.root, group, skipped)
            try:
                if stored:
                    _make_private(key.folder.parent)
                    save_segment(found, path)
                    found = load_segment(path) or found  # A mapped file takes memory only where it is read.
            except CaveatError as error:
                warn(f"the project's index is kept in memory only: {error}")
                stored = False
        segments[path.stem] = found
    if skipped:
        warn(f"the project's index lacks {len(skipped)} of its files. The first: {skipped[0]}")
    _clean_up(key.folder, list(segments))
    return segments
