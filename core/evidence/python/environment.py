"""Find the folders that a Python file imports from, without running anything that the project supplies."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from caveat.core.errors import CaveatError, first_line
from caveat.core.requests import Origin

_SECONDS_TO_ANSWER = 10
_PROBE = (
    "import json, site, sys; sites = site.getsitepackages() + [site.getusersitepackages()];"
    "print(json.dumps([sys.path, sites, list(getattr(sys, 'stdlib_module_names', ()))]))"
)
_PROJECT_MARKS = ("pyproject.toml", "setup.py", "setup.cfg", ".git")


@dataclass(frozen=True)
class Environment:
    own: tuple[Path, ...]  # the project's folders, which come first
    library: tuple[Path, ...]  # the standard one
    installed: tuple[Path, ...]
    nearby: tuple[Path, ...]  # folders that a test runner or a script's caller may put on the path
    standard_names: frozenset[str]
    guessed: bool  # nothing says that the file runs in it

    @property
    def folders(self) -> tuple[Path, ...]:
        return (*self.own, *self.library, *self.installed)

    def has(self, name: str) -> bool:
        """Whether a top-level module of this name may exist."""
        if name in self.standard_names or any(holds(one, name) for one in (*self.folders, *self.nearby)):
            return True
        hooks = (path for folder in self.installed for path in folder.glob("*editable*.py"))
        return any(f"'{name}'" in path.read_text(errors="replace").replace('"', "'") for path in hooks)

    def top_level_names(self) -> set[str]:
        names = {name for folder in self.folders for name in modules_in(folder)}
        return {name for name in names | self.standard_names if not name.startswith("_")}


def holds(folder: Path, module: str) -> bool:
    return (folder / module).is_dir() or any(folder.glob(f"{module}.*"))


def modules_in(folder: Path) -> set[str]:
    paths = (
        *folder.glob("*.py"),
        *folder.glob("*.so"),
        *(one.parent for one in folder.glob("*/__init__.py")),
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
def _ask(python: str) -> tuple[list[str], list[str], list[str]]:
    """-S keeps the interpreter from running `.pth` files and `sitecustomize`, and -I from this folder."""
    try:
        done = subprocess.run(
            [python, "-I", "-S", "-c", _PROBE],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS_TO_ANSWER,
            check=True,
        )
        library, installed, names = json.loads(done.stdout)
    except OSError as error:
        raise CaveatError(f"cannot run the Python {python}: {error.strerror}") from error
    except (subprocess.SubprocessError, ValueError, TypeError) as error:
        raise CaveatError(f"{python} does not answer as a Python does ({type(error).__name__})") from error
    return library, installed, names


def _with_path_files(sites: list[Path]) -> Iterator[Path]:
    for site in filter(Path.is_dir, sites):
        yield site
        for path in sorted(site.glob("*.pth")):
            lines = path.read_text("utf-8-sig", "replace").splitlines()
            yield from (site / line for line in lines if line and os.path.isdir(site / line))  # noqa: PTH112


def _interpreter_in(prefix: Path) -> str:
    names = ("bin/python", "Scripts/python.exe", "python.exe")
    return str(next((prefix / name for name in names if (prefix / name).exists()), prefix / names[0]))


def _choose(origin: Origin) -> tuple[str, Path | None, bool]:
    """The interpreter to ask, the folder that may be a virtual environment, and whether they are a guess."""
    if origin.python:
        given = Path(origin.python).expanduser()
        python = _interpreter_in(given) if given.is_dir() else shutil.which(given) or str(given)
        return python, Path(python).parent.parent, False
    above = Path(origin.path).parents if origin.path else ()
    for prefix in (folder / name for folder in above for name in (".venv", "venv")):
        if (prefix / "pyvenv.cfg").is_file():  # It may have come with the project, so it is only read.
            return sys.executable, prefix, False
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        if (active := os.environ.get(variable)) and Path(python := _interpreter_in(Path(active))).is_file():
            return python, Path(active), variable == "CONDA_PREFIX"
    python = shutil.which("python3") or sys.executable
    try:
        _ask(python)
    except CaveatError:  # Nobody asked for it, so it is no fault of theirs.
        python = sys.executable
    return python, Path(python).parent.parent, True


def _project_folders(path: Path) -> tuple[list[Path], list[Path]]:
    package = top_package(path)
    root = next((one for one in path.parents if any((one / mark).exists() for mark in _PROJECT_MARKS)), None)
    own = [(package or path).parent, *((root, root / "src") if root else ())]
    return own, [one for one in path.parents if one.is_relative_to(root or own[0].parent)]


def environment_of(origin: Origin) -> Environment:
    python, prefix, guessed = _choose(origin)
    library, system, names = _ask(python)
    sites = list(map(Path, system))
    try:
        if prefix and (prefix / "pyvenv.cfg").is_file():
            shared = "include-system-site-packages = true" in (prefix / "pyvenv.cfg").read_text(
                errors="replace"
            )
            sites = [*prefix.glob("lib/python*/site-packages"), prefix / "Lib/site-packages", *sites * shared]
            guessed |= shared and not origin.python
        installed = tuple(_with_path_files(sites))
    except OSError as error:
        raise CaveatError(f"cannot read the environment of {python}: {first_line(error)}") from error
    own, nearby = _project_folders(Path(origin.path)) if origin.path else ([], [])
    own += [
        Path(entry)
        for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep)
        if Path(entry).is_absolute()
    ]
    standard = frozenset({*names, *sys.stdlib_module_names, "__main__"})
    return Environment(
        tuple(dict.fromkeys(own)),
        tuple(map(Path, library)),
        installed,
        tuple(nearby),
        standard,
        guessed or not origin.path,
    )
