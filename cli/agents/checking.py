"""Check an agent's edit within the hook's limits on lines and time, and say what was left out."""

import argparse
from collections.abc import Callable
from dataclasses import replace

from caveat.cli import options
from caveat.cli.agents.deadline import Deadline, OutOfTime
from caveat.cli.terminal import warn
from caveat.core.checking.report import Report
from caveat.core.checking.run import Budget, run_check, run_checkers
from caveat.core.checking.targets import Selection
from caveat.core.errors import CaveatError, first_line
from caveat.core.files.copies import forget_excluded
from caveat.core.records import FILE, LATE, ServedBy, Unchecked

_MOST_LINES = 300  # that the model reads for one hook


class EditCheck:
    """One run of the hook. Results are kept as they come, so that they can be told when time runs out."""

    def __init__(self, arguments: argparse.Namespace, deadline: Deadline) -> None:
        self._arguments, self._deadline = arguments, deadline
        self._report, self._done = Report(ServedBy("", None, ""), [], []), 0
        self._paths: list[str] = []
        self._stage = "while finding the changed lines"

    def run(self, select: Callable[[], Selection], with_models: bool, whole_project: bool = True) -> Report:
        """It raises only if it fails before it knows which files there are to check."""
        try:
            self._deadline.run(lambda: self._check(select(), with_models, whole_project))
        except Exception as error:
            reason = f"{error} {self._stage}" if isinstance(error, OutOfTime) else first_line(error)
            report, pending = self._report, self._paths[self._done :]
            if not (self._paths or report.unchecked):
                raise CaveatError(reason) from error
            if not pending:
                warn(f"after the check: {reason}")
            left = (Unchecked(path, FILE, reason, LATE) for path in pending)
            return replace(report, unchecked=[*report.unchecked, *left])
        return self._report

    def _keep(self, report: Report, done: int) -> None:
        self._report, self._done = report, done
        self._stage = "before the model had read it; `caveat check --diff` reads all"

    def _check(self, selection: Selection, with_models: bool, whole_project: bool) -> None:
        targets = {load: load() for load in selection.loaders}
        loaders = sorted(targets, key=lambda load: -targets[load].place.stat().st_mtime)
        gaps = [gap for gap in selection.unchecked if gap not in selection.refused]
        self._paths = [str(targets[load].path) for load in loaders]
        self._stage = "while the checkers ran"
        self._report = replace(self._report, unchecked=gaps)
        if whole_project:  # Once in a turn is enough.
            forget_excluded(warn)
        if not any(change.files for change in selection.changes):
            return
        budget = Budget(_MOST_LINES, self._deadline.seconds_left)
        chosen = replace(options.check_options(self._arguments), budget=budget)
        selection = Selection(loaders, gaps, changes=selection.changes)
        if not with_models:
            self._keep(
                run_checkers(selection, chosen, self._deadline.has_passed, whole_project), len(loaders)
            )
            return
        with options.engine() as engine:
            report = run_check(
                engine, selection, chosen, cancelled=self._deadline.has_passed, so_far=self._keep
            )
            self._keep(report, len(loaders))
