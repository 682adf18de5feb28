"""The flagged lines as GitHub Actions' workflow commands, which become annotations in a pull request."""

from collections.abc import Iterator
from pathlib import Path

from caveat.core.checking.report import CELL, CheckedFile, Report, from_root
from caveat.core.records import Finding, ScoredLine
from caveat.core.text import printable
from caveat.core.wording import percentage, with_advice


def _command(level: str, message: str, **properties: object) -> str:
    def escaped(text: str, special: str) -> str:
        return "".join(f"%{ord(char):02X}" if char in special else char for char in text)

    listed = ",".join(
        f"{name}={escaped(str(value), '%:,' + chr(10) + chr(13))}" for name, value in properties.items()
    )
    return f"::{level} {listed}::{escaped(printable(message), '%')}"


def _at(level: str, message: str, file: CheckedFile, line: ScoredLine, problem: Finding) -> str:
    position, path = file.position(line), from_root(file.place).as_posix()
    if CELL in position:  # The file's own lines are JSON.
        return _command(
            level,
            f"{path}, cell {position[CELL]}, line {position['line']}: {message}",
            title="Caveat",
            file=path,
        )
    start, end = problem.start, problem.end
    # GitHub shows ten annotations of a level. The others are only in the log, which shows the message alone.
    return _command(
        level,
        f"{path}:{position['line']}: {message}",
        title="Caveat",
        file=path,
        line=position["line"],
        col=start + 1,
        endColumn=end,
    )


def annotations(checked: Report, top: int) -> Iterator[str]:
    for file, line in checked.flagged:
        for problem in line.problems:
            yield _at(
                "error" if line.findings else "warning", with_advice(line, problem), file, line, problem
            )
    for file, line in checked.suspects:
        yield _at(
            "notice", f"Worth a look. {with_advice(line, line.problems[0])}", file, line, line.problems[0]
        )
    for file, line in (pair for pair in checked.worth_reading(top) if not pair[1].record.suspect):
        yield _at(
            "notice", f"Not flagged, but worth reading ({percentage(line)}).", file, line, line.problems[0]
        )
    for gap in checked.unchecked:
        place = {"file": from_root(Path(gap.path)).as_posix()} | ({"line": str(gap.line)} if gap.line else {})
        yield _command("notice", f"{place['file']}: {gap.sentence}", title="Caveat", **place)
    yield checked.summary
