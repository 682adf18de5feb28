"""Resolve a file's settings, for every front end: the user's own choices, over those of its project.

A project's settings come with it, from anyone. So they name no program and no model. Its `exclude` is the
business of `files/policy.py`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from caveat.core.errors import CaveatError
from caveat.core.files.folders import repository_of
from caveat.core.files.policy import Policy, real_path
from caveat.core.records import SENSITIVITIES
from caveat.core.requests import (
    CONTEXTS,
    OWN_FILE,
    WHOLE_PROJECT,
    Checkers,
    Origin,
    Scope,
    origin_at,
)
from caveat.core.setting_values import checked

_CHOICES = {"sensitivity": SENSITIVITIES, "context": CONTEXTS}


@dataclass(frozen=True)
class Overrides:
    """What the user chose, by flags, keywords or an editor's settings. None leaves it to the project."""

    sensitivity: str | None = None
    context: str | None = None
    evidence: bool | None = None
    exclude: tuple[str, ...] = ()
    checkers: Checkers = ()


@dataclass(frozen=True)
class FileSettings:
    sensitivity: str = field(default="balanced", metadata={"enum": SENSITIVITIES})
    context: str = field(default=WHOLE_PROJECT, metadata={"enum": CONTEXTS})
    evidence: bool = True
    exclude: tuple[str, ...] = ()  # the user's own globs; the policy finds the project's by itself
    checkers: Checkers = ()

    def scope(self, path: Path | None) -> Scope:
        """Outside an editor, a file's project is the repository around it, and no other document is open."""
        if path is None:
            return Scope()
        root = repository_of(file := real_path(path))
        return Scope(str(file), str(root or ""), bool(root) and self.context == WHOLE_PROJECT, self.exclude)

    def origin(self, path: Path | None, python: str, trusted: bool = False) -> Origin | None:
        """None where no evidence is wanted."""
        if not self.evidence:
            return None
        return replace(origin_at(path, python), checkers=self.checkers, trusted=trusted, exclude=self.exclude)


_SETTINGS = {setting.name: setting for setting in fields(FileSettings)}


def _checked(key: str, value: Any) -> Any:
    """A ValueError says what it should have been."""
    if key == "checkers" and not (isinstance(value, dict) and all(one is False for one in value.values())):
        raise ValueError("a table that can only turn a language's checker off, with false")
    return checked(_SETTINGS[key], value)


def _refuse(complaint: str) -> None:
    raise CaveatError(complaint)


def resolve_settings(
    path: Path | None, own: Overrides, complain: Callable[[str], None] = _refuse
) -> FileSettings:
    """Each key comes from the nearest file that sets it, as far up as the root of the repository.

    If `complain` returns, a wrong value is passed over and the other keys hold. Below a settings file that
    cannot be read, nothing but the file itself is read then.
    """
    values: dict[str, Any] = {}
    checkers: Checkers = ()
    folder = Policy().folder(real_path(path).parent) if path else None
    for file in folder.settings if folder else ():
        if folder and folder.repository and not file.path.is_relative_to(folder.repository):
            continue
        for key, value in file.others.items():
            if key not in _SETTINGS:
                complain(f"in {file.path}, {key} is none of a project's settings: {', '.join(_SETTINGS)}")
                continue
            try:
                values[key] = _checked(key, value)
            except (ValueError, CaveatError) as error:
                complain(f"in {file.path}, {key} must be {error}")
        checkers += values.pop("checkers", ())
    for key in ("sensitivity", "context", "evidence"):
        if (value := getattr(own, key)) is not None:
            if key in _CHOICES and value not in _CHOICES[key]:
                raise CaveatError(f"the {key} {value!r} is none of {', '.join(_CHOICES[key])}")
            values[key] = value
    for fault in (file.fault for file in (folder.settings if folder else ()) if file.fault):
        complain(f"{fault}. Until it is mended, no other file is read and no names are checked")
        values |= {"context": OWN_FILE, "evidence": False}
    return FileSettings(**values, exclude=own.exclude, checkers=checkers + own.checkers)
