"""Have the engine check a selection. `check` and `mcp` differ only in what they select and print."""

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING

from caveat.cli import options
from caveat.cli.reports.checked import Checked, CheckedFile
from caveat.cli.targets import Selection, Target
from caveat.core.detectors.card import REVIEW
from caveat.core.evidence.project import text_at
from caveat.core.progress import Progress, silent
from caveat.core.records import NAMES, ScoredLine, Unchecked
from caveat.core.requests import OWN_FILE, Check

if TYPE_CHECKING:
    from caveat.core.engine import Engine

_LINES_AROUND = 3


def checked_file(target: Target, lines: list[ScoredLine]) -> CheckedFile:
    texts = target.text.removesuffix("\n").split("\n")
    steps = range(-_LINES_AROUND, _LINES_AROUND + 1)
    near = {line.record.line - 1 + step for line in lines for step in steps}
    shown = {row: text for row, text in enumerate(texts) if row in near or target.rows == Check.rows}
    lines = sorted(lines, key=lambda line: line.record.line)
    return CheckedFile(
        str(target.path), target.place, lines, shown, {row: target.position(row) for row in shown}
    )


def request_for(target: Target, arguments: argparse.Namespace, brief: bool = False) -> Check:
    """A brief check reads less above each line, and builds no index."""
    chosen = options.chosen_for(target.place, arguments)
    origin = None if target.numbers else options.origin_of(target.place, arguments)
    return Check(
        target.text,
        target.language,
        chosen.sensitivity,
        target.rows,
        origin and replace(origin, notebook=target.notebook is not None),
        (replace(chosen, context=OWN_FILE) if brief else chosen).scope(
            None if target.numbers else target.place
        ),
        earlier=target.earlier,
        cached=not (arguments.no_cache or target.numbers),
        brief=brief,
    )


def _unsaved(selection: Selection) -> tuple[tuple[str, str], ...]:
    """The texts of a patch or of git's index, where the files have others. One may use what another adds."""
    targets = (load() for load in selection.loaders if len(selection.loaders) > 1)
    changes = (
        target for target in targets if target.rows != Check.rows and not (target.numbers or target.notebook)
    )
    return tuple((str(new.place.absolute()), new.text) for new in changes if text_at(new.place) != new.text)


def review(
    engine: "Engine",
    selection: Selection,
    arguments: argparse.Namespace,
    progress: Progress = silent,
) -> Checked:
    if not selection.loaders:
        return Checked(arguments.model, arguments.detector or "", [], selection.unchecked)
    files, unchecked, unsaved = [], list(selection.unchecked), _unsaved(selection)
    for done, load in enumerate(selection.loaders):
        target, lines, gaps = load(), list[ScoredLine](), list[Unchecked]()
        check = request_for(target, arguments)
        check = replace(check, origin=check.origin and replace(check.origin, documents=unsaved))
        if not done:
            engine.warm_evidence(check.text, check.language, check.origin)
            engine.load(options.model_options(arguments), arguments.detector, REVIEW, progress)
        if target.numbers and options.chosen_for(target.place, arguments).evidence:
            gaps.append(Unchecked("", NAMES, "the patch does not fit the file, so only its hunks were read"))
        size = min(len(target.rows), target.text.count("\n") + 1)
        progress("Checking", done, len(selection.loaders))
        for found in engine.check(check, gaps.append):
            lines += found
            progress("Checking", done + len(lines) / size, len(selection.loaders))
        files.append(checked_file(target, lines))
        unchecked += [replace(gap, path=str(target.path)) for gap in gaps if lines]
    return Checked(engine.model.identity.name, engine.detector(REVIEW).name, files, unchecked)
