"""Put a marked line into words: its diagnostics, and its hover."""

import re
from dataclasses import replace

from lsprotocol import types

from caveat.core.belief.verdict import advice
from caveat.core.records import Choice, LineRecord
from caveat.core.text import printable
from caveat.lsp_server.text import Text
from caveat.lsp_server.tracked_lines import TrackedLine


def record_of(tracked: TrackedLine, sensitivity: str) -> LineRecord:
    """The record as it stands now: the line may have moved, and the sensitivity changed."""
    return replace(tracked.scored.judged(sensitivity).record, line=tracked.row + 1, text=tracked.text)


def _next_step(tracked: TrackedLine, record: LineRecord) -> str:
    if tracked.scored.inherited and not record.evidence:
        return "it builds on a doubtful line above, so check that first"
    if record.belief == "confident":
        return (
            "the model "
            + ("would write it too" if tracked.scored.reviewed else "was sure")
            + ", so check the facts"
        )
    return (
        "the model "
        + ("is unsure of it" if tracked.scored.reviewed else "was guessing")
        + ", so try a quick fix"
    )


def diagnostics_of(tracked: TrackedLine, record: LineRecord, text: Text) -> list[types.Diagnostic]:
    """A warning on each name that evidence blames; without any, information on the line's code."""
    step, findings = _next_step(tracked, record), tracked.scored.findings
    messages = [f"{printable(finding.message)}; {step}" for finding in findings] or [
        f"{record.risk:.0%} risk: {step}"
    ]
    places = replace(tracked.scored, end=tracked.end).blamed
    return [
        types.Diagnostic(
            range=text.range(tracked.row, start, end),
            message=message,
            severity=types.DiagnosticSeverity.Warning if findings else types.DiagnosticSeverity.Information,
            source="caveat",
            code=record.verdict,
            data=record.to_json(),
        )
        for (start, end), message in zip(places, messages, strict=True)
    ]


def _choice(choice: Choice, markdown: bool) -> str:
    label = choice.label
    if markdown and "`" in choice.text:
        # A code span ends at the first run of backticks as long as its opening.
        fence = "`" * (1 + max(map(len, re.findall("`+", choice.text))))
        label = f"{fence} {label[1:-1]} {fence}"
    return f"{label} ({choice.probability:.0%})"


def _as_text(message: str, markdown: bool) -> str:
    return re.sub(r"[\\`*_\[\]<>&|~#$:@]", r"\\\g<0>", printable(message)) if markdown else printable(message)


def hover(tracked: TrackedLine, record: LineRecord, text: Text, markdown: bool) -> types.Hover:
    scored, bold = tracked.scored, "**" * markdown
    meaning = "this line is wrong" if scored.reviewed else "this is not the line you want"
    weakest = f"Most likely to go wrong at {_choice(scored.weakest, markdown)}."
    if scored.alternatives:
        others = ", ".join(_choice(choice, markdown) for choice in scored.alternatives)
        weakest += f" The model also weighed {others}."
    verdict = [advice(record.verdict, scored.reviewed), weakest]
    if scored.inherited and record.flagged and not record.evidence:
        verdict = ["The model was sure of it, but it builds on a doubtful line above: check that first."]
    paragraphs = [
        f"{bold}Caveat: {record.risk:.0%} risk{bold} that {meaning}.",
        *(f"{bold}Evidence:{bold} {_as_text(finding.message, markdown)}." for finding in record.evidence),
        *verdict,
    ]
    kind = types.MarkupKind.Markdown if markdown else types.MarkupKind.PlainText
    return types.Hover(
        types.MarkupContent(kind, "\n\n".join(paragraphs)), text.range(tracked.row, scored.start, tracked.end)
    )
