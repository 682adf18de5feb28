"""Check a selection. The command line, hooks, MCP, the server and the Python API all call `run_check`."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from caveat.core.checking.findings import SECONDS_FOR_A_CHANGE, Reviews, reviews_of, with_reviews
from caveat.core.checking.hints import with_hints
from caveat.core.checking.report import Report, checked_file
from caveat.core.checking.second_pass import judge_functions
from caveat.core.checking.targets import Selection, Target
from caveat.core.files.policy import real_path
from caveat.core.llm.choice import chosen_large_model, chosen_model
from caveat.core.progress import Progress, never, silent
from caveat.core.project_settings import Overrides, resolve_settings
from caveat.core.records import FILE, NAMES, ScoredLine, ServedBy, Unchecked
from caveat.core.requests import NONE, TIME_LIMIT, Check, ModelOptions, Origin

if TYPE_CHECKING:  # numpy's import would slow down every command.
    from caveat.core.engine import Engine

_CHECKER_SHARE = 0.5  # of a budget's time, for which the checkers are waited for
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
    with_hints: bool = True  # Only a report in words shows them.
    budget: Budget | None = None
    time_limit: float = TIME_LIMIT  # seconds for the large model; 0 for as many as it needs

    def seconds_to_judge(self) -> float:
        left = _LARGE_SHARE * self.budget.seconds_left() if self.budget else math.inf
        return min(self.time_limit or math.inf, left)


def _request(target: Target, options: CheckOptions, in_a_change: bool) -> Check:
    check = Check(
        target.text, target.language, rows=target.rows, earlier=target.earlier, models=options.models
    )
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
    origin = None if in_a_change else chosen.origin(target.place, options.python, options.trusted)
    origin = origin and replace(origin, notebook=target.notebook is not None)
    scope = chosen.scope(None if target.numbers else target.place)
    return replace(check, sensitivity=chosen.sensitivity, origin=origin, scope=scope)


def _reviews(
    selection: Selection, options: CheckOptions, cancelled: Callable[[], bool], whole_project: bool = True
) -> Reviews:
    def origin_of(path: Path) -> Origin | None:
        return resolve_settings(path, options.overrides).origin(path, options.python, options.trusted)

    seconds = options.budget.seconds_left() * _CHECKER_SHARE if options.budget else SECONDS_FOR_A_CHANGE
    return reviews_of(selection, origin_of, seconds, cancelled, options.cached, whole_project)


def _empty(selection: Selection, options: CheckOptions) -> Report:
    names = ServedBy(options.models.name, None, options.models.detector or "")
    return Report(names, [], [*selection.unchecked])


def run_checkers(
    selection: Selection,
    options: CheckOptions,
    cancelled: Callable[[], bool] = never,
    whole_project: bool = True,
) -> Report:
    """A change's findings, with no model. Without `whole_project`, only those in the files it touches."""
    reviews = _reviews(selection, options, cancelled, whole_project)
    return with_reviews(_empty(selection, options), reviews, selection).with_few_suspects()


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
    reviews: Reviews | None = None,
) -> Report:
    """`so_far` gets the report as it grows, with the number of files that are finished. `reviews` are those
    of the selection's changes, if the caller has them already.

    Under a time limit the small model reads everything first, and so finds where the large one should begin.
    """
    if selection.changes:
        progress("Running the checkers", 0, 0)
    reviews = _reviews(selection, options, cancelled) if reviews is None else reviews
    report, count = _empty(selection, options), len(selection.loaders)
    checks, two_passes = list[Check](), _has_two_passes(options)

    def whole(partial: Report) -> Report:
        return with_reviews(partial, reviews, selection).with_few_suspects()

    def tell(partial: Report, done: int) -> None:
        if so_far:
            so_far(whole(partial), done)

    tell(report, 0)
    for done, load in enumerate(selection.loaders):
        target, lines, gaps = load(), list[ScoredLine](), list[Unchecked]()
        checks.append(check := _request(target, options, bool(selection.changes)))
        if two_passes:
            check = replace(check, models=replace(check.models, large=NONE))
        if not done:
            engine.warm_evidence(check.text, check.language, check.origin)
        report = replace(report, served_by=engine.resolve(check, progress).names)
        if target.numbers and resolve_settings(target.place, options.overrides).evidence:
            gaps.append(Unchecked("", NAMES, "the patch does not fit the file, so only its hunks were read"))
        if budget := options.budget:
            if len(check.rows) > budget.lines:
                gaps.append(
                    Unchecked(
                        "", FILE, "the model read only the first new lines; `caveat check --diff` reads all"
                    )
                )
            check = replace(check, rows=check.rows[: budget.lines])
            options = replace(options, budget=replace(budget, lines=budget.lines - len(check.rows)))
        size = min(len(check.rows), target.text.count("\n") + 1)
        known = reviews.get(real_path(target.place)) if reviews else None
        progress("Checking", done, count)
        for found in engine.check(check, gaps.append, cancelled):
            lines += [line.with_findings(known.findings) for line in found] if known else found
            progress("Checking", done + len(lines) / size, count)
            if so_far:
                tell(report.with_file(checked_file(target, lines), gaps), done)
        report = report.with_file(checked_file(target, lines), gaps if lines or budget else [])
        tell(report, done + 1)
    if two_passes:
        first = report
        for report in judge_functions(engine, first, checks, options.seconds_to_judge, progress, cancelled):
            tell(report, count)
    return (
        with_hints(engine, whole(report), options.models, cancelled) if options.with_hints else whole(report)
    )
