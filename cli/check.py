"""Score the lines of files that anyone wrote, and show those to check first."""

import argparse
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from rich.text import Text

from caveat.cli import options
from caveat.cli.terminal import progress_bar, show, show_json, tell
from caveat.core.detectors.card import REVIEW
from caveat.core.errors import CaveatError
from caveat.core.evidence.examiner import Examiner
from caveat.core.records import ScoredLine
from caveat.core.request import Check
from caveat.core.secrets import is_excluded
from caveat.core.source import printable, read_source
from caveat.core.syntax.languages import of_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", metavar="FILE", type=Path, nargs="+")
    parser.add_argument(
        "--format", choices=("text", "json"), default="text", help="json is the same as --json"
    )
    options.add_sensitivity(parser)
    options.add_evidence(parser)
    options.add_model(parser)


def _text(path: Path) -> str:
    if is_excluded(str(path.absolute()), ()):
        raise CaveatError(f"{path} is skipped: it may hold secrets")
    return read_source(path)


def _readable(paths: Sequence[Path]) -> list[Path]:
    """A file that is there but cannot be checked is passed over, unless none can."""
    readable, refusals = [], []
    for path in dict.fromkeys(paths):
        try:
            _text(path)
            readable.append(path)
        except CaveatError as error:
            if not path.is_file():
                raise
            refusals.append(error)
    for refusal in refusals[: None if readable else -1]:
        tell(str(refusal))
    if not readable:
        raise refusals[-1]
    return readable


def _show(files: dict[Path, list[ScoredLine]]) -> None:
    for path, lines in files.items():
        for line in (line for line in lines if line.record.flagged):
            record = line.record
            place = printable(f"{path}:{record.line}:{line.start + 1}:")
            expected = ", ".join(f"{choice.label} {choice.probability:.0%}" for choice in line.alternatives)
            note = f"least expected: {line.weakest.label}" + (
                f", where the model weighed {expected}" if expected else ""
            )
            note = printable("; ".join(one.message for one in record.evidence)) or note
            show(
                Text.assemble(
                    (place, "bold"), (f" {record.risk:.0%} risk", "red"), f", {record.verdict}: {note}"
                )
            )
            show(f"    {printable(record.text.strip())}")
    records = [line.record for lines in files.values() for line in lines]
    show(f"{sum(record.flagged for record in records):,} of {len(records):,} lines are flagged")


def run(arguments: argparse.Namespace) -> int:
    files: dict[Path, list[ScoredLine]] = {path: [] for path in _readable(arguments.paths)}
    with progress_bar() as progress, closing(Examiner(tell)) as examiner:
        model, detector = options.model_and_detector(arguments, REVIEW, progress)
        from caveat.core.reviewer import Reviewer

        for path, lines in files.items():
            text = _text(path)
            progress(f"Checking {path}", 0, text.count("\n") + 1)
            for found in Reviewer(model, detector, examiner).check(
                Check(
                    text,
                    of_file(path, text),
                    arguments.sensitivity,
                    origin=options.origin_of(path, arguments),
                )
            ):
                lines += found
                progress(f"Checking {path}", found[-1].record.line, text.count("\n") + 1)
    if arguments.json or arguments.format == "json":
        listed = [
            {"path": str(path), "lines": [line.record.to_json() for line in lines]}
            for path, lines in files.items()
        ]
        show_json({"model": model.identity.name, "detector": detector.name, "files": listed})
    else:
        _show(files)
    return int(any(line.record.flagged for lines in files.values() for line in lines))
