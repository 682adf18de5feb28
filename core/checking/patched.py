"""The change that a patch makes. It may be applied already or not."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from caveat.core.checking.changes import file_change, is_within
from caveat.core.checking.targets import (
    Loader,
    Selection,
    Target,
    holds_code,
    policy_with,
    read_file,
    target_of,
)
from caveat.core.errors import CaveatError, FileSkipped
from caveat.core.evidence.changes.change import Change, FileChange, is_read_by_checkers
from caveat.core.evidence.project import text_at
from caveat.core.files import notebooks, patches
from caveat.core.files.git import root_of
from caveat.core.files.policy import Policy, real_path
from caveat.core.files.source import refusal
from caveat.core.syntax.languages import of_file

_NO_FILE = "/dev/null"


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


def _inside(root: Path, name: str) -> Path | None:
    """A patch may come from anyone, so no name of its may lead elsewhere."""
    path = root / name
    return (
        path
        if name != _NO_FILE
        and "\0" not in name
        and ".." not in path.parts
        and real_path(path) == path
        and path.is_relative_to(root)
        else None
    )


def _file_change(file: patches.PatchedFile, load: Loader, root: Path) -> FileChange | None:
    """None where the patch does not tell the file's whole text."""
    old, new = (_inside(root, name) for name in patches.names_of(file))
    if old and file.is_removed_file:
        removed = "".join(line.value for hunk in file for line in hunk.source_lines())
        return FileChange(old, None, removed, "", of_file(old))
    if new is None or not (is_read_by_checkers(new) or new.suffix in ("", notebooks.SUFFIX)):
        return None
    try:
        target = load()
    except CaveatError:  # If it is code, that is told.
        return None
    if target.numbers:
        return None
    found = real_path(target.place)  # It may be named from the working folder.
    return file_change(found if old == new else old, found, target) if found.is_relative_to(root) else None


def in_patch(patch: str, within: Sequence[Path], exclude: Sequence[str]) -> Selection:
    roots, selection, policy = [Path.cwd()], Selection(), policy_with(exclude)
    with suppress(CaveatError):
        roots.append(root_of(roots[0]))  # git names files from there.
    data, changed = _read_patch(patch, policy), list[FileChange]()
    for file in patches.files_of(data, "the input" if patch == "-" else patch):
        name, load = (
            patches.names_of(file)[not file.is_removed_file],
            cache(partial(_patched, file, roots, policy)),
        )
        path = patches.under(roots[-1], name) or Path(name)
        if "\0" in name or not is_within(path, within):
            continue
        if any(
            line.is_added and line.value.startswith("Subproject commit ") for hunk in file for line in hunk
        ):
            selection.skip(Path(name), "it is a repository of its own: run the check inside it")
            continue
        # The hunks of a file that was moved or copied quote the one that it came from.
        sides = (root / side for side in patches.names_of(file) if side != _NO_FILE for root in roots)
        reason = next(filter(None, (policy.refusal(side) for side in sides if "\0" not in str(side))), None)
        changed += () if reason else filter(None, [_file_change(file, load, roots[-1])])
        if file.is_removed_file or not holds_code(Path(name), policy, partial(_text_of, load)):
            continue
        if reason:
            selection.skip(Path(name), reason)
        else:
            selection.add(Path(name), load)
    for old, new in ([_inside(roots[-1], name) for name in names] for names in patches.moves_in(data)):
        if old and new and is_within(new, within) and policy.allows(old) and policy.allows(new):
            text = text_at(new) or text_at(old)
            changed.append(FileChange(old, new, text, text, of_file(new)))
    later = {
        file.old_path: None
        for file in changed
        if file.old_path and file.old_path != file.path and file.old_path.exists()
    }
    unapplied = (file for file in changed if not file.is_notebook)
    texts = {file.path: file.after for file in unapplied if file.path and text_at(file.path) != file.after}
    selection.changes.append(Change(roots[-1], tuple(changed), {**later, **texts}))
    return selection
