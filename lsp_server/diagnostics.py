"""A tracked line's diagnostics, which say what is wrong, and its hover."""

import re
from dataclasses import replace

from lsprotocol import types

from caveat.core.records import ScoredLine
from caveat.core.wording import in_backticks, in_hover, statement
from caveat.lsp_server.text import Text
from caveat.lsp_server.tracked_lines import TrackedLine


def as_it_stands(tracked: TrackedLine, sensitivity: str) -> ScoredLine:
    """The line may have moved or been accepted in part, and the sensitivity may have changed."""
    record = replace(tracked.scored.record, line=tracked.row + 1, text=tracked.text)
    silenced = tracked.scored.silenced or tracked.dismissed
    return replace(tracked.scored, record=record, end=tracked.end, silenced=silenced).with_threshold(
        sensitivity
    )


def diagnostics_of(line: ScoredLine, text: Text) -> list[types.Diagnostic]:
    """A warning on each name that evidence blames; without any, information on the word to look at."""
    severity = types.DiagnosticSeverity.Warning if line.findings else types.DiagnosticSeverity.Information
    return [
        types.Diagnostic(
            range=text.range(line.record.line - 1, problem.start, problem.end),
            message=statement(line, problem),
            severity=severity,
            source="caveat",
            code=problem.kind,
            data=line.record.to_json(),
        )
        for problem in line.problems
        if line.record.flagged
    ]


def _code_span(code: str) -> str:
    """It ends at the first run of backticks as long as its opening."""
    fence = "`" * (1 + max(map(len, re.findall("`+", code)), default=0))
    return f"{fence} {in_backticks(code)[1:-1]} {fence}" if "`" in code else in_backticks(code)


def hover(line: ScoredLine, text: Text, markdown: bool) -> types.Hover:
    said = in_hover(line, _code_span if markdown else in_backticks)
    kind = types.MarkupKind.Markdown if markdown else types.MarkupKind.PlainText
    place = text.range(line.record.line - 1, line.start, line.end)
    return types.Hover(types.MarkupContent(kind, said), place)
