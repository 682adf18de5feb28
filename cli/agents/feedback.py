"""Put findings and suspects briefly enough for a model to act on, and never the same one twice."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from caveat.cli.agents.memory import Memory
from caveat.core.checking.report import CheckedFile, Report
from caveat.core.records import Finding, ScoredLine
from caveat.core.text import printable
from caveat.core.wording import with_advice

_MOST_FINDINGS = 12
_LONGEST_LINE = 140
_HEADING = "Caveat doubts these lines. Correct them, or leave any that you have made sure is right:"
_ADVICE = "Worth a look, though such doubts are often wrong. Change the code only if you see a mistake:"
_LIKELY_ENOUGH = 0.5


def _identity(line: ScoredLine, problem: Finding) -> object:
    return line.record.text.strip(), problem.message


def standing_in(checked: Report) -> Iterator[tuple[object, Path]]:
    """The findings that hold, as the memory knows them."""
    return ((_identity(line, one), file.place) for file, line in checked.flagged for one in line.problems)


def _told(heading: str, problems: Iterable[tuple[CheckedFile, ScoredLine, Finding]], more: str) -> str:
    told = [
        f"{printable(file.location(line))}: {with_advice(line, problem)}\n"
        f"    {printable(line.record.text.strip())[:_LONGEST_LINE]}"
        for file, line, problem in problems
    ]
    return "\n".join(filter(None, [heading, *told, more])) if told else ""


def findings_in(checked: Report, memory: Memory | None = None) -> str:
    """Evidence comes first. What does not fit is counted, and told the next time."""
    flagged = sorted(checked.flagged, key=lambda pair: -pair[1].score)
    waiting = ((file, line, problem) for file, line in flagged for problem in line.problems)
    news = (one for one in waiting if not memory or memory.is_new(_identity(*one[1:]), one[0].place))
    told, left = list(islice(news, _MOST_FINDINGS)), sum(1 for _ in waiting)
    return _told(_HEADING, told, f"{left:,} more {'are' if left > 1 else 'is'} left out." if left else "")


def advice_in(checked: Report, memory: Memory | None = None) -> str:
    """The suspects. An agent acts on what it is told, so of the small model's it hears only the likelier."""
    likely = (
        (file, line, line.problems[0])
        for file, line in checked.suspects
        if line.extent or line.complaints or line.score >= _LIKELY_ENOUGH
    )
    news = (
        one
        for one in likely
        if not memory or memory.is_new((str(one[0].place.resolve()), _identity(*one[1:])))
    )
    return _told(_ADVICE, news, "")
