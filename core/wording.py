"""Put a scored line into plain words, the same for the terminal, reports and editors.

Code stands between backticks. `quoted` marks it otherwise where a reader would act on those.
"""

import re
from collections.abc import Callable

from caveat.core.records import UNDEFINED_NAME, Finding, ScoredLine
from caveat.core.spelling import meant_name, nearest_names
from caveat.core.text import printable

_LONGEST_QUOTE = 40
_NO_SIGN = 0.2
_NAMES = 3


def in_backticks(code: str) -> str:
    return f"`{printable(code if len(code) <= _LONGEST_QUOTE else code[: _LONGEST_QUOTE - 1] + '…')}`"


def percentage(line: ScoredLine) -> str:
    """Only evidence is certain."""
    return f"{min(max(line.score, 0.01), 0.99):.0%}"


def _of_finding(finding: Finding, text: str) -> str:
    message = re.sub(r"(?<!\w)'([^'`]+)'", r"`\1`", printable(finding.message))
    meant = meant_name(text[finding.start : finding.end], finding.names)
    return f"{message}." + (f" Did you mean {in_backticks(meant)}?" if meant else "")


def statements(line: ScoredLine) -> list[str]:
    """What is wrong: one for each of the places that `line.spans` gives."""
    text, (start, end) = line.record.text, line.spans[0]
    claim = "not what you want" if line.flagged_by_risk and not line.reviewed else "a bug"
    likely = "Probably" if line.score >= 0.5 else "Possibly"
    return [_of_finding(finding, text) for finding in line.findings] or [
        f"{likely} {claim} ({percentage(line)}): check {in_backticks(text[start:end])}."
    ]


def _real_names(finding: Finding, text: str, quoted: Callable[[str], str]) -> str:
    """Besides the one that the statement offers."""
    invented = text[finding.start : finding.end]
    meant = meant_name(invented, finding.names)
    names = [quoted(name) for name in nearest_names(invented, finding.names) if name != meant][:_NAMES]
    return f"Names that exist here: {', '.join(names)}." if names else ""


def explanation(line: ScoredLine, quoted: Callable[[str], str] = in_backticks) -> str:
    """What the model believed of a flagged line, and so what to do; or, beside evidence, more real names."""
    others = " or ".join(map(quoted, line.focus.alternatives))
    for finding in line.findings[:1]:
        return (
            _real_names(finding, line.record.text, quoted)
            or "This follows from the code, not from the model."
        )
    if line.record.belief == "confident":
        if line.reviewed:
            return "The model would write the same line, so it has no better one to offer."
        return "The model is sure of this line, so asking again will not change it."
    if line.reviewed:
        return f"The model expected {others} here." if others else "The model did not expect this here."
    return "The model was guessing here" + (f", and also considered {others}." if others else ".")


def reassurance(line: ScoredLine) -> str:
    """For a line that is not flagged."""
    if line.silenced:
        return "A comment tells Caveat to ignore this line."
    said = "No sign of a problem" if line.score < _NO_SIGN else "Not doubtful enough to mark"
    return f"{said} ({percentage(line)})."


def advice(line: ScoredLine) -> list[str]:
    """For each of the statements, what might stand there instead; or nothing."""
    real = [
        "" if finding.kind == UNDEFINED_NAME else _real_names(finding, line.record.text, in_backticks)
        for finding in line.findings
    ]
    return real or [explanation(line)]


def account(line: ScoredLine) -> list[str]:
    """For a report: all that needs saying of a flagged line, for each place."""
    return statements(line) if line.findings else [f"{statements(line)[0]} {explanation(line)}"]
