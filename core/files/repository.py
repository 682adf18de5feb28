"""What differs from a revision. Lines are compared here, as text, so no encoding or line end counts."""

import os
import re
import subprocess
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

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
EMPTY = "::empty"  # as a base: the time before the first commit
_SUBMODULE = "160000"
# git would look into a submodule by running itself there, with that one's filters.
_DIFF = "diff", "-z", "--raw", "--no-ext-diff", "--no-textconv", "--no-relative", "--ignore-submodules=dirty"
Pair = tuple[Path | None, Path | None]  # a file's place before and after; None where it has none


class Hunk(NamedTuple):
    """Rows that give way to others. Either side may be empty."""

    old: range
    new: range


def hunks(old: Sequence[str], new: Sequence[str]) -> list[Hunk]:
    start, end = shared_ends(old, new)
    kept = unchanged(old[start : len(old) - end], new[start : len(new) - end])
    marks = [(-1, -1), *sorted(kept.items()), (len(old) - end - start, len(new) - end - start)]
    found = (
        Hunk(range(start + left + 1, start + right), range(start + top + 1, start + bottom))
        for (left, top), (right, bottom) in pairwise(marks)
    )
    return [hunk for hunk in found if hunk.old or hunk.new]


def added_rows(earlier: str, text: str) -> tuple[int, ...]:
    """Those of the text, from 0, that the earlier one lacks."""
    found = hunks(earlier.split("\n"), text.removeprefix("\ufeff").split("\n"))
    return tuple(row for hunk in found for row in hunk.new)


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
        self.base = (
            None
            if base == EMPTY
            else _required_commit(self.root, base)
            if base
            else _commit(self.root, "HEAD")
        )
        self.target = target if target in (WORKING_TREE, INDEX) else _required_commit(self.root, target)
        self.nested: list[Path] = []  # the submodules and other repositories that have changed
        self._blobs: dict[str, bytes] = {}
        # Before the first commit, everything differs from the empty tree.
        old = self.base or run_git(self.root, "hash-object", "-t", "tree", "--stdin").decode().strip()
        sides = {WORKING_TREE: [old], INDEX: ["--cached", old]}.get(self.target, [old, self.target])
        pairs = self._differences(self.nested, "--find-renames", *sides)
        if self.target == WORKING_TREE:
            untracked = self._untracked(self.nested)
            # A file that is taken out of the index, and left on disk, is both.
            again = {old for old, new in pairs if new is None}.intersection(untracked)
            pairs = [pair for pair in pairs if pair[0] not in again] + [
                (path if path in again else None, path) for path in untracked
            ]
            pairs = [
                (old, new if new and new.is_file() and not new.is_symlink() else None) for old, new in pairs
            ]
            self.nested += [path for path in _submodules(self.root) if _is_dirty(path)]
            self.nested = list(dict.fromkeys(self.nested))
        self.pairs = sorted(filter(any, dict.fromkeys(pairs)), key=lambda pair: str(pair[1] or pair[0]))

    def _differences(self, nested: list[Path], *arguments: str) -> list[Pair]:
        with comparing_files(self.root) as environment:
            output = run_git(self.root, *_DIFF, *arguments, "--", environment=environment)
        words, pairs = iter(names_from(output)), list[Pair]()
        for about, name in zip(words, words, strict=True):
            old_mode, mode, *_, status = about.split()
            old, new = self.root / name, self.root / (next(words) if status[0] in "RC" else name)
            if mode == _SUBMODULE:
                nested.append(new)
            elif status == "U":
                pairs.append((old, new))
            else:
                pairs.append(
                    (old if old_mode.startswith(":100") else None, new if mode.startswith("100") else None)
                )
        return pairs

    def _untracked(self, nested: list[Path]) -> list[Path]:
        names = names_from(run_git(self.root, "ls-files", "-z", "--others", "--exclude-standard"))
        marks = (name.rpartition("/") for name in names)
        environments = tuple(f"{folder}/" for folder, _, name in marks if folder and name == "pyvenv.cfg")
        own = [
            name
            for name in names
            if not name.startswith(environments) and INSTALLED.isdisjoint(name.split("/")[:-1])
        ]
        nested += (self.root / name for name in own if name.endswith("/"))
        return [self.root / name for name in own if not name.endswith("/")]

    def changed(self) -> list[Path]:
        """The files, but not those that are gone."""
        return [new for _, new in self.pairs if new]

    def from_target_to_disk(self) -> list[Pair]:
        if self.target == WORKING_TREE:
            return []
        pairs = self._differences([], "--no-renames", *([] if self.target == INDEX else [self.target]))
        known = {old for old, _ in pairs}
        return [
            *filter(any, pairs),
            *((None, path) for path in self._untracked([]) if path not in known and not path.is_symlink()),
        ]

    def _name(self, path: Path) -> str:
        return path.parent.resolve().joinpath(path.name).relative_to(self.root).as_posix()

    def prefetch(self, paths: Iterable[Path]) -> None:
        """Read both versions of these files with two runs of git, and not with several for each."""
        names = [name for name in dict.fromkeys(map(self._name, paths)) if name.isprintable()]
        blobs = [f"{revision}:{name}" for revision in (self.base, self.target) if revision for name in names]

        def batch(flag: str, wanted: Sequence[str]) -> subprocess.CompletedProcess[bytes]:
            return try_git(
                self.root, "cat-file", flag, given=os.fsencode("".join(f"{one}\n" for one in wanted))
            )

        answers = (
            batch("--batch-check=%(objecttype) %(objectsize)", blobs).stdout.splitlines() if blobs else []
        )
        found = (re.fullmatch(rb"blob (\d+)", answer) for answer in answers)
        # Whatever git does not give here is asked for again by itself, and then gets its own error.
        sizes = {
            blob: int(size[1])
            for blob, size in zip(blobs, found, strict=False)
            if size and int(size[1]) <= MAX_BYTES
        }
        if sizes and not (done := batch("--batch=", list(sizes))).returncode:
            start = 1
            for blob, size in sizes.items():
                self._blobs[blob], start = done.stdout[start : start + size], start + size + 2

    def _stored(self, blob: str, shown: str) -> str:
        return (
            source_text(self._blobs[blob], shown)
            if blob in self._blobs
            else stored_text(self.root, blob, shown)
        )

    def text(self, path: Path) -> str:
        """As the target has it, if that is the index or a revision."""
        return self._stored(f"{self.target}:{path.relative_to(self.root).as_posix()}", os.path.relpath(path))

    @cached_property
    def _old_paths(self) -> dict[Path, Path]:
        return {new: old for old, new in self.pairs if old and new}

    def earlier(self, path: Path, policy: Policy) -> str:
        """As the base has it, under either name. Empty if that has no text that may be read."""
        name = self._name(path)
        old_path = self._old_paths.get(self.root / name, self.root / name)
        blob = f"{self.base}:{old_path.relative_to(self.root).as_posix()}"
        if not self.base or not policy.allows(old_path):
            return ""
        if blob not in self._blobs:
            if try_git(self.root, "rev-parse", "--verify", "--quiet", blob).returncode:
                return ""
            if try_git(self.root, "cat-file", "-e", blob).returncode:
                raise FileSkipped(name, "this clone lacks its earlier text, and nothing is fetched")
        try:
            return self._stored(blob, name)
        except CaveatError:  # It was binary, or too large.
            return ""
