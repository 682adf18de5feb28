"""Check an agent's edit within the hook's limits on lines and time, and say what was left out."""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from caveat.cli import options
from caveat.cli.agents.deadline import Deadline, OutOfTime
from caveat.cli.reports.checked import Checked, CheckedFile
from caveat.cli.review import checked_file, request_for
from caveat.cli.targets import Selection, Target
from caveat.cli.terminal import warn
from caveat.core.detectors.card import REVIEW
from caveat.core.errors import CaveatError, first_line
from caveat.core.files.copies import forget_excluded
from caveat.core.records import FILE, NAMES, ScoredLine, Unchecked
from caveat.core.requests import Check, EvidenceRequest

if TYPE_CHECKING:
    from caveat.core.engine import Engine

_MOST_LINES = 300  # that the model reads for one hook. A checker sees them all.
_CHECKER_SHARE = 0.5  # of the time that is left, for which one file's checker is waited for
_LATE_CHECKER = "the checker did not answer in time"


class EditCheck:
    """One run of the hook. Results are kept as they come, so that they can be told when time runs out."""

    def __init__(self, arguments: argparse.Namespace, deadline: Deadline) -> None:
        self._arguments, self._deadline = arguments, deadline
        self._files: dict[str, CheckedFile] = {}
        self._gaps: list[Unchecked] = []
        self._pending: list[Target] = []
        self._stage = "while finding the changed lines"
        self._lines_left = _MOST_LINES
        self._late_languages: set[str] = set()
        self._passing_reasons = {_LATE_CHECKER}

    def run(self, select: Callable[[], Selection]) -> Checked:
        """It raises only if it fails before it knows which files there are to check."""
        try:
            self._deadline.run(lambda: self._check_all(select()))
        except Exception as error:
            reason = f"{error} {self._stage}" if isinstance(error, OutOfTime) else first_line(error)
            if not (self._pending or self._files or self._gaps):
                raise CaveatError(reason) from error
            if not self._pending:
                warn(f"after the check: {reason}")
            self._passing_reasons.add(reason)
            self._gaps += [Unchecked(str(target.path), FILE, reason) for target in [*self._pending]]
        return Checked("", "", [*self._files.values()], [*dict.fromkeys(self._gaps)])

    def is_lasting(self, gap: Unchecked) -> bool:
        """Whether later edits will have this gap too, as they do when a language has no checker."""
        return gap.reason not in self._passing_reasons

    def _check_all(self, selection: Selection) -> None:
        targets = [load() for load in selection.loaders]
        self._pending = sorted(targets, key=lambda target: -target.place.stat().st_mtime)
        self._gaps += [gap for gap in selection.unchecked if gap not in selection.refused]
        forget_excluded(warn)
        if not targets:
            return
        with options.engine() as engine:
            try:
                self._check_pending(engine)
            finally:  # A checker that is still starting keeps its thread busy, and Python from exiting.
                for sessions in engine.checker_pool.sessions.values():
                    self._deadline.track(sessions.submit(lambda: None))

    def _check_pending(self, engine: "Engine") -> None:
        first, arguments = request_for(self._pending[0], self._arguments), self._arguments
        engine.warm_evidence(first.text, first.language, first.origin)
        self._stage = "while loading the model, which `caveat hook install` gets ready"
        engine.load(options.model_options(arguments), arguments.detector, REVIEW)
        self._stage = "before the last line; `caveat check --diff` reads all"
        while self._pending:
            self._check(engine, self._pending[0])
            del self._pending[0]

    def _allowance(self, target: Target) -> tuple[float, Callable[[Unchecked], None]]:
        """The seconds to wait for the file's checker, and a function that takes its gaps.

        Once a language's checker is late, no other file waits for it.
        """
        language, start = target.language.name, time.monotonic()
        seconds = 0.0 if language in self._late_languages else self._deadline.seconds_left() * _CHECKER_SHARE

        def add_gap(gap: Unchecked) -> None:
            if gap.what == NAMES and time.monotonic() - start >= seconds:
                self._late_languages.add(language)
                gap = replace(gap, reason=_LATE_CHECKER)
            self._gaps.append(replace(gap, path=str(target.path)))

        return seconds, add_gap

    def _rows_to_read(self, engine: "Engine", target: Target, check: Check) -> list[int]:
        """The agent waits, so the model reads the first lines only, and those that a checker blames."""
        rows = {*islice(target.rows, self._lines_left)}
        if len(rows) < len(target.rows):
            reason = f"the model read only {_MOST_LINES} of the new lines; `caveat check --diff` reads all"
            self._gaps.append(Unchecked(str(target.path), FILE, reason))
            if check.origin:
                seconds, add_gap = self._allowance(target)
                question = EvidenceRequest(
                    check.text,
                    check.language.name,
                    check.origin,
                    (*target.rows,),
                    seconds,
                    True,
                    check.earlier,
                )
                report = engine.checker_pool.examine(question, self._deadline.has_passed)
                for gap in report.unchecked:
                    add_gap(gap)
                rows |= {finding.row for finding in report.findings[:_MOST_LINES]}
        self._lines_left = max(self._lines_left - len(rows), 0)
        return sorted(rows)

    def _check(self, engine: "Engine", target: Target) -> None:
        check, lines = request_for(target, self._arguments, brief=True), list[ScoredLine]()
        if not (rows := self._rows_to_read(engine, target, check)):
            return
        seconds, add_gap = self._allowance(target)
        check = replace(check, rows=rows, evidence_seconds=seconds)
        for found in engine.check(check, add_gap, self._deadline.has_passed):
            lines += found
            self._files[str(target.path)] = checked_file(target, lines)
