"""The files around a text: which have changed since a checker read them, and what they say."""

import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from caveat.core.errors import CaveatError
from caveat.core.files.source import read_source

_MOST_ENTRIES = 50_000
_NOT_SOURCES = {"node_modules", "__pycache__", "site-packages", "venv", "target"}
_SHARE_OF_TIME = 0.05  # that may go to looking for changes


def nearest(path: Path, names: Sequence[str]) -> Path | None:
    """The innermost folder around the file that holds one of these."""
    return next(
        (folder for folder in path.parents if any(os.path.exists(folder / name) for name in names)),  # noqa: PTH110
        None,
    )


def text_at(path: Path) -> str:
    """For files that only inform a veto. Whether one can be read at all is for the checker to say."""
    try:
        return read_source(path) if path.is_file() else ""
    except CaveatError:
        return ""


class Project:
    def __init__(self, root: Path, endings: tuple[str, ...]) -> None:
        """`endings` are those of the names that matter to the checker."""
        self.root, self._endings = root, endings
        self._stamps: dict[str, tuple[int, int]] = {}
        self._texts: dict[str, str] = {}
        self._next_look = 0.0
        self.changes()

    def _listing(self) -> Iterator[tuple[str, tuple[int, int]]]:
        folders, count = [str(self.root)], 0
        for folder in folders:
            try:
                with os.scandir(folder) as entries:
                    for entry in entries:
                        count += 1
                        if entry.is_dir(follow_symlinks=False):
                            wanted = entry.name[0] != "." and entry.name not in _NOT_SOURCES
                            folders += [entry.path] if wanted else []
                        elif entry.name.endswith(self._endings) and entry.is_file():
                            yield entry.path, (entry.stat().st_mtime_ns, entry.stat().st_size)
            except OSError:  # It has gone meanwhile, or is another user's.
                continue
            if count > _MOST_ENTRIES:
                return

    def changes(self) -> tuple[list[Path], list[Path], list[Path]]:
        """The files that were created, changed and removed since the last look."""
        began, old = time.monotonic(), self._stamps
        if began < self._next_look:
            return [], [], []
        new = self._stamps = dict(self._listing())
        took = time.monotonic() - began
        self._next_look = began + took / _SHARE_OF_TIME if took > 0.005 else 0.0
        changed, gone = (
            [name for name in old if new.get(name, old[name]) != old[name]],
            old.keys() - new.keys(),
        )
        for name in (*changed, *gone):
            self._texts.pop(name, None)
        return list(map(Path, new.keys() - old.keys())), list(map(Path, changed)), list(map(Path, gone))

    def paths(self, ending: str) -> list[Path]:
        return [Path(name) for name in self._stamps if name.endswith(ending)]

    def mentioning(self, word: str) -> Iterator[tuple[Path, str]]:
        """Each file whose text holds it, with that text."""
        for name in self._stamps:
            if name not in self._texts:
                self._texts[name] = text_at(Path(name))
            if word in self._texts[name]:
                yield Path(name), self._texts[name]
