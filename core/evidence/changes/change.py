"""A change as two versions of a project, each given by how it differs from the files on disk."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from caveat.core.files.repository import Hunk, hunks
from caveat.core.records import Finding, Unchecked
from caveat.core.syntax.languages import Language, of_file

# For each file that differs from the disk, its text; None where the version has no such file.
Overlay = Mapping[Path, str | None]
WORD = re.compile(r"[^\W\d][\w$]*")
_SETTINGS = (
    ".json",
    ".toml",
    ".txt",
    ".in",
    ".cfg",
    ".ini",
    ".yaml",
    ".mod",
    ".sum",
    ".xml",
    ".gradle",
    ".kts",
)


def is_read_by_checkers(path: Path) -> bool:
    """Of any other file it matters only whether it exists."""
    return of_file(path).is_code or (path.suffix in _SETTINGS and "-lock." not in path.name)


@dataclass(frozen=True)
class FileChange:
    old_path: Path | None  # None for a new file
    path: Path | None  # None for one that is deleted
    before: str
    after: str
    language: Language
    is_notebook: bool = False  # Then the texts are its cells, as one script.

    @property
    def place(self) -> Path:
        place = self.path or self.old_path
        assert place
        return place

    @cached_property
    def old_lines(self) -> list[str]:
        return self.before.split("\n")

    @cached_property
    def lines(self) -> list[str]:
        return self.after.removeprefix("\ufeff").split("\n")

    @cached_property
    def hunks(self) -> list[Hunk]:
        return hunks(self.old_lines, self.lines)

    @cached_property
    def added(self) -> frozenset[int]:
        return frozenset(row for hunk in self.hunks for row in hunk.new)

    @cached_property
    def removed_names(self) -> frozenset[str]:
        """The words that it no longer has, and the name that it had, if that is gone."""
        gone = {*WORD.findall(self.before)}.difference(WORD.findall(self.after))
        if self.old_path and self.old_path != self.path:
            gone |= {self.old_path.stem, self.old_path.parent.name, self.old_path.suffix[1:]}
        return frozenset(gone)


@dataclass
class FileReview:
    """What a change's review says of one file."""

    text: str = ""  # after the change
    findings: list[Finding] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)


@dataclass(frozen=True)
class Change:
    root: Path  # absolute, as all paths here are
    files: tuple[FileChange, ...]
    later: Overlay = field(default_factory=dict)
    earlier_id: str = ""  # The same wherever the earlier version is; empty if that cannot be told.

    @property
    def earlier(self) -> Overlay:
        files = [file for file in self.files if not file.is_notebook]
        added = {file.path: None for file in files if file.path}
        return {**self.later, **added, **{file.old_path: file.before for file in files if file.old_path}}
