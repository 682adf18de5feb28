"""A project's own settings, in caveat.toml or under [tool.caveat] in pyproject.toml.

They come with the project, from anyone. So they name no program and no model, and let no secret file in.
"""

import os
import tomllib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from caveat.core.errors import CaveatError
from caveat.core.files.secrets import is_excluded
from caveat.core.files.source import read_source
from caveat.core.records import SENSITIVITIES
from caveat.core.requests import CONTEXTS, WHOLE_PROJECT, Checkers, checkers_from

_CHOICES = {"sensitivity": SENSITIVITIES, "context": CONTEXTS}


@dataclass(frozen=True)
class ProjectSettings:
    sensitivity: str = "balanced"
    context: str = WHOLE_PROJECT
    evidence: bool = True
    exclude: tuple[str, ...] = ()
    checkers: Checkers = ()


def _checked(key: str, value: Any) -> Any:
    """A ValueError says what is wrong."""
    if key in _CHOICES:
        if value not in _CHOICES[key]:
            raise ValueError(f"must be one of {', '.join(_CHOICES[key])}")
    elif key == "evidence":
        if not isinstance(value, bool):
            raise ValueError("must be true or false")
    elif key == "exclude":
        if not isinstance(value, list) or not all(
            isinstance(glob, str) and glob[:1] != "!" for glob in value
        ):
            raise ValueError("must be a list of globs, none of which begins with !")
        is_excluded("", value)
        return tuple(value)
    elif key == "checkers":
        if not isinstance(value, dict) or any(command is not False for command in value.values()):
            raise ValueError("can only turn a language's checker off, with false")
        return checkers_from(value)
    else:
        raise ValueError(f"is none of a project's settings: {', '.join(ProjectSettings.__annotations__)}")
    return value


@lru_cache(maxsize=32)
def _read(path: Path, stamp: tuple[int, int]) -> ProjectSettings | None:
    text = read_source(path)
    if path.name == "pyproject.toml" and "tool.caveat" not in text:
        return None
    try:
        table = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise CaveatError(f"{path} is not valid TOML: {error}") from error
    table = table.get("tool", {}).get("caveat") if path.name == "pyproject.toml" else table
    if not isinstance(table, dict):
        return None
    values = {}
    for key, value in table.items():
        try:
            values[key] = _checked(key, value)
        except (ValueError, CaveatError) as error:
            raise CaveatError(f"in {path}, {key} {error}") from error
    return ProjectSettings(**values)


def project_settings(path: Path) -> ProjectSettings:
    """The nearest above a file or in a folder, as far as the root of its repository."""
    for folder in (path.absolute(), *path.absolute().parents):
        for file in filter(os.path.isfile, (folder / "caveat.toml", folder / "pyproject.toml")):
            if found := _read(file, (file.stat().st_mtime_ns, file.stat().st_size)):
                return found
        if os.path.exists(folder / ".git"):  # noqa: PTH110  A folder may be closed to this user.
            break
    return ProjectSettings()
