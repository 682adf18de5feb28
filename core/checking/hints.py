"""Have the model say which real name each invented one stands for, where nothing else tells."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from caveat.core.checking.report import CheckedFile, Report
from caveat.core.records import Finding, ScoredLine
from caveat.core.requests import FixRequest, ModelOptions
from caveat.core.spelling import misspelt, related_names
from caveat.core.syntax.languages import of_file

if TYPE_CHECKING:
    from caveat.core.engine import Engine

_MOST_ASKED = 8  # findings in a report, since each takes the model a second


def with_hints(
    engine: "Engine", report: Report, models: ModelOptions, cancelled: Callable[[], bool]
) -> Report:
    left = _MOST_ASKED

    def hinted(file: CheckedFile, line: ScoredLine, finding: Finding) -> Finding:
        nonlocal left
        invented = line.record.text[finding.start : finding.end]
        if (
            not left
            or finding.meant
            or misspelt(invented, finding.names)
            or not related_names(invented, finding.names)
        ):
            return finding
        left -= 1
        language = of_file(file.place, file.text)
        request = FixRequest(
            file.text, language, finding.row, line.start, line.end, (finding,), models=models
        )
        return replace(finding, meant=engine.meant_name(request, cancelled))

    def hinted_file(file: CheckedFile) -> CheckedFile:
        lines = (
            replace(line, findings=tuple(hinted(file, line, one) for one in line.findings))
            if line.record.flagged
            else line
            for line in file.lines
        )
        return replace(file, lines=list(lines))

    return replace(report, files=list(map(hinted_file, report.files)))
