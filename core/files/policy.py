"""The one answer to "may this file be read?". Every reader of the user's files asks it.

| A file that is | If the user names or edits it | As context for other files |
| --- | --- | --- |
| Secret or excluded, or below settings that cannot be read | Refused | No |
| Ignored by git, or in another project | Read | No |
| None of these | Read | Yes |
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from caveat.core.errors import CaveatError, FileSkipped
from caveat.core.files.folders import is_repository
from caveat.core.files.globs import check_globs, excludes
from caveat.core.files.ignored import ignored_among
from caveat.core.files.secrets import is_secret
from caveat.core.files.settings_files import SettingsFile, settings_in

SECRET, EXCLUDED = "it may hold secrets", "it is excluded"
_ANY_NAME = "\x7f"  # Only a glob that matches every file of a folder matches it.


class UnreadableSettings(CaveatError):
    """It cannot be told what a settings file excludes, so nothing below it may be read."""

    def __init__(self, fault: str, mentions_file: bool) -> None:
        """`mentions_file`: a word in the settings would exclude the file, if it were a glob."""
        super().__init__(fault)
        self.mentions_file = mentions_file


@dataclass(frozen=True)
class Folder:
    repository: Path | None
    settings: tuple[SettingsFile, ...]  # in it and above it, also past its repository; the outermost first


def real_path(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(path))


def _outermost(path: Path, *folders: Path | None) -> Path | None:
    around = (folder for folder in folders if folder and path.parts[: len(folder.parts)] == folder.parts)
    return min(around, key=lambda folder: len(folder.parts), default=None)


@dataclass(frozen=True)
class Policy:
    """It reads each settings file once, so make a new one for each request."""

    exclude: tuple[str, ...] = ()  # the user's own globs, from flags or the editor. `!` lets a file in.
    root: Path | None = None  # the working folder or the workspace. No folder above it counts as excluded.
    _folders: dict[Path, Folder] = field(default_factory=dict, init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        check_globs(self.exclude)

    def folder(self, path: Path) -> Folder:
        """The path is absolute."""
        if path not in self._folders:
            above = Folder(None, ()) if path.parent == path else self.folder(path.parent)
            repository = path if is_repository(path) else above.repository
            self._folders[path] = Folder(repository, (*above.settings, *settings_in(path)))
        return self._folders[path]

    def refusal_by_name(self, path: Path) -> str | None:
        """As `refusal`, for an absolute path that is known to have no link in it."""
        folder = self.folder(path.parent)
        chosen = excludes(self.exclude, path, _outermost(path, folder.repository, self.root))
        if chosen is not None:
            return EXCLUDED if chosen else None
        if is_secret(path, folder.repository):
            return SECRET
        matching = [
            file
            for file in folder.settings
            if excludes(file.exclude, path, _outermost(path, folder.repository, file.path.parent))
        ]
        if sound := next((file for file in matching if not file.fault), None):
            return f"{EXCLUDED} by {sound.path}"
        if broken := next((file for file in (*matching, *folder.settings) if file.fault), None):
            raise UnreadableSettings(broken.fault, mentions_file=bool(matching))
        return None

    def refusal(self, path: Path) -> str | None:
        """Why the file may not be read even where the user names it. Both ends of a link count.

        Where nothing refuses it but settings above it cannot be read, this raises UnreadableSettings.
        """
        fault: UnreadableSettings | None = None
        for name in dict.fromkeys((Path(os.path.abspath(path)), real_path(path))):  # noqa: PTH100
            try:
                if reason := self.refusal_by_name(name):
                    return reason
            except UnreadableSettings as error:
                fault = fault if fault and fault.mentions_file else error
        if fault:
            raise fault
        return None

    def folder_refusal(self, path: Path) -> str | None:
        """As `refusal`, for a folder. A glob with `!` may still let one of its files in."""
        return self.refusal(path / _ANY_NAME)

    def require(self, path: Path) -> None:
        """For a file or a folder that the user has named."""
        if reason := (self.folder_refusal if os.path.isdir(path) else self.refusal)(path):  # noqa: PTH112
            raise FileSkipped(path, reason)

    def allows(self, path: Path) -> bool:
        """Whether the user may have it read."""
        try:
            return self.refusal(path) is None
        except UnreadableSettings:
            return False

    def context_among(self, paths: Iterable[Path], project: Path) -> list[Path]:
        """Those whose text may be used for another file of the project. They need not exist."""
        project = real_path(project)
        repository = self.folder(project).repository
        own = {
            path: real
            for path in paths
            if (real := real_path(path)).parent.is_relative_to(project)
            and self.folder(real.parent).repository == repository
            and self.allows(path)
        }
        ignored = ignored_among(own.values(), project)
        return [path for path, real in own.items() if real not in ignored]
