"""Run git so that it starts none of a repository's programs, uses no network and writes nothing there."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from caveat.core.errors import CaveatError
from caveat.core.files.folders import repository_of
from caveat.core.files.programs import find_program, search_path

_SETTINGS = {"core.fsmonitor": "", "core.hooksPath": os.devnull}
_ENVIRONMENT = {
    "GIT_OPTIONAL_LOCKS": "0",
    # A partial clone would fetch what it lacks, with an ssh command or a helper that it names.
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "",
}

Environment = Mapping[str, str | None]  # None removes a variable.
# For a repository that Caveat has come upon. git's hooks get these variables for their own repository.
ANOTHER_REPOSITORY: Environment = dict.fromkeys(
    ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE")
)


class GitFailed(CaveatError):
    """git is missing, or has refused."""


@lru_cache(maxsize=32)
def _program(folder: Path, path: str) -> tuple[str, str]:
    """git, and the PATH to give it. `path` is this process's, on which both depend."""
    if (program := find_program("git", folder, trusted=False)) is None:
        raise GitFailed("this needs git, which is not on PATH outside the project")
    return program, search_path(folder, trusted=False)


def _configured(settings: Mapping[str, str]) -> dict[str, str]:
    """As variables, since `-c` cannot take a name with `=` in it. They add to those that are set."""
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    variables = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for number, (key, value) in enumerate(settings.items(), first):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables


def try_git(
    folder: Path, *arguments: str, given: bytes = b"", environment: Environment | None = None
) -> subprocess.CompletedProcess[bytes]:
    """`given` is its standard input."""
    program, path = _program(folder.absolute(), os.environ.get("PATH", ""))
    inherited: dict[str, str | None] = dict(os.environ)
    if "GIT_WORK_TREE" not in inherited:
        # git gives a hook GIT_DIR in a linked worktree, and then takes any working folder for the root.
        inherited["GIT_DIR"] = None
    if index := inherited.get("GIT_INDEX_FILE"):
        inherited["GIT_INDEX_FILE"] = str(Path(index).absolute())
    variables = {**inherited, **_ENVIRONMENT, "PATH": path, **(environment or {})}
    settings = [word for key, value in _SETTINGS.items() for word in ("-c", f"{key}={value}")]
    try:
        return subprocess.run(
            [program, *settings, "-C", str(folder), *arguments],
            input=given,
            capture_output=True,
            env={name: value for name, value in variables.items() if value is not None},
            check=False,
        )
    except OSError as error:
        raise GitFailed(f"this needs git, which cannot be run: {error.strerror}") from error


def failure(folder: Path, done: subprocess.CompletedProcess[bytes]) -> GitFailed:
    said = os.fsdecode(done.stderr).splitlines()
    cause = next((line for line in said if line.startswith("fatal: ")), "".join(said[:1]))
    return GitFailed(f"git failed in {folder}: {cause.removeprefix('fatal: ')}")


def run_git(folder: Path, *arguments: str, environment: Environment | None = None) -> bytes:
    done = try_git(folder, *arguments, environment=environment)
    if done.returncode:
        raise failure(folder, done)
    return done.stdout


def names_from(output: bytes) -> list[str]:
    """Of a command with `-z`."""
    return os.fsdecode(output).split("\0")[:-1]


def git_path(folder: Path, name: str, environment: Environment | None = None) -> Path:
    """Where the repository keeps this file of its own. A linked worktree shares some with the main one."""
    output = run_git(folder, "rev-parse", "--git-path", name, environment=environment)
    return folder / os.fsdecode(output).removesuffix("\n")


@contextmanager
def comparing_files(root: Path, environment: Environment | None = None) -> Iterator[Environment]:
    """The environment for a command that compares the working tree.

    Such a command would pass the files through the repository's clean filters, and refresh its index.
    """
    keys = names_from(run_git(root, "config", "-z", "--list", "--name-only", environment=environment))
    filters = {found[0] for key in keys if (found := re.match(r"(?s)filter\..*\.", key))}
    settings = {name + key: "" for name in filters for key in ("clean", "process", "required")}
    with tempfile.TemporaryDirectory(prefix="caveat-") as scratch:
        with suppress(FileNotFoundError):  # A new repository has no index yet.
            shutil.copy2(git_path(root, "index", environment), Path(scratch, "index"))
        # git does not rewrite an index that is locked, and so has no change of it to tell a hook of.
        Path(scratch, "index.lock").touch()
        yield {
            **(environment or {}),
            **_configured(settings),
            "GIT_INDEX_FILE": str(Path(scratch, "index")),
        }


def root_of(inside: Path) -> Path:
    folder = next(folder for folder in (inside, *inside.absolute().parents) if folder.is_dir())
    return Path(os.fsdecode(run_git(folder, "rev-parse", "--show-toplevel")).removesuffix("\n"))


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
