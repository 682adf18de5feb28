"""What differs from a revision. Lines are compared here, as text, so no encoding or line end counts."""

import os
import subprocess
from pathlib import Path

from caveat.core.alignment import shared_ends, unchanged
from caveat.core.errors import CaveatError
from caveat.core.files import notebooks
from caveat.core.files.source import MAX_BYTES, decoded, source_text

WORKING_TREE, INDEX = "", ":0"
_SUBMODULE = "160000"
_INSTALLED = frozenset(("node_modules", "site-packages", "__pycache__", "venv", ".venv"))  # and never ignored

if os.name == "nt":  # Windows would run a git.exe in the working folder, which is the project's.
    os.environ.setdefault("NoDefaultCurrentDirectoryInExePath", "1")


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    # A repository's own settings can name a program as its file monitor.
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-C", str(folder), *arguments]
    # git gives a hook GIT_DIR in a linked worktree, and then takes any working folder for the root.
    environment = {
        name: str(Path(value).absolute()) if name == "GIT_INDEX_FILE" else value
        for name, value in os.environ.items()
        if name != "GIT_DIR" or "GIT_WORK_TREE" in os.environ
    }
    try:
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, env=environment, check=False
        )
    except OSError as error:
        raise CaveatError(f"this needs git, which cannot be run: {error.strerror}") from error


def run_git(folder: Path, *arguments: str) -> bytes:
    done = _git(folder, *arguments)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").partition("\n")[0].removeprefix("fatal: ")
        raise CaveatError(f"git failed in {folder}: {cause}")
    return done.stdout


def _names(folder: Path, *arguments: str) -> list[str]:
    return os.fsdecode(run_git(folder, *arguments)).split("\0")


def root_of(inside: Path) -> Path:
    folder = next(folder for folder in (inside, *inside.absolute().parents) if folder.is_dir())
    return Path(_names(folder, "rev-parse", "--show-toplevel")[0].removesuffix("\n"))


def repository_of(path: Path) -> Path | None:
    """The root of the repository around a file or folder, found without running git."""
    return next((folder for folder in (path, *path.parents) if os.path.exists(folder / ".git")), None)  # noqa: PTH110


def checkout_stamp(inside: Path) -> tuple[int, ...]:
    """It changes when git switches branches, pulls, resets or stashes."""
    root = repository_of(inside)
    if root is None:
        return ()
    try:
        folder = root / ".git"
        if folder.is_file():  # of a linked worktree or a submodule
            folder = root / os.fsdecode(folder.read_bytes()).removeprefix("gitdir:").strip()
        return tuple((folder / name).stat().st_mtime_ns for name in ("HEAD", "index"))
    except (OSError, ValueError):  # A new repository has no index yet.
        return ()


def added_rows(earlier: str, text: str) -> tuple[int, ...]:
    """Those of the text, from 0, that the earlier one lacks."""
    old, new = earlier.split("\n"), text.removeprefix("\ufeff").split("\n")
    start, end = shared_ends(old, new)
    kept = set(unchanged(old[start : len(old) - end], new[start : len(new) - end]).values())
    return tuple(row for row in range(start, len(new) - end) if row - start not in kept)


def _commit(root: Path, revision: str) -> str | None:
    done = _git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
    return None if done.returncode else done.stdout.decode().strip()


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
        flags = "-z", "--raw", "--find-renames", "--no-ext-diff", "--no-relative", "--ignore-submodules=none"
        words = iter(_names(self.root, "diff", *flags, *sides, "--")[:-1])
        for about, name in zip(words, words, strict=True):
            _, mode, *_, status = about.split()
            new_name = next(words) if status[0] in "RC" else name
            if mode == _SUBMODULE:
                self.nested.append(self.root / new_name)
            elif mode.startswith("100") or status == "U":
                self._old_names[new_name] = name
        if self._target == WORKING_TREE:
            self._add_untracked()

    def _add_untracked(self) -> None:
        names = list(filter(None, _names(self.root, "ls-files", "-z", "--others", "--exclude-standard")))
        marks = (name.rpartition("/") for name in names)
        environments = tuple(f"{folder}/" for folder, _, name in marks if folder and name == "pyvenv.cfg")
        for name in names:
            if name.startswith(environments) or not _INSTALLED.isdisjoint(name.split("/")[:-1]):
                continue
            if name.endswith("/"):
                self.nested.append(self.root / name)
            else:
                self._old_names[name] = name

    def changed(self) -> list[Path]:
        """The files, but not those that are gone."""
        paths = (self.root / name for name in sorted(self._old_names))
        return [path for path in paths if self._target or (path.is_file() and not path.is_symlink())]

    def _stored(self, blob: str, shown: str) -> str:
        notebook = blob.endswith(notebooks.SUFFIX)
        most = notebooks.MAX_BYTES if notebook else MAX_BYTES
        if int(run_git(self.root, "cat-file", "-s", blob)) > most:
            raise CaveatError(f"{shown} is skipped: it is over {most // 10**6} MB")
        return (decoded if notebook else source_text)(run_git(self.root, "cat-file", "blob", blob), shown)

    def text(self, path: Path) -> str:
        """As the target has it, if that is the index or a revision."""
        name = path.relative_to(self.root).as_posix()
        return self._stored(f"{self._target}:{name}", os.path.relpath(path))

    def earlier(self, path: Path) -> str:
        """As the base has it. Empty if that has no such text, so that every line counts as added."""
        name = path.parent.resolve().joinpath(path.name).relative_to(self.root).as_posix()
        try:
            return self._stored(f"{self._base}:{self._old_names.get(name, name)}", name) if self._base else ""
        except CaveatError:
            return ""
