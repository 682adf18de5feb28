"""What every format is made from."""

from dataclasses import dataclass

from caveat.core.records import ScoredLine


@dataclass(frozen=True)
class CheckedFile:
    path: str
    lines: list[ScoredLine]
    shown: dict[int, str]  # by number: the lines that were scored, and those around them


@dataclass(frozen=True)
class Checked:
    model: str
    detector: str
    files: list[CheckedFile]

    @property
    def flagged(self) -> int:
        return sum(line.record.flagged for file in self.files for line in file.lines)

    @property
    def summary(self) -> str:
        lines = sum(len(file.lines) for file in self.files)
        return (
            f"{self.flagged:,} of {lines:,} lines are flagged"
            if lines
            else "There is no line of code to check"
        )
