"""What is not committed. The lines are compared here, as text, so that no encoding or line end counts."""

import os
import subprocess
from pathlib import Path

from caveat.core.alignment import shared_ends, unchanged
from caveat.core.errors import CaveatError
from caveat.core.files.source import MAX_BYTES, source_text

if os.name == "nt":  # Windows would run a git.exe in the working folder, which is the project's.
    os.environ.setdefault("NoDefaultCurrentDirectoryInExePath", "1")


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    # A repository's own settings can name a program as its file monitor.
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-C", str(folder), *arguments]
    try:
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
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


class Repository:
    def __init__(self, inside: Path) -> None:
        self.root = root_of(inside)
        self._old_names: dict[str, str] = {}  # of each changed file
        if _git(self.root, "rev-parse", "--verify", "--quiet", "HEAD").returncode:  # There is no commit yet.
            new = _names(self.root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
        else:
            new = _names(self.root, "ls-files", "-z", "--others", "--exclude-standard")
            flags = "-z", "--name-status", "--find-renames", "--no-ext-diff", "--ignore-submodules"
            words = iter(_names(self.root, "diff", *flags, "HEAD", "--")[:-1])
            for status, name in zip(words, words, strict=True):
                self._old_names[next(words) if status[0] in "RC" else name] = name
        self._old_names |= {name: name for name in new if name}

    def changed(self) -> list[Path]:
        """Staged, unstaged and untracked files, but not those that are gone."""
        paths = (self.root / name for name in sorted(self._old_names))
        return [path for path in paths if path.is_file() and not path.is_symlink()]

    def _committed(self, path: Path) -> str:
        name = path.resolve().relative_to(self.root).as_posix()
        blob = f"HEAD:{self._old_names.get(name, name)}"
        size = _git(self.root, "cat-file", "-s", blob)
        if size.returncode or int(size.stdout) > MAX_BYTES:
            return ""
        try:
            return source_text(_git(self.root, "cat-file", "blob", blob).stdout, blob)
        except CaveatError:
            return ""

    def added_rows(self, path: Path, text: str) -> tuple[int, ...]:
        """Those of the file's present text, from 0, that its last commit lacks."""
        old, new = self._committed(path).split("\n"), text.removeprefix("\ufeff").split("\n")
        start, end = shared_ends(old, new)
        kept = set(unchanged(old[start : len(old) - end], new[start : len(new) - end]).values())
        return tuple(row for row in range(start, len(new) - end) if row - start not in kept)
