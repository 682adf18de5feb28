"""The files around a text: which have changed since a checker read them, and what they say."""

import os
import time
from collections.abc import Callable, Container, Iterator, Sequence
from pathlib import Path

from caveat.core.errors import CaveatError
from caveat.core.files.folders import INSTALLED, holds_home, repository_of
from caveat.core.files.source import read_source

_MOST_ENTRIES = 50_000  # outside a repository, where the folder may be any at all
_SHARE_OF_TIME = 0.05  # that may go to looking for changes


def nearest(path: Path, names: Sequence[str]) -> Path | None:
    """The innermost folder around the file that holds one of these."""
    return next(
        (folder for folder in path.parents if any(os.path.exists(folder / name) for name in names)),  # noqa: PTH110
        None,
    )


def text_at(path: Path) -> str:
    """For a file that the checker reads too, to excuse a complaint. Its text must reach no output."""
    try:
        return read_source(path) if path.is_file() else ""
    except CaveatError:
        return ""


def own_repository(folder: Path) -> Path | None:
    """The one around it, unless that keeps the dotfiles of a home folder."""
    root = repository_of(folder)
    return None if root is None or holds_home(root) else root


def _may_change(folder: Path) -> bool:
    """Vendored code does, and a checker must hear of it. `target` holds what a build makes."""
    return folder.name[0] != "." and folder.name not in (*INSTALLED, "target")


class Project:
    def __init__(
        self, root: Path, endings: tuple[str, ...], enters: Callable[[Path], bool] = _may_change
    ) -> None:
        """`endings` are those of the names that matter to the checker, and `enters` chooses the folders."""
        self.root, self._endings, self._enters = root, endings, enters
        self._bounded = own_repository(root) is None
        self._stamps: dict[Path, tuple[int, int]] = {}
        self._texts: dict[Path, str] = {}
        self._next_look = 0.0
        self.changes()

    def _listing(self) -> Iterator[tuple[Path, tuple[int, int]]]:
        folders, count = [str(self.root)], 0
        for folder in folders:
            try:
                with os.scandir(folder) as entries:
                    for entry in entries:
                        count += 1
                        if entry.is_dir(follow_symlinks=False):
                            folders += [entry.path] if self._enters(Path(entry.path)) else []
                        elif entry.name.endswith(self._endings) and entry.is_file():
                            yield Path(entry.path), (entry.stat().st_mtime_ns, entry.stat().st_size)
            except OSError:  # It has gone meanwhile, or is another user's.
                continue
            if self._bounded and count > _MOST_ENTRIES:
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
        return list(new.keys() - old.keys()), changed, list(gone)

    def paths(self, ending: str) -> list[Path]:
        return [path for path in self._stamps if path.name.endswith(ending)]

    def mentioning(self, word: str, withheld: Container[Path]) -> Iterator[tuple[Path, str]]:
        """Each file whose text holds it, with that text. Those that are withheld are not read."""
        for path in self._stamps:
            if path not in withheld:
                if path not in self._texts:
                    self._texts[path] = text_at(path)
                if word in self._texts[path]:
                    yield path, self._texts[path]
