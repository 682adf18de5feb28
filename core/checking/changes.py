"""The lines that a change adds: in git's working tree, its index or a range of commits, or in a patch."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from caveat.core.checking.targets import (
    Loader,
    Selection,
    Target,
    holds_code,
    policy_with,
    read_file,
    target_of,
    whole_file,
)
from caveat.core.errors import CaveatError, FileSkipped
from caveat.core.files import notebooks, patches
from caveat.core.files.git import root_of
from caveat.core.files.policy import Policy
from caveat.core.files.repository import WORKING_TREE, Repository, merge_base
from caveat.core.files.source import refusal


def _shown(path: Path) -> Path:
    return Path(os.path.relpath(path))


def _is_within(path: Path, within: Sequence[Path]) -> bool:
    place = Path(os.path.normpath(path.absolute()))
    return not within or any(place.is_relative_to(folder.resolve()) for folder in within)


def _require(paths: Sequence[Path]) -> None:
    for path in paths:
        if not path.exists():
            raise CaveatError(f"cannot read {path}: there is no such file or folder")


def in_git(
    within: Sequence[Path], exclude: Sequence[str], base: str = "", target: str = WORKING_TREE
) -> Selection:
    """What the target has and the base, by default the last commit, lacks. That may be nothing."""

    def load(repository: Repository, path: Path, read: Callable[[], str]) -> Target:
        return target_of(_shown(path), path, read(), repository.earlier(path, policy))

    policy = policy_with(exclude)
    _require(within if target == WORKING_TREE else ())
    folders, selection = dict.fromkeys(path if path.is_dir() else path.parent for path in within), Selection()
    for root in dict.fromkeys(map(root_of, folders or [Path.cwd()])):
        repository = Repository(root, base, target)
        for path in filter(lambda path: _is_within(path, within), repository.nested):
            selection.skip(_shown(path), "it is a repository of its own: run the check inside it")
        for path in repository.changed():
            read = partial(repository.text, path) if target else partial(read_file, _shown(path), policy)
            if not _is_within(path, within) or not holds_code(path, policy, read if target else None):
                continue
            if selection.admits(_shown(path), policy):
                selection.add(_shown(path), partial(load, repository, path, read))
    return selection


def for_pre_commit(paths: Sequence[Path], exclude: Sequence[str]) -> Selection:
    """pre-commit names a range in the environment. Only the paths show `--all-files`."""
    first, last = (os.environ.get(f"PRE_COMMIT_{name}_REF") for name in ("FROM", "TO"))
    if first and last:
        return in_git(paths, exclude, merge_base(root_of(Path.cwd()), first, last), last)
    _require(paths)
    changed = {*Repository(Path.cwd()).changed()}
    if all(path.resolve() in changed or not path.is_file() or path.is_symlink() for path in paths):
        return in_git(paths, exclude)
    selection, policy = Selection(), policy_with(exclude)
    for path in paths:
        if holds_code(path, policy) and selection.admits(path, policy):
            selection.add(path, partial(whole_file, path, policy))
    return selection


def _read_patch(patch: str, policy: Policy) -> bytes:
    if patch != "-":
        policy.require(Path(patch))
    try:
        with sys.stdin.buffer if patch == "-" else Path(patch).open("rb") as file:
            return file.read(patches.MAX_PATCH_BYTES + 1)
    except OSError as error:
        raise CaveatError(f"cannot read the patch {patch}: {error.strerror}") from error


def _patched(file: patches.PatchedFile, roots: Sequence[Path], policy: Policy) -> Target:
    def present(name: str) -> tuple[Path, str | None]:
        for path in filter(None, (patches.under(root, name) for root in roots)):
            with suppress(CaveatError):  # Then the hunks alone are read, and that is said.
                return path, read_file(path, policy)
        return roots[-1] / name, None

    old, new = patches.names_of(file)
    if file.is_binary_file:
        raise FileSkipped(new, "the patch has it as binary")
    place, after = present(new)
    result = patches.patched(file, present(old)[1], after)
    if new.endswith(notebooks.SUFFIX):
        if result.numbers:
            raise FileSkipped(new, "the patch does not fit the notebook that is here")
        return target_of(Path(new), place, result.text, result.earlier)
    if reason := refusal(result.text):
        raise FileSkipped(new, reason)
    whole = target_of(Path(new), place, result.text)
    return replace(whole, rows=result.rows, earlier=result.earlier, numbers=result.numbers)


def _text_of(load: Loader) -> str:
    return load().text


def in_patch(patch: str, within: Sequence[Path], exclude: Sequence[str]) -> Selection:
    roots, selection, policy = [Path.cwd()], Selection(), policy_with(exclude)
    with suppress(CaveatError):
        roots.append(root_of(roots[0]))  # git names files from there.
    for file in patches.files_of(_read_patch(patch, policy), "the input" if patch == "-" else patch):
        name, load = patches.names_of(file)[1], partial(_patched, file, roots, policy)
        path = patches.under(roots[-1], name) or Path(name)
        if "\0" in name or not _is_within(path, within):
            continue
        if any(
            line.is_added and line.value.startswith("Subproject commit ") for hunk in file for line in hunk
        ):
            selection.skip(Path(name), "it is a repository of its own: run the check inside it")
            continue
        # The hunks of a file that was moved or copied quote the one that it came from.
        sides = (root / side for side in patches.names_of(file) if side != "/dev/null" for root in roots)
        reason = next(filter(None, (policy.refusal(side) for side in sides if "\0" not in str(side))), None)
        if not holds_code(Path(name), policy, partial(_text_of, load)):
            continue
        if reason:
            selection.skip(Path(name), reason)
        else:
            selection.add(Path(name), load)
    return selection
