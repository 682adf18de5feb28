"""Score code that anyone wrote, in files, folders or changes, and show the lines to check first."""

import argparse
from dataclasses import replace
from pathlib import Path

from caveat.cli import options, targets
from caveat.cli.reports.checked import Checked, CheckedFile
from caveat.cli.reports.heat_map import heat_map
from caveat.cli.reports.sarif import sarif
from caveat.cli.reports.text import show_text
from caveat.cli.targets import Loader, Target
from caveat.cli.terminal import progress_bar, show_json
from caveat.core.detectors.card import REVIEW
from caveat.core.errors import CaveatError
from caveat.core.records import ScoredLine, check_document
from caveat.core.requests import Check, scope_at
from caveat.core.syntax.languages import of_file

_LINES_AROUND = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", metavar="PATH", type=Path, nargs="*", help="a file or a folder")
    parser.add_argument(
        "--diff",
        nargs="?",
        const="",
        metavar="FILE",
        help="only the lines that this patch adds (-: standard input); without FILE, git's uncommitted ones",
    )
    parser.add_argument(
        "--format",
        choices=("text", "json", "sarif", "html"),
        default="text",
        help="json is the same as --json",
    )
    parser.add_argument(
        "--exclude", action="append", default=[], metavar="GLOB", help="files to leave out; repeatable"
    )
    options.add_context(parser)
    options.add_sensitivity(parser)
    options.add_evidence(parser)
    options.add_model(parser)


def _checked_file(target: Target, lines: list[ScoredLine]) -> CheckedFile:
    texts = target.text.removesuffix("\n").split("\n")
    near = {
        line.record.line - 1 + step for line in lines for step in range(-_LINES_AROUND, _LINES_AROUND + 1)
    }
    shown = {
        target.number(row): text for row, text in enumerate(texts) if row in near or target.rows == Check.rows
    }
    numbered = [
        replace(line, record=replace(line.record, line=target.number(line.record.line - 1))) for line in lines
    ]
    return CheckedFile(str(target.path), numbered, shown)


def _check(loaders: list[Loader], arguments: argparse.Namespace) -> Checked:
    if not loaders:
        return Checked(arguments.model, arguments.detector or "", [])
    files = []
    with progress_bar() as progress, options.engine() as engine:
        engine.load(options.model_options(arguments), arguments.detector, REVIEW, progress)
        for done, load in enumerate(loaders):
            target, lines = load(), list[ScoredLine]()
            origin = None if target.numbers else options.origin_of(target.place, arguments)
            scope = scope_at(None if target.numbers else target.place, arguments.context, arguments.exclude)
            check = Check(
                target.text,
                of_file(target.path, target.text),
                arguments.sensitivity,
                target.rows,
                origin,
                scope,
            )
            progress("Checking", done, len(loaders))
            engine.warm_evidence(check.text, check.language, origin)
            for found in engine.check(check):
                lines += found
                progress(
                    "Checking", done + found[-1].record.line / (target.text.count("\n") + 1), len(loaders)
                )
            files.append(_checked_file(target, lines))
    return Checked(engine.model.identity.name, engine.detector(REVIEW).name, files)


def run(arguments: argparse.Namespace) -> int:
    if arguments.diff is not None:
        loaders = targets.in_changes(arguments.diff, arguments.paths, arguments.exclude)
    elif arguments.paths:
        loaders = targets.in_paths(arguments.paths, arguments.exclude)
    else:
        raise CaveatError("give a PATH to check, or --diff (see `caveat check --help`)")
    checked = _check(loaders, arguments)
    if arguments.format == "sarif":
        show_json(sarif(checked))
    elif arguments.json or arguments.format == "json":
        show_json(
            check_document(
                checked.model, checked.detector, [(file.path, file.lines) for file in checked.files]
            )
        )
    elif arguments.format == "html":
        print(heat_map(checked))
    else:
        show_text(checked)
    return int(bool(checked.flagged))
