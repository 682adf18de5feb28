"""Score code that anyone wrote, in files, folders or changes, and show the lines to check first."""

import argparse
from pathlib import Path

from caveat.cli import options
from caveat.cli.reports.github import annotations
from caveat.cli.reports.heat_map import heat_map
from caveat.cli.reports.sarif import sarif
from caveat.cli.reports.text import show_text
from caveat.cli.terminal import progress_bar, reader_may_leave, show_json, warn
from caveat.core.checking import changes, patched, targets
from caveat.core.checking.report import Report
from caveat.core.checking.run import run_check
from caveat.core.errors import CaveatError
from caveat.core.files.repository import INDEX
from caveat.core.records import FILE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", metavar="PATH", type=Path, nargs="*", help="a file or a folder")
    parser.add_argument(
        "--diff",
        nargs="?",
        const="",
        metavar="FILE",
        help="the change that this patch makes (-: standard input); without FILE, git's uncommitted one",
    )
    parser.add_argument("--staged", action="store_true", help="the change that would be committed")
    parser.add_argument("--base", default="", metavar="REV", help="the change since this revision")
    parser.add_argument(
        "--head",
        default="",
        metavar="REV",
        help="with --base: the change up to this revision, not up to the files",
    )
    parser.add_argument(
        "--pre-commit", action="store_true", help="take the files and the range from pre-commit"
    )
    parser.add_argument(
        "--top",
        type=options.between(0, 1000),
        metavar="N",
        help="also list the N lines most worth reading that are not flagged (default: the suspects alone)",
    )
    parser.add_argument(
        "--format",
        choices=("text", "json", "sarif", "html", "github"),
        default="text",
        help="json is the same as --json",
    )
    options.add_review(parser)


def _selection(arguments: argparse.Namespace) -> targets.Selection:
    paths, exclude, in_git = arguments.paths, arguments.exclude, arguments.staged or arguments.base
    if arguments.diff and in_git:
        raise CaveatError("a patch cannot be given together with --staged or --base")
    if arguments.head and (arguments.staged or not arguments.base):
        raise CaveatError("--head needs --base, and cannot be given together with --staged")
    if arguments.diff:
        return patched.in_patch(arguments.diff, paths, exclude)
    if arguments.pre_commit:
        return changes.for_pre_commit(paths, exclude)
    if in_git or arguments.diff is not None:
        return changes.in_git(paths, exclude, arguments.base, INDEX if arguments.staged else arguments.head)
    if not paths:
        raise CaveatError("give a PATH to check, or --diff, --staged or --base (see `caveat check --help`)")
    return targets.in_paths(paths, exclude)


def _show(checked: Report, arguments: argparse.Namespace) -> None:
    if arguments.format == "sarif":
        show_json(sarif(checked))
    elif arguments.json or arguments.format == "json":
        show_json(checked.document(arguments.top))
    elif arguments.format == "html":
        print(heat_map(checked))
    elif arguments.format == "github":
        print("\n".join(annotations(checked, arguments.top or 0)))
    else:
        show_text(checked, arguments.top)
        return
    for gap in checked.unchecked:  # The output goes to a program, and a person may be watching.
        if gap.what == FILE:
            warn(f"{gap.path} is skipped: {gap.reason}")


def run(arguments: argparse.Namespace) -> int:
    selection = _selection(arguments)
    with progress_bar() as progress, options.engine() as engine:
        checked = run_check(engine, selection, options.check_options(arguments), progress)
    with reader_may_leave():
        _show(checked, arguments)
    options.offer_large_model(arguments, checked.served_by)
    return int(bool(checked.flagged))
