"""What differs from a revision. Lines are compared here, as text, so no encoding or line end counts."""

import os
from pathlib import Path

from caveat.core.alignment import shared_ends, unchanged
from caveat.core.errors import CaveatError, FileSkipped
from caveat.core.files import notebooks
from caveat.core.files.folders import INSTALLED, is_repository
from caveat.core.files.git import (
    ANOTHER_REPOSITORY,
    Environment,
    comparing_files,
    names_from,
    root_of,
    run_git,
    try_git,
)
from caveat.core.files.policy import Policy
from caveat.core.files.source import MAX_BYTES, decoded, source_text

WORKING_TREE, INDEX = "", ":0"
_SUBMODULE = "160000"
# git would look into a submodule by running itself there, with that one's filters.
_DIFF = "diff", "-z", "--raw", "--no-ext-diff", "--no-textconv", "--no-relative", "--ignore-submodules=dirty"


def added_rows(earlier: str, text: str) -> tuple[int, ...]:
    """Those of the text, from 0, that the earlier one lacks."""
    old, new = earlier.split("\n"), text.removeprefix("\ufeff").split("\n")
    start, end = shared_ends(old, new)
    kept = set(unchanged(old[start : len(old) - end], new[start : len(new) - end]).values())
    return tuple(row for row in range(start, len(new) - end) if row - start not in kept)


def _commit(root: Path, revision: str) -> str | None:
    done = try_git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
    return None if done.returncode else done.stdout.decode().strip()


def has_revision(root: Path, revision: str) -> bool:
    return _commit(root, revision) is not None


def _required_commit(root: Path, revision: str) -> str:
    if commit := _commit(root, revision):
        return commit
    raise CaveatError(f"git knows no revision {revision} in {root}")


def merge_base(root: Path, first: str, second: str) -> str:
    return (
        run_git(root, "merge-base", *(_required_commit(root, name) for name in (first, second)))
        .decode()
        .strip()
    )


def stored_text(root: Path, blob: str, shown: str) -> str:
    """`blob` is REVISION:NAME."""
    notebook = blob.endswith(notebooks.SUFFIX)
    most = notebooks.MAX_BYTES if notebook else MAX_BYTES
    if int(run_git(root, "cat-file", "-s", blob)) > most:
        raise FileSkipped(shown, f"it is over {most // 10**6} MB")
    return (decoded if notebook else source_text)(run_git(root, "cat-file", "blob", blob), shown)


def _submodules(root: Path, environment: Environment | None = None) -> list[Path]:
    """Those that are checked out."""
    entries = names_from(run_git(root, "ls-files", "-z", "--stage", environment=environment))
    paths = (root / entry.partition("\t")[2] for entry in entries if entry.startswith(_SUBMODULE))
    return [path for path in paths if is_repository(path) and not path.is_symlink()]


def _is_dirty(submodule: Path) -> bool:
    with comparing_files(submodule, ANOTHER_REPOSITORY) as environment:
        flags = "--porcelain", "--untracked-files=normal", "--ignore-submodules=dirty"
        changes = run_git(submodule, "status", *flags, environment=environment)
    return bool(changes) or any(map(_is_dirty, _submodules(submodule, ANOTHER_REPOSITORY)))


class Repository:
    def __init__(self, inside: Path, base: str = "", target: str = WORKING_TREE) -> None:
        """What differs between `base`, by default the last commit, and a revision, the index or the files."""
        self.root = root_of(inside)
        self._base = _required_commit(self.root, base) if base else _commit(self.root, "HEAD")
        self._target = target if target in (WORKING_TREE, INDEX) else _required_commit(self.root, target)
        self._old_names: dict[str, str] = {}  # of each changed file
        self.nested: list[Path] = []  # the submodules and other repositories that have changed
        # Before the first commit, everything differs from the empty tree.
        old = self._base or run_git(self.root, "hash-object", "-t", "tree", "--stdin").decode().strip()
        sides = {WORKING_TREE: [old], INDEX: ["--cached", old]}.get(self._target, [old, self._target])
        with comparing_files(self.root) as environment:
            output = run_git(self.root, *_DIFF, "--find-renames", *sides, "--", environment=environment)
        words = iter(names_from(output))
        for about, name in zip(words, words, strict=True):
            _, mode, *_, status = about.split()
            new_name = next(words) if status[0] in "RC" else name
            if mode == _SUBMODULE:
                self.nested.append(self.root / new_name)
            elif mode.startswith("100") or status == "U":
                self._old_names[new_name] = name
        if self._target == WORKING_TREE:
            self._add_untracked()
            self.nested += [path for path in _submodules(self.root) if _is_dirty(path)]
            self.nested = list(dict.fromkeys(self.nested))

    def _add_untracked(self) -> None:
        names = names_from(run_git(self.root, "ls-files", "-z", "--others", "--exclude-standard"))
        marks = (name.rpartition("/") for name in names)
        environments = tuple(f"{folder}/" for folder, _, name in marks if folder and name == "pyvenv.cfg")
        for name in names:
            if name.startswith(environments) or not INSTALLED.isdisjoint(name.split("/")[:-1]):
                continue
            if name.endswith("/"):
                self.nested.append(self.root / name)
            else:
                self._old_names[name] = name

    def changed(self) -> list[Path]:
        """The files, but not those that are gone."""
        paths = (self.root / name for name in sorted(self._old_names))
        return [path for path in paths if self._target or (path.is_file() and not path.is_symlink())]

    def text(self, path: Path) -> str:
        """As the target has it, if that is the index or a revision."""
        name = path.relative_to(self.root).as_posix()
        return stored_text(self.root, f"{self._target}:{name}", os.path.relpath(path))

    def earlier(self, path: Path, policy: Policy) -> str:
        """As the base has it. Empty if that has no text that may be read, so that every line is added."""
        name = path.parent.resolve().joinpath(path.name).relative_to(self.root).as_posix()
        old_name = self._old_names.get(name, name)
        blob = f"{self._base}:{old_name}"
        if not self._base or not policy.allows(self.root / old_name):
            return ""
        if try_git(self.root, "rev-parse", "--verify", "--quiet", blob).returncode:
            return ""
        if try_git(self.root, "cat-file", "-e", blob).returncode:
            raise FileSkipped(name, "this clone lacks its earlier text, and nothing is fetched")
        try:
            return stored_text(self.root, blob, name)
        except CaveatError:  # It was binary, or too large.
            return ""
