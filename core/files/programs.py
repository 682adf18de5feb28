"""Find a program, such as git or a checker, without taking one that came with the project."""

import os
import shutil
from pathlib import Path

from caveat.core.files.folders import holds_home, is_repository

if os.name == "nt":  # Windows would look in the working folder first, which is the project's.
    os.environ.setdefault("NoDefaultCurrentDirectoryInExePath", "1")


def _project_folders(root: Path) -> list[Path]:
    """With every repository around it."""
    real = Path(os.path.realpath(root))
    return [folder for folder in (real, *filter(is_repository, real.parents)) if not holds_home(folder)]


def _is_inside(path: str, folders: list[Path]) -> bool:
    """A link may lead into the project, and one in the project may lead anywhere."""
    places = (Path(os.path.realpath(place)) for place in (Path(path), *Path(path).parents))
    return any(place.is_relative_to(folder) for place in places for folder in folders)


def search_path(root: Path, trusted: bool) -> str:
    """PATH for a program and for what it starts. `npm run` and direnv put the project's folders there."""
    entries = [entry for entry in os.get_exec_path() if Path(entry).is_absolute()]
    if trusted:
        own = (str(folder / "node_modules" / ".bin") for folder in (root, *root.parents))
        return os.pathsep.join([*entries, *own])
    folders = _project_folders(root)
    return os.pathsep.join(entry for entry in entries if not _is_inside(entry, folders))


def find_program(name: str, root: Path, trusted: bool) -> str | None:
    found = shutil.which(name, path=search_path(root, trusted))
    if not (found and Path(found).is_absolute()):
        return None
    return found if trusted or not _is_inside(found, _project_folders(root)) else None
