"""Find a checker's program, without taking one that came with the project."""

import os
import shutil
from pathlib import Path

from caveat.core.files.git import repository_of


def _is_inside(path: str, root: Path) -> bool:
    """A home folder is nobody's project, even where git keeps its dotfiles."""
    real = Path(os.path.realpath(root))
    folders = [folder for folder in (real, repository_of(real)) if folder]
    folders = [folder for folder in folders if not Path.home().resolve().is_relative_to(folder)]
    return any(Path(os.path.realpath(path)).is_relative_to(folder) for folder in folders)


def search_path(root: Path, trusted: bool) -> str:
    """PATH for the checker and for what it starts. `npm run` and direnv put the project's folders there."""
    entries = [entry for entry in os.get_exec_path() if Path(entry).is_absolute()]
    if trusted:
        entries += [str(folder / "node_modules" / ".bin") for folder in (root, *root.parents)]
    return os.pathsep.join(entry for entry in entries if trusted or not _is_inside(entry, root))


def find_program(name: str, root: Path, trusted: bool) -> str | None:
    found = shutil.which(name, path=search_path(root, trusted))
    # Windows looks in the working folder first, and a link may lead into the project.
    return found if found and Path(found).is_absolute() and (trusted or not _is_inside(found, root)) else None
