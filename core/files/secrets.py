"""The files that hold secrets by convention. Caveat never reads them."""

import fnmatch
import re
from pathlib import PurePath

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
_VERSION_CONTROL = frozenset((".git", ".hg", ".svn", ".jj"))  # They hold tokens, and every file's past.

_SECRET_NAME = re.compile("|".join(map(fnmatch.translate, SECRET_FILES)), re.IGNORECASE)


def is_secret(path: PurePath, repository: PurePath | None = None) -> bool:
    """A folder is not secret for being named like a secret file, and a worktree may lie inside `.git`."""
    parts = [part.lower() for part in path.parts]
    return (
        _SECRET_NAME.match(path.name) is not None
        or not SECRET_FOLDERS.isdisjoint(parts)
        or not _VERSION_CONTROL.isdisjoint(parts[len(repository.parts) if repository else 0 :])
    )
