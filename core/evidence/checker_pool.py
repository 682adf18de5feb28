"""Look for evidence without holding up the caller for longer than it allows, and say what was not checked."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from caveat.core.errors import Cancelled
from caveat.core.evidence.check_context import Checker, Skipped
from caveat.core.evidence.inspection import complaints, inspect, survey, with_imports, without_checker
from caveat.core.evidence.launches import launch_for, named_command, path_for
from caveat.core.evidence.project import nearest
from caveat.core.evidence.providers.base import CheckerFailed, Diagnostic
from caveat.core.evidence.sessions import Session, Sessions
from caveat.core.evidence.table import CHECKERS, checker_for
from caveat.core.evidence.verified_names import VerifiedNames
from caveat.core.progress import Warn, ignore_warning, never
from caveat.core.records import LATE, NAMES, NO_CHECKER, Finding, Unchecked
from caveat.core.requests import EvidenceRequest
from caveat.core.syntax.languages import named

if TYPE_CHECKING:  # They import numpy, which would slow down every hook.
    from caveat.core.evidence.excerpt import Excerpts
    from caveat.core.evidence.omissions import Omissions

_T = TypeVar("_T")

LONGEST_WHOLE = 200_000  # characters. A longer text is given to a checker as an excerpt.
_SECONDS_TO_CONFIRM = 1.0  # more, once the checker has complained in time
_SECONDS_BETWEEN_LOOKS = 0.01
_TOO_SLOW = "the checker did not answer in time"


@dataclass(frozen=True)
class CheckerReport:
    findings: tuple[Finding, ...] = ()
    unchecked: tuple[Unchecked, ...] = ()


def _report(question: EvidenceRequest, found: list[Finding | Skipped]) -> CheckerReport:
    findings = (finding for finding in found if isinstance(finding, Finding))
    return CheckerReport(
        tuple(sorted(findings, key=lambda finding: (finding.row, finding.start))),
        tuple(
            Unchecked(question.origin.path, gap.what, gap.reason, gap.cause)
            for gap in found
            if isinstance(gap, Skipped)
        ),
    )


def _raise_if(cancelled: Callable[[], bool]) -> bool:
    if cancelled():
        raise Cancelled
    return False


def _is_done(work: Future[_T], seconds: float, cancelled: Callable[[], bool]) -> bool:
    """Work that has not begun by then is dropped."""
    deadline = time.monotonic() + seconds
    while not (work.done() or cancelled() or time.monotonic() > deadline):
        wait([work], _SECONDS_BETWEEN_LOOKS)
    done = work.done()
    work.cancel()
    _raise_if(cancelled)
    return done


class CheckerPool:
    """Any thread may ask. The questions for one checker are answered in turn.

    For a completion in a long text, the checker is given an excerpt. A review gives it the whole text.
    """

    def __init__(self, warn: Warn = ignore_warning) -> None:
        """`warn` hears why evidence may be missing, where the caller takes the findings alone."""
        self._warn = warn
        self.sessions = {checker.name: Sessions(checker) for checker in CHECKERS}
        self._latest: dict[str, VerifiedNames] = {}  # of one file, by its path
        self._suspected: dict[str, EvidenceRequest] = {}  # the last to draw a complaint, in each language
        self._excerpts: Excerpts | None = None

    def ask(self, checker: Checker, question: EvidenceRequest, work: Callable[[Session], _T]) -> _T:
        """On the checker's own thread."""
        launch = launch_for(checker, question.language, question.origin)
        return self.sessions[checker.name].run(launch, path_for(question.origin, question.language), work)

    def _omissions(self, question: EvidenceRequest) -> "Omissions | None":
        """None where the whole text is examined."""
        language = named(question.language)
        if question.reviewed or len(question.text) <= LONGEST_WHOLE or language.grammar is None:
            return None
        from caveat.core.evidence.excerpt import Excerpts
        from caveat.core.evidence.omissions import Omissions

        self._excerpts = self._excerpts or Excerpts()
        return Omissions(self._excerpts.of(question.origin.path, question.text, language, question.rows))

    def _found(
        self, question: EvidenceRequest, find: Callable[[EvidenceRequest], Sequence[Finding | Skipped]]
    ) -> list[Finding | Skipped]:
        omissions = self._omissions(question)
        if omissions is None:
            return list(find(question))
        shortened = omissions.question(question)
        return list(dict.fromkeys(omissions.answer(find(shortened) if shortened.rows else ())))

    def failed(self, question: EvidenceRequest, reason: str, cause: str) -> CheckerReport:
        found = self._found(question, lambda asked: without_checker(checker_for(asked.language), asked))
        return _report(question, [*found, Skipped(NAMES, reason, cause)])

    def _answer(self, checker: Checker, question: EvidenceRequest) -> CheckerReport:
        def suspecting() -> None:
            self._suspected[question.language] = question

        def find(asked: EvidenceRequest) -> list[Finding | Skipped]:
            found, latest = self.ask(
                checker, asked, lambda session: inspect(checker, session, asked, suspecting)
            )
            self._latest = {question.origin.path: latest}
            return found

        try:
            return _report(question, self._found(question, find))
        except CheckerFailed as failure:
            return self.failed(question, str(failure), failure.cause)

    def verified_names(self, path: str) -> frozenset[str]:
        """The dotted names that passed in this file, if it was the last to be examined. Returns at once."""
        latest = self._latest.get(path) if path else None
        return latest.names if latest else frozenset()

    def submit(self, question: EvidenceRequest) -> Future[CheckerReport]:
        """Returns at once. `collect` waits for the result."""
        checker, done = checker_for(question.language), Future[CheckerReport]()
        if checker and question.rows:
            return self.sessions[checker.name].submit(lambda: self._answer(checker, question))
        wanted = question.rows and named(question.language).is_code
        done.set_result(
            self.failed(question, f"there is no checker for {question.language}", NO_CHECKER)
            if wanted
            else CheckerReport()
        )
        return done

    def collect(
        self, question: EvidenceRequest, work: Future[CheckerReport], cancelled: Callable[[], bool] = never
    ) -> CheckerReport:
        """A CaveatError says that the Python which the user named is unusable."""
        if _is_done(work, question.seconds, cancelled) or (
            self._suspected.get(question.language) is question
            and _is_done(work, _SECONDS_TO_CONFIRM, cancelled)
        ):
            return work.result()
        return self.failed(question, _TOO_SLOW, LATE)

    def examine(self, question: EvidenceRequest, cancelled: Callable[[], bool] = never) -> CheckerReport:
        return self.collect(question, self.submit(question), cancelled)

    def findings(self, question: EvidenceRequest, cancelled: Callable[[], bool] = never) -> list[Finding]:
        report = self.examine(question, cancelled)
        for unchecked in report.unchecked:
            self._warn(unchecked.sentence)
        return list(report.findings)

    def _awaited(
        self,
        checker: Checker,
        question: EvidenceRequest,
        work: Callable[[Session], _T],
        cancelled: Callable[[], bool],
    ) -> _T:
        result = self.sessions[checker.name].submit(lambda: self.ask(checker, question, work))
        if not _is_done(result, question.seconds, cancelled):
            raise CheckerFailed(_TOO_SLOW, LATE)
        return result.result()

    def complaints(
        self, checker: Checker, question: EvidenceRequest, cancelled: Callable[[], bool] = never
    ) -> list[Diagnostic]:
        """All that the checker says of the text, before any rule. It may raise CheckerFailed."""
        return self._awaited(
            checker, question, lambda session: complaints(checker, session, question), cancelled
        )

    def survey(
        self, checker: Checker, questions: Sequence[EvidenceRequest], cancelled: Callable[[], bool] = never
    ) -> dict[Path, list[Diagnostic]]:
        """The same for many saved files, within the seconds of the first question."""
        by_path = {Path(question.origin.path): question for question in questions}
        found, pairs = {path: list[Diagnostic]() for path in by_path}, list[tuple[Path, Diagnostic]]()
        if not questions:
            return found
        first, end = questions[0], time.monotonic() + questions[0].seconds
        if checker.batch and named_command(checker, first.language, first.origin) is None:
            pairs += checker.batch(
                list(by_path),
                lambda path: launch_for(checker, first.language, by_path[path].origin),
                lambda: time.monotonic() > end or _raise_if(cancelled),
            )
        else:
            roots, groups = cache(lambda folder: nearest(folder / "_", checker.marks)), defaultdict(list)
            for path, question in by_path.items():
                groups[roots(path.parent)].append(question)
            for group in groups.values():
                asked = replace(group[0], seconds=end - time.monotonic())
                pairs += self._awaited(checker, asked, partial(survey, checker, questions=group), cancelled)
        for path, diagnostic in pairs:
            found.setdefault(path, []).append(diagnostic)
        return found

    def with_imports(
        self, question: EvidenceRequest, finding: Finding, cancelled: Callable[[], bool] = never
    ) -> list[str]:
        """The question's text again, with each import that might define the finding's name."""
        checker = checker_for(question.language)
        assert checker  # It made the finding.
        sessions = self.sessions[checker.name]

        def find() -> list[str]:
            omissions = self._omissions(question)
            asked, found = (
                (omissions.question(question), omissions.finding(finding))
                if omissions
                else (question, finding)
            )
            if not asked.rows:
                return []
            try:
                texts = self.ask(checker, asked, lambda session: with_imports(checker, session, asked, found))
            except CheckerFailed as failure:
                self._warn(f"no import is offered: {failure}")
                return []
            return list(filter(None, map(omissions.edited, texts))) if omissions else texts

        work = sessions.submit(find)
        return work.result() if _is_done(work, question.seconds, cancelled) else []

    def warm(self, question: EvidenceRequest) -> None:
        """Have the checker start and read what the text needs, if it has nothing else to do.

        Whatever goes wrong here goes wrong again, and is told, when evidence is wanted.
        """
        checker = checker_for(question.language)
        if checker and not self.sessions[checker.name].busy:
            # The imports are enough, and an excerpt has them.
            self.submit(replace(question, reviewed=False) if len(question.text) > LONGEST_WHOLE else question)

    def close(self) -> None:
        """The next question starts a new process."""
        for sessions in self.sessions.values():
            sessions.close()
        self._excerpts = None
