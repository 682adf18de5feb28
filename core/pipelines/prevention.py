"""Complete with evidence: where the model names what does not exist, have it choose among the real names."""

import re
from collections.abc import Callable, Container
from dataclasses import replace

from caveat.core.evidence.checker_pool import CheckerPool
from caveat.core.evidence.verified_names import DOTTED
from caveat.core.llm.constraints import Spot, allow_names
from caveat.core.pipelines.completion import Completer
from caveat.core.records import (
    BAD_ARGUMENTS,
    NOTHING,
    UNKNOWN_ATTRIBUTE,
    UNKNOWN_MODULE,
    Completion,
    Finding,
    ScoredLine,
)
from caveat.core.requests import EVIDENCE_SECONDS, EvidenceRequest, Origin, Request

_ROUNDS = 3  # names, one after another: what follows a new one is written anew
_CHOICE = re.compile(r"(?:\.|::|->)[^\W\d]|\w=(?!=)")


def _spot(line: ScoredLine, finding: Finding) -> Spot:
    typed = line.record.text[finding.start : line.start]
    return Spot(line.written_at + max(finding.start - line.start, 0), typed, finding.names)


def _is_invented(finding: Finding) -> bool:
    """A member, a module or a keyword. A bare name that is not defined more likely lacks its import."""
    return finding.kind in (UNKNOWN_ATTRIBUTE, UNKNOWN_MODULE) or (
        finding.kind == BAD_ARGUMENTS and bool(finding.names)
    )


def may_invent(completion: Completion, verified: Container[str] = ()) -> bool:
    """Whether the model's own part names a module, a keyword, or a member other than these dotted names."""

    def blanked(name: re.Match[str]) -> str:
        return name[0].replace(".", "_") if name[0] in verified else name[0]

    for line in completion.lines:
        text = DOTTED.sub(blanked, line.record.text)
        typed = re.findall(r"(?:\.|::|->)?\w*$", text[: line.start])[0]
        if re.search(r"\b(?:import|from)\b", text) or _CHOICE.search(typed + text[line.start : line.end]):
            return True
    return False


def redecode_unknown_names(
    completer: Completer,
    request: Request,
    completion: Completion,
    checker_pool: CheckerPool,
    seconds: float = EVIDENCE_SECONDS,
    cancelled: Callable[[], bool] = lambda: False,
    rounds: int = _ROUNDS,
) -> Completion:
    """The completion with its evidence, and decoded again from each invented name on.

    The checker is asked about the name that the model wrote, and not for a list beforehand: such a list is
    incomplete wherever code is dynamic, and would forbid names that exist.
    """
    origin = request.origin or Origin()

    def examine(written: Completion) -> Completion:
        text = request.text[: request.offset] + written.text + request.text[request.offset :]
        rows = tuple(line.record.line - 1 for line in written.lines)
        question = EvidenceRequest(text, request.language.name, origin, rows, seconds)
        # An editor asks again once the lines are accepted, and says then what could not be checked.
        findings = (
            checker_pool.examine(question, cancelled).findings
            if request.interactive
            else checker_pool.findings(question, cancelled)
        )
        return replace(written, lines=tuple(line.with_findings(findings) for line in written.lines))

    def invented(written: Completion) -> list[Spot]:
        return [
            _spot(line, found) for line in written.lines for found in line.findings if _is_invented(found)
        ]

    spots, completion = list[Spot](), examine(completion)
    for _ in range(rounds):
        if not (spot := next(filter(None, invented(completion)), None)):
            break
        spots.append(spot)
        again = completer.complete(request, cancelled, allow_names(spots))
        if not again.text or again.text == completion.text:
            break
        completion = examine(again)
    if not request.automatic:
        return completion
    # Nobody asked for it, so none is better than an invention. Other evidence waits until it is finished.
    lines = tuple(line.with_findings(()) for line in completion.lines)
    return NOTHING if invented(completion) else replace(completion, lines=lines)
