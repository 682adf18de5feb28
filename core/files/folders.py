"""Tell the folders of a project apart: a repository's root, and those that hold other people's code."""

import os
from pathlib import Path

INSTALLED = frozenset(("node_modules", "site-packages", "__pycache__", "venv", ".venv"))
_VENDORED = INSTALLED | {"vendor", "third_party", "dist"}


def is_foreign(name: str) -> bool:
    """Whether a file or folder of this name is hidden, vendored or installed, and so not the user's code."""
    return name.startswith(".") or name in _VENDORED


def is_repository(folder: Path) -> bool:
    return os.path.exists(folder / ".git")  # noqa: PTH110  Path.exists raises in a folder that is closed.


def repository_of(path: Path) -> Path | None:
    """The root of the repository around a file or folder, found without running git."""
    return next(filter(is_repository, (path, *path.parents)), None)


def holds_home(folder: Path) -> bool:
    """Such a folder is nobody's project, even where git keeps dotfiles in it."""
    return Path.home().resolve().is_relative_to(folder)


def project_of(file: Path, workspace: Path | None = None) -> Path | None:
    """The innermost of the repository and the workspace folder around a file."""
    roots = (root for root in (repository_of(file), workspace) if root and file.is_relative_to(root))
    return max(roots, key=lambda root: len(root.parts), default=None)
