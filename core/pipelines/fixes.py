"""Find quick fixes: a doubtful line in, real names and likelier lines out."""

import difflib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from caveat.core.llm.constraints import Constraint, Spot, along, forced, free, through
from caveat.core.pipelines.completion import Completer
from caveat.core.records import Finding, Fix
from caveat.core.requests import FixRequest, Request
from caveat.core.syntax.validity import breaking_line
from caveat.core.text import line_end, offset_of, squeezed

_NEAREST, _NAMES_OFFERED = 5, 3
_BRANCHES, _LINES_OFFERED = 5, 3
# A token before a branch counts with no less: another author's are often unlikely, and right.
_LEAST_LOGPROB = -0.7
_FOLLOWING = 24  # characters after a name, which must fit it too


def _key(text: str) -> str:
    return squeezed(text.replace("'", '"'))


@dataclass(frozen=True)
class Fixer:
    completer: Completer
    cancelled: Callable[[], bool] = lambda: False

    def fixes(self, doubted: FixRequest) -> list[Fix]:
        """The best first. Each gives a different line."""
        begin = offset_of(doubted.text, doubted.row + 1, 1)
        line = doubted.text[begin : line_end(doubted.text, begin)]

        def request(start: int, end: int) -> Request:
            text = doubted.text[: begin + start] + doubted.text[begin + end :]
            # As while typing, the prompt is the one that the cache holds.
            return Request(
                text, begin + start, doubted.language, 1, hurried=True, scope=doubted.scope, typing=True
            )

        fixes = [
            fix
            for finding in doubted.findings[:2]
            for fix in self._names(request(finding.start, len(line)), finding, line)
        ]
        fixes += self._lines(request(doubted.start, doubted.end), doubted, line)
        distinct: dict[str, Fix] = {}
        for fix in fixes:
            distinct.setdefault(_key(fix.applied_to(line)), fix)
        return list(distinct.values())

    def _names(self, request: Request, finding: Finding, line: str) -> list[Fix]:
        """Those that are spelt most alike, and the one that the model would pick, by its probability."""
        invented = line[finding.start : finding.end]
        real = [name for name in finding.names if not name.startswith("__")]
        if not real:
            return []

        def likeness(name: str) -> float:
            return difflib.SequenceMatcher(None, invented.lower(), name.lower()).ratio()

        nearest = sorted(real, key=likeness, reverse=True)[:_NEAREST]
        own = self.completer.complete(request, self.cancelled, through([Spot(0, "", real)])).text
        names = dict.fromkeys([*nearest, *{*re.findall(r"^\w+", own)} & {*real}])
        following = (line[finding.end :] + "\n")[:_FOLLOWING]

        def logprob(name: str) -> float:
            written = forced(
                self.completer.model, self.completer.window(request), name + following, self.cancelled
            )
            return sum(step.logprob for step in written.steps)

        ranked = sorted(names, key=logprob, reverse=True)[:_NAMES_OFFERED]
        return [Fix(finding.start, finding.end, name) for name in ranked]

    def _branches(self, request: Request, code: str) -> Iterator[Constraint]:
        """The model's own line, and the line as it is up to each of the likeliest places to leave it."""
        window = self.completer.window(request)
        steps = forced(self.completer.model, window, code + (window.right[:1] or "\n"), self.cancelled).steps
        ids, branches, so_far = [step.id for step in steps], [], 0.0
        for place, step in enumerate(steps):
            rivals = zip(step.candidates, step.candidate_logprobs, strict=True)
            branches += [(so_far + logprob, [*ids[:place], id]) for id, logprob in rivals if id != step.id]
            so_far += max(step.logprob, _LEAST_LOGPROB)
        if any(step.id != step.candidates[0] for step in steps):
            yield free
        yield from (along(path) for _, path in sorted(branches, reverse=True)[:_BRANCHES])

    def _lines(self, request: Request, doubted: FixRequest, line: str) -> list[Fix]:
        """By the detector's risk. None breaks the syntax, or repeats a name that is known to be invented."""
        invented = {line[finding.start : finding.end] for finding in doubted.findings if finding.names}
        found: dict[str, Fix] = {}
        for constraint in self._branches(request, line[doubted.start : doubted.end]):
            other = self.completer.complete(request, self.cancelled, constraint)
            if not other.lines or "\n" in other.text or invented & {*re.findall(r"\w+", other.text)}:
                continue
            if breaking_line(self.completer.window(request).before, other.text, request.language) is None:
                fix = Fix(doubted.start, doubted.end, other.text, other.lines[0].record.risk)
                found.setdefault(_key(other.text), fix)
        found.pop(_key(line[doubted.start : doubted.end]), None)
        return sorted(found.values(), key=lambda fix: fix.risk or 0.0)[:_LINES_OFFERED]
