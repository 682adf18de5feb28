"""The files that the model must never read."""

import os
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from pathspec import GitIgnoreSpec

from caveat.core.errors import CaveatError, first_line
from caveat.core.files.git import repository_of

SECRET_FILES = (
    ".env",
    ".env.*",
    "*.env",
    ".envrc",
    "*.pem",
    "*.key",
    "*.p12",
    "*.pfx",
    "*.jks",
    "*.ppk",
    "*.tfvars",
    "id_rsa*",
    "id_dsa*",
    "id_ecdsa*",
    "id_ed25519*",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".git-credentials",
    "credentials",
    "credentials.json",
    "secrets.json",
    "secrets.toml",
    "secrets.yaml",
    "secrets.yml",
)
SECRET_FOLDERS = frozenset((".ssh", ".aws", ".gnupg"))


@lru_cache(maxsize=8)
def _spec(globs: tuple[str, ...]) -> GitIgnoreSpec:
    # A glob may match from any folder down, since a document need not lie in a workspace.
    return GitIgnoreSpec.from_lines(
        glob if glob.startswith(("!", "**/")) else "**/" + glob.lstrip("/") for glob in map(str.lower, globs)
    )


def is_excluded(path: str, globs: Sequence[str], root: Path | None = None) -> bool:
    """Whether it is a secret file or matches the globs, read as in .gitignore but in any letter case.

    The folders above `root` do not count, and a folder is not secret for being named like a secret file.
    """
    if root and Path(path).is_relative_to(root):
        path = str(Path(path).relative_to(root))
    path = path.replace("\\", "/").lower()
    try:
        chosen = _spec(tuple(globs)).check_file(path).include
    except (ValueError, re.error) as error:
        raise CaveatError(f"a glob is not valid: {first_line(error)}") from error
    *folders, name = path.split("/")
    secret = _spec(SECRET_FILES).match_file(name) or not SECRET_FOLDERS.isdisjoint(folders)
    return secret if chosen is None else chosen


def is_excluded_file(path: Path, globs: Sequence[str] = (), root: Path | None = None) -> bool:
    """By its own name, or by the name of the file that links lead to. Its repository goes before `root`."""
    names = path.absolute(), Path(os.path.realpath(path))
    return any(is_excluded(str(name), globs, repository_of(name) or root) for name in names)


def refuse_secret(path: Path) -> None:
    if is_excluded_file(path):
        raise CaveatError(f"{path} is skipped: it may hold secrets")
