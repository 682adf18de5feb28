"""Check a selection. The command line, hooks, MCP, the server and the Python API all call `run_check`."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TYPE_CHECKING

from caveat.core.checking.report import CheckedFile, Report
from caveat.core.checking.second_pass import judge_functions
from caveat.core.checking.targets import Selection, Target
from caveat.core.evidence.project import text_at
from caveat.core.llm.choice import chosen_large_model, chosen_model
from caveat.core.progress import Progress, never, silent
from caveat.core.project_settings import Overrides, resolve_settings
from caveat.core.records import FILE, LATE, NAMES, ScoredLine, ServedBy, Unchecked
from caveat.core.requests import NONE, OWN_FILE, SHORT_WINDOW, TIME_LIMIT, Check, ModelOptions

if TYPE_CHECKING:  # numpy's import would slow down every command.
    from caveat.core.engine import Engine

_LINES_AROUND = 3
_CHECKER_SHARE = 0.5  # of a budget's time, for which one file's checker is waited for
_LARGE_SHARE = 0.9  # of the time that is then left, which the large model may take


@dataclass(frozen=True)
class Budget:
    """For a check that someone will not wait for long."""

    lines: int  # that the model reads. A checker sees them all.
    seconds_left: Callable[[], float]


@dataclass(frozen=True)
class CheckOptions:
    models: ModelOptions
    overrides: Overrides = field(default_factory=Overrides)
    python: str = ""
    trusted: bool = False
    cached: bool = True
    quick: bool = False  # The small model reads less above each line, and no index is built.
    budget: Budget | None = None
    time_limit: float = TIME_LIMIT  # seconds for the large model; 0 for as many as it needs

    def seconds_to_judge(self) -> float:
        left = _LARGE_SHARE * self.budget.seconds_left() if self.budget else math.inf
        return min(self.time_limit or math.inf, left)


def _checked_file(target: Target, lines: list[ScoredLine]) -> CheckedFile:
    texts = target.text.removesuffix("\n").split("\n")
    steps = range(-_LINES_AROUND, _LINES_AROUND + 1)
    near = {line.record.line - 1 + step for line in lines for step in steps}
    shown = {row: text for row, text in enumerate(texts) if row in near or target.rows == Check.rows}
    lines = sorted(lines, key=lambda line: line.record.line)
    return CheckedFile(
        str(target.path), target.place, lines, shown, {row: target.position(row) for row in shown}
    )


def _unsaved(selection: Selection) -> tuple[tuple[str, str], ...]:
    """The texts of a patch or of git's index, where the files have others. One may use what another adds."""
    targets = (load() for load in selection.loaders if len(selection.loaders) > 1)
    changes = (
        target for target in targets if target.rows != Check.rows and not (target.numbers or target.notebook)
    )
    return tuple((str(new.place.absolute()), new.text) for new in changes if text_at(new.place) != new.text)


def _request(target: Target, options: CheckOptions, unsaved: tuple[tuple[str, str], ...]) -> Check:
    models = replace(options.models, large=NONE) if options.quick else options.models
    check = Check(target.text, target.language, rows=target.rows, earlier=target.earlier, models=models)
    check = replace(check, cached=options.cached and not target.numbers)
    if known := target.surroundings:
        return replace(
            check,
            sensitivity=known.sensitivity,
            origin=known.origin,
            scope=known.scope,
            interactive=known.interactive,
        )
    chosen = resolve_settings(target.place, options.overrides)
    if options.quick:
        chosen, check = replace(chosen, context=OWN_FILE), replace(check, window_chars=SHORT_WINDOW)
    origin = None if target.numbers else chosen.origin(target.place, options.python, options.trusted)
    origin = origin and replace(origin, notebook=target.notebook is not None, documents=unsaved)
    scope = chosen.scope(None if target.numbers else target.place)
    return replace(check, sensitivity=chosen.sensitivity, origin=origin, scope=scope)


def _first_rows(
    engine: "Engine", check: Check, most: int, gaps: list[Unchecked], cancelled: Callable[[], bool]
) -> list[int]:
    """So many of the rows, and any others that a checker blames."""
    rows = {*islice(check.rows, most)}
    if len(rows) < len(check.rows):
        gaps.append(
            Unchecked("", FILE, "the model read only the first new lines; `caveat check --diff` reads all")
        )
        if question := check.question(check.rows):
            report = engine.checker_pool.examine(question, cancelled)
            gaps += report.unchecked
            rows |= {finding.row for finding in report.findings}
    return sorted(rows)


def _has_two_passes(options: CheckOptions) -> bool:
    models = options.models
    large = models.large or chosen_large_model()
    return bool(options.time_limit or options.budget) and large not in (NONE, models.name or chosen_model())


def run_check(
    engine: "Engine",
    selection: Selection,
    options: CheckOptions,
    progress: Progress = silent,
    cancelled: Callable[[], bool] = never,
    so_far: Callable[[Report, int], object] | None = None,
) -> Report:
    """`so_far` gets the report as it grows, with the number of files that are finished.

    Under a time limit the small model reads everything first, and so finds where the large one should begin.
    """
    report = Report(
        ServedBy(options.models.name, None, options.models.detector or ""), [], [*selection.unchecked]
    )
    unsaved, count, late = _unsaved(selection), len(selection.loaders), set[str]()
    checks, two_passes = list[Check](), not options.quick and _has_two_passes(options)
    for done, load in enumerate(selection.loaders):
        target, lines, gaps = load(), list[ScoredLine](), list[Unchecked]()
        checks.append(check := _request(target, options, unsaved))
        if two_passes:
            check = replace(check, models=replace(check.models, large=NONE))
        if not done:
            engine.warm_evidence(check.text, check.language, check.origin)
        report = replace(report, served_by=engine.resolve(check, progress).names)
        if so_far:
            so_far(report, done)
        if target.numbers and resolve_settings(target.place, options.overrides).evidence:
            gaps.append(Unchecked("", NAMES, "the patch does not fit the file, so only its hunks were read"))
        if budget := options.budget:  # Once a language's checker is late, no other file waits for it.
            seconds = 0.0 if check.language.name in late else budget.seconds_left() * _CHECKER_SHARE
            check = replace(check, evidence_seconds=seconds)
            rows = _first_rows(engine, check, budget.lines, gaps, cancelled)
            options = replace(options, budget=replace(budget, lines=max(budget.lines - len(rows), 0)))
            check = replace(check, rows=rows)
        size = min(len(check.rows), target.text.count("\n") + 1)
        progress("Checking", done, count)
        for found in engine.check(check, gaps.append, cancelled):
            lines += found
            progress("Checking", done + len(lines) / size, count)
            if so_far:
                so_far(report.with_file(_checked_file(target, lines), gaps), done)
        late |= {check.language.name for gap in gaps if gap.cause == LATE}
        report = report.with_file(_checked_file(target, lines), gaps if lines or budget else [])
        if so_far:
            so_far(report, done + 1)
    if two_passes:
        first = report
        for report in judge_functions(engine, first, checks, options.seconds_to_judge, progress, cancelled):
            if so_far:
                so_far(report.with_few_suspects(), count)
    return report.with_few_suspects()
