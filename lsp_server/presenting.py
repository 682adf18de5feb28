"""Put a marked line into words: its diagnostic, and its hover."""

import re
from dataclasses import replace

from lsprotocol import types

from caveat.core.belief.verdict import WORDS, verdict_of
from caveat.core.records import Choice, LineRecord
from caveat.lsp_server.marks import Mark
from caveat.lsp_server.text import Text


def record_of(mark: Mark, sensitivity: str) -> LineRecord:
    """The record as it stands now: the line may have moved, and the sensitivity changed."""
    record = mark.scored.record
    flagged = mark.scored.thresholds.flags(record.risk, sensitivity)
    return replace(
        record, line=mark.row + 1, text=mark.text, flagged=flagged, verdict=verdict_of(flagged, record.belief)
    )


def diagnostic(mark: Mark, record: LineRecord, text: Text) -> types.Diagnostic:
    how = "though the model was sure" if record.belief == "confident" else "the model was guessing"
    if mark.scored.inherited:
        how = "it builds on a doubtful line above"
    if mark.scored.reviewed:
        how = "check this line"
    return types.Diagnostic(
        range=text.range(mark.row, mark.scored.start, mark.end),
        message=f"{record.risk:.0%} risk: {how}",
        severity=types.DiagnosticSeverity.Information,
        source="caveat",
        code=record.verdict,
        data=record.to_json(),
    )


def _choice(choice: Choice, markdown: bool) -> str:
    label = choice.label
    if markdown and "`" in choice.text:
        # A code span ends at the first run of backticks as long as its opening.
        fence = "`" * (1 + max(map(len, re.findall("`+", choice.text))))
        label = f"{fence} {label[1:-1]} {fence}"
    return f"{label} ({choice.probability:.0%})"


def hover(mark: Mark, record: LineRecord, text: Text, markdown: bool) -> types.Hover:
    scored, bold = mark.scored, "**" * markdown
    opening = "The model least expected" if scored.reviewed else "Most likely to go wrong at"
    weakest = f"{opening} {_choice(scored.weakest, markdown)}."
    if scored.alternatives:
        weakest += (
            f" The model also weighed {', '.join(_choice(one, markdown) for one in scored.alternatives)}."
        )
    paragraphs = [
        f"{bold}Caveat: {record.risk:.0%} risk{bold} that this is not the line you want.",
        WORDS[record.verdict],
        weakest,
    ]
    if scored.inherited and record.flagged:
        paragraphs[1:] = [
            "The model was sure of it, but it builds on a doubtful line above: check that first."
        ]
    if scored.reviewed:
        paragraphs = [
            f"{bold}Caveat: {record.risk:.0%} risk{bold} that this line is wrong.",
            "It stands out to the detector: check it." if record.flagged else WORDS["ok"],
            weakest,
        ]
    kind = types.MarkupKind.Markdown if markdown else types.MarkupKind.PlainText
    return types.Hover(
        types.MarkupContent(kind, "\n\n".join(paragraphs)), text.range(mark.row, scored.start, mark.end)
    )
