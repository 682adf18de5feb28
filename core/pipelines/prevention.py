"""Complete with evidence: where the model names a member that does not exist, have it choose a real one."""

import re
from collections.abc import Callable
from dataclasses import replace

from caveat.core.evidence.examiner import SECONDS, Examiner
from caveat.core.llm.constraints import Spot, through
from caveat.core.pipelines.completion import Completer
from caveat.core.records import UNKNOWN_ATTRIBUTE, Completion, Finding, ScoredLine
from caveat.core.requests import EvidenceRequest, Origin, Request

_ROUNDS = 3  # names, one after another: what follows a new one is written anew


def _spot(line: ScoredLine, finding: Finding) -> Spot:
    typed = line.record.text[finding.start : line.start]
    return Spot(line.written_at + max(finding.start - line.start, 0), typed, finding.names)


def may_invent(request: Request, completion: Completion) -> bool:
    """Whether it names a member at all."""
    member = re.search(r"\.\w|\bimport\b", "\n".join(line.record.text for line in completion.lines))
    return request.language.name == "python" and member is not None


def prevented(
    completer: Completer,
    request: Request,
    completion: Completion,
    examiner: Examiner,
    seconds: float = SECONDS,
    cancelled: Callable[[], bool] = lambda: False,
    rounds: int = _ROUNDS,
) -> Completion:
    """The completion with its evidence, and decoded again from each invented member on."""

    origin = request.origin or Origin()

    def examine(written: Completion) -> Completion:
        text = request.text[: request.offset] + written.text + request.text[request.offset :]
        rows = tuple(line.record.line - 1 for line in written.lines)
        findings = examiner.findings(
            EvidenceRequest(text, request.language.name, origin, rows, seconds), cancelled
        )
        return replace(written, lines=tuple(line.examined(findings) for line in written.lines))

    spots, completion = list[Spot](), examine(completion)
    for _ in range(rounds):
        invented = (
            _spot(line, finding)
            for line in completion.lines
            for finding in line.findings
            if finding.kind == UNKNOWN_ATTRIBUTE
        )
        if not (spot := next(filter(None, invented), None)):
            break
        spots.append(spot)
        again = completer.complete(request, cancelled, through(spots))
        if not again.text or again.text == completion.text:
            break
        completion = examine(again)
    return completion
