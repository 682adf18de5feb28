"""Find quick fixes: a doubtful line in, real names and safer lines out."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from caveat.core.alignment import shared_ends
from caveat.core.evidence.checker_pool import CheckerPool
from caveat.core.llm.constraints import Constraint, Spot, allow_names, force_tokens, forced, unconstrained
from caveat.core.llm.decode_state import Step
from caveat.core.pipelines.completion import Completer
from caveat.core.records import UNDEFINED_NAME, Finding, Fix, TextEdit
from caveat.core.requests import EVIDENCE_SECONDS, EvidenceRequest, FixRequest, Request
from caveat.core.spelling import nearest_names, related_names, shares_a_word
from caveat.core.syntax.validity import breaking_line
from caveat.core.text import line_end, offset_of, squeezed

_NEAREST, _NAMES_OFFERED, _IMPORTS_OFFERED = 5, 3, 2
_BRANCHES, _LINES_OFFERED = 5, 3
# A token before a branch counts with no less: another author's are often unlikely, and right.
_LEAST_LOGPROB = -0.7
_CLEAR_SHARE = 0.8  # of the probability that the model gives the real names
_FOLLOWING = 24  # characters after a name, which must fit it too


def _key(text: str) -> str:
    return squeezed(text.replace("'", '"'))


def _request(doubted: FixRequest, start: int, end: int) -> Request:
    """To write these columns of the line again. As while typing, the cache holds its prompt."""
    begin = offset_of(doubted.text, doubted.row + 1, 1)
    text = doubted.text[: begin + start] + doubted.text[begin + end :]
    return Request(
        text, begin + start, doubted.language, 1, interactive=True, scope=doubted.scope, automatic=True
    )


@dataclass(frozen=True)
class Fixer:
    completer: Completer
    cancelled: Callable[[], bool] = lambda: False
    checker_pool: CheckerPool | None = None

    def fixes(self, doubted: FixRequest, with_names: bool = True, with_lines: bool = True) -> list[Fix]:
        """The best first. Each gives a different line, with no evidence against what it changes."""
        begin = offset_of(doubted.text, doubted.row + 1, 1)
        line = doubted.text[begin : line_end(doubted.text, begin)]
        finding = next(iter(doubted.findings), None) if with_names else None
        names = self._names(doubted, finding) if finding else []
        lines = (
            self._lines(_request(doubted, doubted.start, doubted.end), doubted, line) if with_lines else []
        )
        distinct: dict[str, Fix] = {}
        for fix in (*names, *lines):
            distinct.setdefault(_key(fix.edit.applied_to(doubted.text).split("\n")[doubted.row]), fix)
        sound = [fix for fix in distinct.values() if self._passes(doubted, fix)]
        count = sum(fix.risk is None for fix in sound) + _LINES_OFFERED
        return [*(self._imports(doubted, line) if with_names else ()), *sound[:count]]

    def _imports(self, doubted: FixRequest, line: str) -> Iterator[Fix]:
        """Those that settle a name which is not defined, and bring no evidence of their own."""
        finding = next(iter(doubted.findings), None)
        if not (finding and finding.kind == UNDEFINED_NAME and self.checker_pool and doubted.origin):
            return
        old, left = doubted.text.split("\n"), _IMPORTS_OFFERED
        question = EvidenceRequest(
            doubted.text, doubted.language.name, doubted.origin, (doubted.row,), EVIDENCE_SECONDS
        )
        for text in self.checker_pool.with_imports(question, finding, self.cancelled)[:_NEAREST]:
            new = text.split("\n")
            start, end = shared_ends(old, new)
            rows = (*range(start, len(new) - end), doubted.row + len(new) - len(old))
            after = self.checker_pool.findings(replace(question, text=text, rows=rows), self.cancelled)
            if left and {found.message for found in after} < {found.message for found in doubted.findings}:
                left -= 1
                added = "".join(f"{row}\n" for row in new[start : len(new) - end])
                yield Fix(
                    TextEdit((start, 0), (len(old) - end, 0), added),
                    imported=line[finding.start : finding.end],
                )

    def _passes(self, doubted: FixRequest, fix: Fix) -> bool:
        if not (self.checker_pool and doubted.origin):
            return True
        text = fix.edit.applied_to(doubted.text)
        question = EvidenceRequest(
            text, doubted.language.name, doubted.origin, (doubted.row,), EVIDENCE_SECONDS
        )
        # Another name on the line may be wrong too, and has its own fixes.
        others = {finding.message for finding in doubted.findings[1:] if fix.risk is None}
        return all(
            finding.message in others for finding in self.checker_pool.findings(question, self.cancelled)
        )

    def _name_request(self, doubted: FixRequest, finding: Finding) -> tuple[Request, str]:
        """For the rest of the line from the name on, with that line."""
        begin = offset_of(doubted.text, doubted.row + 1, 1)
        line = doubted.text[begin : line_end(doubted.text, begin)]
        return _request(doubted, finding.start, len(line)), line

    def _logprobs(self, request: Request, finding: Finding, line: str) -> dict[str, float]:
        """Of the nearest real names and the model's own pick, each with what follows it on the line."""
        real = nearest_names(line[finding.start : finding.end], finding.names)
        if not real:
            return {}
        own = self.completer.complete(request, self.cancelled, allow_names([Spot(0, "", real)])).text
        following, window = (line[finding.end :] + "\n")[:_FOLLOWING], self.completer.window(request)
        return {
            name: sum(
                step.logprob
                for step in forced(self.completer.model, window, name + following, self.cancelled).steps
            )
            for name in dict.fromkeys([*real[:_NEAREST], *{*re.findall(r"^\w+", own)} & {*real}])
        }

    def meant_name(self, doubted: FixRequest) -> str:
        """The real name that the model clearly prefers, if that is related to the invented one; or none."""
        finding = doubted.findings[0]
        request, line = self._name_request(doubted, finding)
        logprobs = self._logprobs(request, finding, line)
        best = max(logprobs, key=logprobs.__getitem__, default="")
        is_clear = (
            best and sum(math.exp(one - logprobs[best]) for one in logprobs.values()) < 1 / _CLEAR_SHARE
        )
        return best if is_clear and related_names(line[finding.start : finding.end], [best]) else ""

    def _names(self, doubted: FixRequest, finding: Finding) -> list[Fix]:
        """The name that was meant leads, and then those that share a word with it or finish it."""
        request, line = self._name_request(doubted, finding)
        invented, logprobs = line[finding.start : finding.end], self._logprobs(request, finding, line)

        def rank(name: str) -> tuple[bool, float]:
            return shares_a_word(invented, name) or name.startswith(invented), logprobs[name]

        ranked = dict.fromkeys(filter(None, [finding.meant, *sorted(logprobs, key=rank, reverse=True)]))
        place = (doubted.row, finding.start), (doubted.row, finding.end)
        return [Fix(TextEdit(*place, name)) for name in list(ranked)[:_NAMES_OFFERED]]

    def _branches(self, steps: Sequence[Step]) -> Iterator[Constraint]:
        """The model's own line, and the line as it is up to each of the likeliest places to leave it."""
        ids, branches, so_far = [step.id for step in steps], [], 0.0
        for place, step in enumerate(steps):
            rivals = zip(step.candidates, step.candidate_logprobs, strict=True)
            branches += [(so_far + logprob, [*ids[:place], id]) for id, logprob in rivals if id != step.id]
            so_far += max(step.logprob, _LEAST_LOGPROB)
        if any(step.id != step.candidates[0] for step in steps):
            yield unconstrained
        yield from (force_tokens(path) for _, path in sorted(branches, reverse=True)[:_BRANCHES])

    def _lines(self, request: Request, doubted: FixRequest, line: str) -> list[Fix]:
        """The safest first. None would be flagged, break the syntax, or repeat an invented name."""
        invented = {line[finding.start : finding.end] for finding in doubted.findings if finding.names}
        window, code, found = (
            self.completer.window(request),
            line[doubted.start : doubted.end],
            dict[str, Fix](),
        )
        steps = forced(self.completer.model, window, code + (window.right[:1] or "\n"), self.cancelled).steps
        # The line is scored again as the others are: alone, and as the model's own.
        same = self.completer.complete(
            request, self.cancelled, force_tokens([step.id for step in steps])
        ).lines
        doubt = same[0].score if same and not doubted.findings else 1.0
        for constraint in self._branches(steps):
            other = self.completer.complete(request, self.cancelled, constraint)
            if not other.lines or "\n" in other.text or invented & {*re.findall(r"\w+", other.text)}:
                continue
            safer = other.lines[0].score < doubt and not other.lines[0].record.flagged
            if safer and breaking_line(window.before, other.text, request.language) is None:
                edit = TextEdit((doubted.row, doubted.start), (doubted.row, doubted.end), other.text)
                found.setdefault(_key(other.text), Fix(edit, other.lines[0].score))
        found.pop(_key(code), None)
        return sorted(found.values(), key=lambda fix: fix.risk or 0.0)
