"""Read a folder's settings files: caveat.toml, and the table tool.caveat of pyproject.toml."""

import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from caveat.core.errors import CaveatError, first_line
from caveat.core.files.globs import is_glob
from caveat.core.files.source import MAX_BYTES, decoded
from caveat.core.text import with_lf

NAMES = _PYPROJECT, _OWN = "pyproject.toml", "caveat.toml"  # The later one overrules.


@dataclass(frozen=True)
class SettingsFile:
    path: Path
    exclude: tuple[str, ...] = ()
    others: Mapping[str, Any] = field(default_factory=dict)  # the other keys, not yet checked
    fault: str = ""  # why it cannot be told what the file excludes


def _unreadable(path: Path, fault: str, text: str = "") -> SettingsFile:
    """Any of its words may have been meant as a glob, so each is taken for one."""
    words = re.findall(r"""[^\s"',=#!\[\]]+""", text)
    return SettingsFile(path, tuple(filter(is_glob, dict.fromkeys(words))), fault=fault)


@lru_cache(maxsize=256)
def _parsed(path: Path, data: bytes) -> SettingsFile | None:
    text = ""
    try:
        table: Any = tomllib.loads(text := with_lf(decoded(data, str(path))))
    except (tomllib.TOMLDecodeError, RecursionError, CaveatError) as error:
        if path.name == _PYPROJECT and text and "caveat" not in text.lower():
            return None  # Whatever is wrong with it, it holds none of Caveat's settings.
        return _unreadable(path, f"{path} is not valid TOML: {first_line(error)}", text)
    if path.name == _PYPROJECT:
        tools = table.get("tool")
        if not isinstance(tools, dict) or "caveat" not in tools:
            return None
        if not isinstance(table := tools["caveat"], dict):
            return _unreadable(path, f"in {path}, tool.caveat must be a table", repr(table))
    globs = table.pop("exclude", [])
    if not isinstance(globs, list) or not all(is_glob(glob) and glob[:1] != "!" for glob in globs):
        fault = f"in {path}, exclude must be a list of globs, none of which begins with !"
        return _unreadable(path, fault, repr(globs))
    for key, value in table.items():
        if "exclu" in f"{key} {value}".lower():  # It is misspelt, or stands in the wrong table.
            fault = f"in {path}, {key} is none of a project's settings: write `exclude`, outside any table"
            return _unreadable(path, fault, f"{globs!r} {value!r}")
    return SettingsFile(path, tuple(globs), table)


def _read(path: Path) -> SettingsFile | None:
    try:
        if not path.is_file():
            return _unreadable(path, f"{path} is not a file, or is a link to nothing")
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        return _unreadable(path, f"cannot read {path}: {error.strerror}")
    return _unreadable(path, f"{path} is over 5 MB") if len(data) > MAX_BYTES else _parsed(path, data)


def settings_in(folder: Path) -> list[SettingsFile]:
    paths = (folder / name for name in NAMES)
    return [found for path in paths if os.path.lexists(path) and (found := _read(path))]
