"""Put a scored line into plain words, the same for the terminal, reports and editors.

Code stands between backticks. `quoted` marks it otherwise where a reader would act on those.
"""

import re
from collections.abc import Callable

from caveat.core.records import MISSED_EDIT, RISKY_LINE, Finding, ScoredLine
from caveat.core.spelling import misspelt
from caveat.core.text import printable

_LONGEST_QUOTE = 40
_NO_SIGN = 0.2


def in_backticks(code: str) -> str:
    return f"`{printable(code if len(code) <= _LONGEST_QUOTE else code[: _LONGEST_QUOTE - 1] + '…')}`"


def percentage(line: ScoredLine) -> str:
    """Only evidence is certain."""
    return f"{min(max(line.score, 0.01), 0.99):.0%}"


def _of_finding(finding: Finding, text: str) -> str:
    message = printable(finding.with_cause)
    message = message if "`" in message else re.sub(r"(?<!\w)'([^']+)'", r"`\1`", message)
    meant = finding.meant or misspelt(text[finding.start : finding.end], finding.names)
    return f"{message}." + (f" Did you mean {in_backticks(meant)}?" if meant else "")


def _judged_code(line: ScoredLine) -> str:
    return "this function" if line.extent and line.extent.is_function else "this code"


def statement(line: ScoredLine, problem: Finding) -> str:
    """What is wrong, for one of `line.problems`."""
    text = line.record.text
    if problem.kind != RISKY_LINE:
        return _of_finding(problem, text)
    how, is_whole = (
        "probably" if line.score >= 0.5 else "possibly",
        (problem.start, problem.end) == (line.start, line.end),
    )
    word = in_backticks(text[problem.start : problem.end])
    if line.extent:
        said = f"{_judged_code(line).capitalize()} is {how} wrong ({percentage(line)})."
        return f"{said} Check {'this line' if is_whole else word} first."
    said = f"{how.capitalize()} a bug ({percentage(line)})"
    return f"{said} in this line." if is_whole else f"{said}: check {word}."


def explanation(line: ScoredLine, quoted: Callable[[str], str] = in_backticks) -> str:
    """What the model believed of a flagged line, and so what to do."""
    others = " or ".join(map(quoted, line.focus.alternatives))
    if line.findings:
        return "This follows from the code, not from the model."
    if line.extent and not line.reviewed:
        if line.record.belief == "confident":
            return "The model is sure of this block, so asking again will not change it."
        return "The model was guessing, so another attempt may do better."
    if line.extent:  # The doubt need not come from this line's own words.
        return f"The model expected {others} here." if others else ""
    if line.record.belief == "confident":
        if line.reviewed:
            return "The model would write the same line, so it has no better one to offer."
        return "The model is sure of this line, so asking again will not change it."
    if line.reviewed:
        return f"The model expected {others} here." if others else "The model did not expect this here."
    return "The model was guessing here" + (f", and also considered {others}." if others else ".")


def in_hover(line: ScoredLine, quoted: Callable[[str], str]) -> str:
    """It must make sense anywhere on the line, where no diagnostic stands beside it."""
    chance = f"Chance of a bug: {percentage(line)}."
    if line.silenced:
        return "You have told Caveat to ignore this line."
    if line.findings:
        return f"A checker finds this line wrong. {explanation(line, quoted)}"
    if line.complaints and not line.record.flagged:
        if line.complaints[0].kind == MISSED_EDIT:
            return "Worth a look: the change edits every other line like this one."
        return "Worth a look: a checker newly complains of this line, though often such a line works."
    if line.lacks_verdict and not line.extent:
        return "The large model judges a block once you have accepted all of it."
    if line.lacks_verdict:
        return f"{_judged_code(line).capitalize()} has changed since it was judged."
    if line.extent and not line.outranked:
        chance = f"Chance of a bug in {_judged_code(line)}: {percentage(line)}. This is its riskiest line."
    if line.record.flagged:
        return f"{chance} {explanation(line, quoted)}".rstrip()
    if line.record.suspect:
        return f"{chance} Worth a look, but not doubtful enough to mark."
    if line.outranked and line.thresholds.flags(line.score, line.sensitivity):
        which = "line of a function is" if line.extent else "lines of a suggestion are"
        return f"{chance} Only the riskiest {which} marked."
    return f"{chance} {'No sign of a problem' if line.score < _NO_SIGN else 'Not doubtful enough to mark'}."


def advice(line: ScoredLine, problem: Finding) -> str:
    """What might stand there instead; or nothing."""
    return explanation(line) if problem.kind == RISKY_LINE else ""


def with_advice(line: ScoredLine, problem: Finding) -> str:
    """For a report: all that needs saying of a problem."""
    return f"{statement(line, problem)} {advice(line, problem)}".rstrip()
