"""From the arguments of `caveat check` to the texts and lines that it scores. No model is needed."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from caveat.cli.terminal import warn
from caveat.core.errors import CaveatError
from caveat.core.files import patches
from caveat.core.files.git import Repository, root_of
from caveat.core.files.secrets import is_excluded, refuse_secret
from caveat.core.files.source import read_source, refusal
from caveat.core.files.walk import names_in
from caveat.core.requests import Check
from caveat.core.syntax.languages import of_file


@dataclass(frozen=True)
class Target:
    path: Path  # as it is shown
    place: Path  # where it is, or would be
    text: str
    rows: Sequence[int] = Check.rows
    numbers: tuple[int, ...] = ()  # where only a patch's hunks are known: each line's number in the file

    def number(self, row: int) -> int:
        return self.numbers[row] if self.numbers else row + 1


Loader = Callable[[], Target]  # A folder's texts are not all held at once.


def _file(path: Path) -> Target:
    refuse_secret(path)
    return Target(path, path, read_source(path))


def _readable(loaders: Sequence[Loader]) -> tuple[list[Loader], list[CaveatError]]:
    readable, refusals = [], []
    for load in loaders:
        try:
            readable += [load] if load().rows else []
        except CaveatError as error:
            refusals.append(error)
    return readable, refusals


def in_paths(paths: Sequence[Path], exclude: Sequence[str]) -> list[Loader]:
    """A file that is there but cannot be checked is passed over, unless none can."""
    files: list[Path] = []
    for path in paths:
        if path.is_dir():
            files += [path / name for name in names_in(path, exclude) if of_file(Path(name)).is_code]
        elif not path.exists():
            raise CaveatError(f"cannot read {path}: there is no such file or folder")
        elif not path.is_file():
            raise CaveatError(f"{path} is neither a file nor a folder")
        else:
            files.append(path)
    distinct = {path.resolve(): path for path in reversed(files)}
    readable, refusals = _readable(
        [partial(_file, path) for path in dict.fromkeys(files) if distinct[path.resolve()] == path]
    )
    for error in refusals[: None if readable else -1]:
        warn(str(error))
    if not readable:
        raise (
            refusals[-1]
            if refusals
            else CaveatError(f"there is no source file in {paths[0]} that is not ignored")
        )
    return readable


def _is_wanted(path: Path, within: Sequence[Path], exclude: Sequence[str]) -> bool:
    chosen = not within or any(
        Path(os.path.normpath(path.absolute())).is_relative_to(folder.resolve()) for folder in within
    )
    return chosen and of_file(path).is_code and not is_excluded(str(path.absolute()), exclude)


def _uncommitted(within: Sequence[Path], exclude: Sequence[str]) -> Iterator[Loader]:
    def load(repository: Repository, path: Path) -> Target:
        whole = _file(Path(os.path.relpath(path)))
        return Target(whole.path, path, whole.text, repository.added_rows(path, whole.text))

    folders = dict.fromkeys(path if path.is_dir() else path.parent for path in within or [Path.cwd()])
    for repository in map(Repository, dict.fromkeys(map(root_of, folders))):
        yield from (
            partial(load, repository, path)
            for path in repository.changed()
            if _is_wanted(path, within, exclude)
        )


def _read_patch(patch: str) -> bytes:
    try:
        with sys.stdin.buffer if patch == "-" else Path(patch).open("rb") as file:
            return file.read(patches.MAX_PATCH_BYTES + 1)
    except OSError as error:
        raise CaveatError(f"cannot read the patch {patch}: {error.strerror}") from error


def _in_patch(patch: str, within: Sequence[Path], exclude: Sequence[str]) -> Iterator[Loader]:
    roots = [Path.cwd()]
    with suppress(CaveatError):
        roots.append(root_of(roots[0]))  # git names files from there.

    def present(name: str) -> tuple[Path, str | None]:
        for path in filter(None, (patches.under(root, name) for root in roots)):
            with suppress(CaveatError):
                return path, _file(path).text
        return Path(name), None

    def load(file: patches.PatchedFile) -> Target:
        old, new = patches.names_of(file)
        if file.is_binary_file:
            raise CaveatError(f"{new} is skipped: the patch has it as binary")
        place, after = present(new)
        result = patches.patched(file, present(old)[1], after)
        if reason := refusal(result.text):
            raise CaveatError(f"{new} is skipped: {reason}")
        return Target(Path(new), place, result.text, result.rows, result.numbers)

    for file in patches.files_of(_read_patch(patch), "the input" if patch == "-" else patch):
        name = patches.names_of(file)[1]
        if _is_wanted(patches.under(roots[-1], name) or Path(name), within, exclude):
            yield partial(load, file)


def in_changes(patch: str, within: Sequence[Path], exclude: Sequence[str]) -> list[Loader]:
    """Of a patch; without one, of git's uncommitted changes. There may be none."""
    for path in () if patch else within:
        if not path.exists():
            raise CaveatError(f"cannot read {path}: there is no such file or folder")
    readable, refusals = _readable(
        list(_in_patch(patch, within, exclude) if patch else _uncommitted(within, exclude))
    )
    for error in refusals:
        warn(str(error))
    return readable
