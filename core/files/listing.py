"""The one list of a folder's own files: those that the policy allows, less hidden and vendored ones."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from caveat.core.files.folders import is_foreign, is_repository
from caveat.core.files.ignored import (
    GITIGNORE,
    global_rule_files,
    governing_repository,
    has_rules,
    unignored_in,
)
from caveat.core.files.policy import Policy, UnreadableSettings, real_path
from caveat.core.files.settings_files import NAMES
from caveat.core.progress import Warn


def _from_git(folder: Path, repository: Path | None, nested: bool) -> Iterator[Path]:
    """In the order of a walk: a folder's files, and then its folders."""
    names = (name.split("/") for name in unignored_in(folder, repository))
    for *folders, name in sorted(names, key=lambda parts: (parts[:-1], parts[-1])):
        if any(map(is_foreign, (*folders, name))):
            continue
        if name:
            yield folder.joinpath(*folders, name)
        elif nested:
            yield from _from_git(inner := folder.joinpath(*folders), inner, nested)


def _walked(folder: Path, nested: bool) -> Iterator[Path]:
    """A folder that no repository governs. git takes over wherever it has a say."""
    for top, folders, files in os.walk(folder):
        here = Path(top)
        if is_repository(here) and here != folder and not nested:
            folders.clear()
        elif has_rules(here):
            folders.clear()
            yield from _from_git(here, governing_repository(here) if is_repository(here) else None, nested)
        else:
            folders[:] = sorted(name for name in folders if not is_foreign(name))
            yield from (here / name for name in sorted(files) if not is_foreign(name))


def names_in(
    folder: Path,
    exclude: Iterable[str] = (),
    of_interest: Callable[[str], bool] = bool,
    nested: bool = True,
    unreadable: Warn | None = None,
) -> Iterator[str]:
    """Relative to the folder, in the order of the alphabet. No link is followed.

    `of_interest` gets each file's own name first, which spares the slower tests. `nested` takes in the
    repositories inside the folder. Settings that cannot be read raise an error, unless `unreadable` hears
    of them; then the files below them are left out.
    """
    start = real_path(folder)
    repository = governing_repository(start)
    policy = Policy(tuple(exclude), repository or start.parent)
    for path in _from_git(start, repository, nested) if repository else _walked(start, nested):
        if not of_interest(path.name) or path.is_symlink() or not path.is_file():
            continue
        try:
            if policy.refusal_by_name(path) is None:
                yield path.relative_to(start).as_posix()
        except UnreadableSettings as error:
            if unreadable is None:
                raise
            unreadable(str(error))


def _stamp(files: Iterable[str]) -> tuple[tuple[int, ...], ...]:
    stamp = []
    for number, file in enumerate(files):
        try:
            stat = os.stat(file)  # noqa: PTH116  There may be thousands, for each request.
        except OSError:
            continue
        stamp.append((number, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    return tuple(stamp)


@dataclass(frozen=True)
class Listing:
    """Files that could be read when it was made. It tells cheaply whether that may have changed."""

    root: str
    names: tuple[str, ...]
    exclude: tuple[str, ...]  # the user's own globs at the time
    rule_files: tuple[str, ...]  # wherever a rule could stand that keeps one of them from being read
    stamp: tuple[tuple[int, ...], ...]  # of those that exist

    @classmethod
    def of(cls, root: Path, names: Iterable[str], exclude: Iterable[str] = ()) -> "Listing":
        folders, names = {""}, tuple(names)
        for name in names:
            while (name := name.rpartition("/")[0]) not in folders:
                folders.add(name)
        places = [*root.parents, *(root / folder for folder in sorted(folders))]
        near = (place / name for place in places for name in (*NAMES, GITIGNORE))
        files = tuple(map(str, (*near, *global_rule_files(root))))
        return cls(str(root), names, tuple(exclude), files, _stamp(files))

    def rules_have_changed(self) -> bool:
        return _stamp(self.rule_files) != self.stamp
