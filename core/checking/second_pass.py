"""Have the large model judge the functions of a report, the most doubtful first, for as long as it may."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from caveat.core.checking.report import CheckedFile, Report
from caveat.core.errors import Cancelled
from caveat.core.progress import Progress
from caveat.core.records import FUNCTION, LATE, ScoredLine, Unchecked
from caveat.core.requests import Check
from caveat.core.syntax.functions import functions_in

if TYPE_CHECKING:
    from caveat.core.engine import Engine

_NO_TIME = "the large model ran into its time limit"


def _by_function(file: CheckedFile, check: Check) -> Iterator[list[ScoredLine]]:
    by_row = {line.record.line - 1: line for line in file.lines}
    for function in functions_in(check.text.removeprefix("\ufeff"), check.language) if by_row else ():
        if function.body and (lines := [by_row[row] for row in function.rows if row in by_row]):
            yield lines


def _urgency(lines: Sequence[ScoredLine]) -> tuple[bool, float]:
    """A function with a finding is known to be wrong, and can wait."""
    return not any(line.findings for line in lines), max(line.defect_risk for line in lines)


def _with_lines(file: CheckedFile, judged: Sequence[ScoredLine]) -> CheckedFile:
    new = {line.record.line: line for line in judged}
    return replace(
        file,
        lines=[
            new[old.record.line].with_findings((*old.findings, *old.complaints))
            if old.record.line in new
            else old
            for old in file.lines
        ],
    )


def judge_functions(
    engine: "Engine",
    report: Report,
    checks: Sequence[Check],
    time_limit: Callable[[], float],
    progress: Progress,
    cancelled: Callable[[], bool],
) -> Iterator[Report]:
    """Yields the report at first and after each function. `checks` has the one for each of its files.

    `time_limit` gives the seconds, once the model is loaded.
    """
    files = list(report.files)
    waiting = [
        (index, lines)
        for index, (file, check) in enumerate(zip(files, checks, strict=True))
        for lines in _by_function(file, check)
    ]
    waiting.sort(key=lambda function: _urgency(function[1]), reverse=True)

    def so_far(done: int) -> Report:
        unread = sorted((index, files[index].position(lines[0])["line"]) for index, lines in waiting[done:])
        gaps = (Unchecked(files[index].path, FUNCTION, _NO_TIME, LATE, line) for index, line in unread)
        return Report(report.served_by, list(files), [*report.unchecked, *gaps])

    yield so_far(0)  # The model may fail to load in time.
    if not waiting:
        return
    report = replace(report, served_by=engine.resolve(checks[waiting[0][0]], progress).names)
    end = time.monotonic() + (seconds := time_limit())
    yield so_far(0)
    for done, (index, lines) in enumerate(waiting):
        if (left := end - time.monotonic()) <= 0:
            return
        progress("Judging functions", max(done / len(waiting), 1 - left / seconds), 1)
        check = replace(checks[index], rows=[line.record.line - 1 for line in lines], origin=None)
        try:
            parts = list(
                engine.check(check, lambda gap: None, lambda: cancelled() or time.monotonic() >= end)
            )
        except Cancelled:
            if cancelled():
                raise
            return
        files[index] = _with_lines(files[index], [line for part in parts for line in part])
        yield so_far(done + 1)
