"""Find a file's Python version and the folders that it imports from, running nothing of the project's."""

import glob
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from caveat.core.errors import CaveatError, first_line
from caveat.core.evidence.languages.python.declarations import import_roots, least_version
from caveat.core.evidence.project import text_at
from caveat.core.files.programs import find_program
from caveat.core.requests import Origin

_SECONDS_TO_ANSWER = 10
_PROBE = (
    "import json, site, sys; "
    "print(json.dumps([sys.version_info[:2], site.getsitepackages() + [site.getusersitepackages()]]))"
)
_PROJECT_MARKS = ("pyproject.toml", "setup.py", "setup.cfg", ".git")


@dataclass(frozen=True)
class Environment:
    version: str
    own: tuple[Path, ...]  # the project's folders, which come first
    installed: tuple[Path, ...]
    nearby: tuple[Path, ...]  # folders that a test runner or a script's caller may put on the path
    guessed: bool  # nothing says that the file runs in it

    def has(self, name: str) -> bool:
        """Whether a top-level module of this name may exist, in a form that the checker does not read."""
        if any(holds(folder, name) for folder in (*self.own, *self.installed, *self.nearby)):
            return True
        hooks = (path for folder in self.installed for path in folder.glob("*editable*.py"))
        shim = name == "distutils" and self.has("setuptools")
        return shim or any(re.search(f"""["']{name}["'.]""", text_at(path)) for path in hooks)

    def top_level_names(self) -> set[str]:
        names = {name for folder in (*self.own, *self.installed) for name in modules_in(folder)}
        return {name for name in names | sys.stdlib_module_names if not name.startswith("_")}


def holds(folder: Path, module: str) -> bool:
    files = folder.glob(f"{glob.escape(module)}.*")
    return (folder / module).is_dir() or any(
        file.suffix in (".py", ".pyi", ".so", ".pyd", ".pyx") for file in files
    )


def modules_in(folder: Path) -> set[str]:
    paths = (
        *folder.glob("*.py"),
        *folder.glob("*.so"),
        *(file.parent for file in folder.glob("*/__init__.py")),
    )
    return {name for path in paths if (name := path.name.partition(".")[0]).isidentifier()} - {"__init__"}


def top_package(path: Path) -> Path | None:
    """The outermost package that holds the file."""
    top = None
    for folder in path.parents:
        if (folder / "__init__.py").is_file():
            top = folder
        elif top or any((folder / mark).exists() for mark in _PROJECT_MARKS):
            break
    return top


@cache
def _ask(python: str) -> tuple[tuple[int, ...], list[Path]]:
    """-S keeps the interpreter from running `.pth` files and `sitecustomize`, and -I from this folder."""
    try:
        done = subprocess.run(
            [python, "-I", "-S", "-c", _PROBE],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS_TO_ANSWER,
            check=True,
        )
        version, sites = json.loads(done.stdout)
        return tuple(version), list(map(Path, sites))
    except OSError as error:
        raise CaveatError(f"cannot run the Python {python}: {error.strerror}") from error
    except (subprocess.SubprocessError, ValueError, TypeError) as error:
        raise CaveatError(f"{python} does not answer as a Python does ({type(error).__name__})") from error


def _with_path_files(sites: list[Path]) -> Iterator[Path]:
    for site in filter(Path.is_dir, sites):
        yield site
        for path in sorted(site.glob("*.pth")):
            lines = text_at(path).splitlines()
            yield from (site / line for line in lines if line and os.path.isdir(site / line))  # noqa: PTH112


def _interpreter_in(prefix: Path) -> str:
    names = ("bin/python", "Scripts/python.exe", "python.exe")
    return str(next((prefix / name for name in names if (prefix / name).exists()), prefix / names[0]))


def _choose(origin: Origin, root: Path) -> tuple[str, Path, bool]:
    """The interpreter to ask, the folder that may be an environment, and whether they are a guess."""
    if origin.python:
        given = Path(origin.python).expanduser()
        python = _interpreter_in(given) if given.is_dir() else shutil.which(given) or str(given)
        return python, Path(python).parent.parent, False
    # An environment may have come with the project, so it is only read.
    above = origin.real(Path(origin.path)).parents if origin.path else ()
    for prefix in (folder / name for folder in above for name in (".venv", "venv")):
        if (prefix / "pyvenv.cfg").is_file():
            return sys.executable, prefix, False
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        if (active := os.environ.get(variable)) and Path(_interpreter_in(Path(active))).is_file():
            return sys.executable, Path(active), variable == "CONDA_PREFIX"
    python = find_program("python3", root, trusted=False) or sys.executable
    try:
        _ask(python)
    except CaveatError:  # Nobody asked for it, so it is no fault of theirs.
        python = sys.executable
    return python, Path(python).parent.parent, True


def _project_folders(path: Path, root: Path) -> tuple[list[Path], list[Path]]:
    # On the path, a package's modules would hide the standard ones of the same names.
    roots = (folder for folder in (root, root / "src") if not (folder / "__init__.py").exists())
    own = [(top_package(path) or path).parent, *import_roots(root), *roots]
    return own, [folder for folder in path.parents if folder.is_relative_to(root)]


def environment_of(origin: Origin, root: Path) -> Environment:
    python, prefix, guessed = _choose(origin, origin.real(root))
    version, sites = _ask(python)
    try:
        configuration = text_at(prefix / "pyvenv.cfg")
        if configuration or (prefix / "pyvenv.cfg").exists() or (prefix / "conda-meta").is_dir():
            shared = "include-system-site-packages = true" in configuration
            own_sites = sorted(prefix.glob("lib/python*/site-packages"))
            sites = [*own_sites, prefix / "Lib/site-packages", *(sites if shared else ())]
            guessed |= shared and not origin.python
            said = re.search(r"(?m)^version(?:_info)? *= *(3)\.(\d+)", configuration)
            said = said or re.search(r"python(3)\.(\d+)", " ".join(site.parent.name for site in own_sites))
            version = (int(said[1]), int(said[2])) if said else version
        # An editable install leads into the project.
        installed = tuple(one if one in sites else origin.mirrored(one) for one in _with_path_files(sites))
    except OSError as error:
        raise CaveatError(f"cannot read the environment of {python}: {first_line(error)}") from error
    own, nearby = _project_folders(Path(origin.path), root) if origin.path else ([], [])
    if guessed and origin.path:
        version = max(version, least_version(Path(origin.path), root))
    given = (Path(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep))
    own += [origin.mirrored(entry) for entry in given if entry.is_absolute()]
    return Environment(
        ".".join(map(str, version)),
        tuple(folder for folder in dict.fromkeys(own) if folder.is_dir()),
        installed,
        tuple(nearby),
        guessed or not origin.path,
    )
