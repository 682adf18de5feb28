"""The result of a check, from which every format is made."""

import os
from collections import defaultdict
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from caveat.core.checking.targets import Target
from caveat.core.files.folders import repository_of
from caveat.core.records import ScoredLine, ServedBy, Unchecked
from caveat.core.requests import Check

CELL = "cell"
_MOST_SUSPECTS = 3
_PATHS_NAMED, _LINES_AROUND = 3, 3


def from_root(path: Path) -> Path:
    """As a code host knows it: relative to its repository's root, or else to the working folder."""
    whole = Path(os.path.normpath(path.absolute()))
    root = repository_of(Path.cwd()) or Path.cwd()
    root = root if whole.is_relative_to(root) else repository_of(whole) or root
    return whole.relative_to(root) if whole.is_relative_to(root) else whole


@dataclass(frozen=True)
class CheckedFile:
    path: str  # as it is shown
    place: Path
    lines: list[ScoredLine]  # Their numbers are those in the text that was read; `position` gives the file's.
    shown: dict[int, str]  # by row: the lines that were scored, and those around them
    positions: dict[int, dict[str, int]]  # by row
    text: str = ""  # all of it, if it has a finding

    def position(self, line: ScoredLine) -> dict[str, int]:
        return self.positions[line.record.line - 1]

    def location(self, line: ScoredLine) -> str:
        position = self.position(line)
        return f"{self.path}:{f'cell {position[CELL]}:' if CELL in position else ''}{position['line']}"

    def record(self, line: ScoredLine) -> dict[str, Any]:
        return line.record.to_json() | self.position(line)


def checked_file(target: Target, lines: list[ScoredLine]) -> CheckedFile:
    texts = target.text.removesuffix("\n").split("\n")
    steps = range(-_LINES_AROUND, _LINES_AROUND + 1)
    near = {line.record.line - 1 + step for line in lines for step in steps}
    shown = {row: text for row, text in enumerate(texts) if row in near or target.rows == Check.rows}
    lines = sorted(lines, key=lambda line: line.record.line)
    return CheckedFile(
        str(target.path),
        target.place,
        lines,
        shown,
        {row: target.position(row) for row in shown},
        target.text if any(line.findings for line in lines) else "",
    )


@dataclass(frozen=True)
class Report:
    served_by: ServedBy
    files: list[CheckedFile]
    unchecked: list[Unchecked]

    def with_file(self, file: CheckedFile, gaps: list[Unchecked]) -> "Report":
        own = dict.fromkeys(replace(gap, path=file.path) for gap in gaps)
        return Report(self.served_by, [*self.files, file], [*self.unchecked, *own])

    @property
    def flagged(self) -> list[tuple[CheckedFile, ScoredLine]]:
        return [(file, line) for file in self.files for line in file.lines if line.record.flagged]

    @property
    def suspects(self) -> list[tuple[CheckedFile, ScoredLine]]:
        """The large model's first, then a checker's, and the riskiest first."""
        found = ((file, line) for file in self.files for line in file.lines if line.record.suspect)
        return sorted(
            found,
            key=lambda pair: (
                not pair[1].extent or pair[1].outranked,
                not pair[1].complaints,
                -pair[1].score,
            ),
        )[:_MOST_SUSPECTS]

    def with_few_suspects(self) -> "Report":
        named = {id(line) for _, line in self.suspects}

        def capped(line: ScoredLine) -> ScoredLine:
            if not line.record.suspect or id(line) in named:
                return line
            return replace(line, may_be_suspect=False).with_threshold(line.sensitivity)

        return replace(
            self, files=[replace(file, lines=list(map(capped, file.lines))) for file in self.files]
        )

    def worth_reading(self, count: int) -> list[tuple[CheckedFile, ScoredLine]]:
        """The riskiest of the lines that are not flagged."""
        others = (
            (file, line)
            for file in self.files
            for line in file.lines
            if not (line.record.flagged or line.silenced)
        )
        return sorted(others, key=lambda pair: -pair[1].score)[:count]

    @property
    def gaps(self) -> list[str]:
        """One sentence for each reason that something was not checked."""
        paths = defaultdict(list)
        for gap in self.unchecked:
            paths[gap.sentence].append(gap.place)
        return [
            ", ".join(names[:_PATHS_NAMED])
            + (f" and {len(names) - _PATHS_NAMED} more" if len(names) > _PATHS_NAMED else "")
            + f": {sentence}"
            for sentence, names in paths.items()
        ]

    @property
    def summary(self) -> str:
        lines, partly = sum(len(file.lines) for file in self.files), len({gap.path for gap in self.unchecked})
        said = (
            f"{len(self.flagged):,} of {lines:,} lines are flagged"
            if lines
            else "There is no line of code to check"
        )
        if count := len(self.suspects):
            said += f", and {count} {'are' if count > 1 else 'is'} worth a look"
        return said + (
            f"; {partly:,} {'files were' if partly > 1 else 'file was'} not checked in full" if partly else ""
        )

    def document(self, top: int | None = None) -> dict[str, Any]:
        document = asdict(self.served_by) | {
            "files": [
                {"path": file.path, "lines": list(map(file.record, file.lines))} for file in self.files
            ],
            "unchecked": [
                {"path": gap.path, "what": gap.what, "reason": gap.reason}
                | ({"line": gap.line} if gap.line else {})
                for gap in self.unchecked
            ],
        }
        if top is not None:
            document["top"] = [
                {"path": file.path} | file.record(line) for file, line in self.worth_reading(top)
            ]
        return document
