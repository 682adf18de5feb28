"""Complete code at a position, and show how likely each line is to be broken."""

import argparse
import re
from dataclasses import asdict
from pathlib import Path

from rich.text import Text

from caveat.cli import options
from caveat.cli.terminal import progress_bar, show, show_json, underline, warn
from caveat.core.checking.targets import policy_with
from caveat.core.detectors.card import COMPLETION, DEFECT
from caveat.core.detectors.store import require_role
from caveat.core.errors import CaveatError
from caveat.core.files.source import read_source
from caveat.core.project_settings import resolve_settings
from caveat.core.records import Completion
from caveat.core.requests import DEFAULT_MAX_LINES, LARGE_MAX_LINES, MOST_LINES, Request
from caveat.core.syntax.languages import of_file
from caveat.core.text import line_end, line_start, offset_of, printable
from caveat.core.wording import statement, with_advice

_LINES_ABOVE = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "place", metavar="FILE[:LINE[:COL]]", help="from 1; by default the end of the line or file"
    )
    parser.add_argument(
        "--max-lines",
        type=options.between(1, MOST_LINES),
        default=0,
        metavar="N",
        help=f"default: {DEFAULT_MAX_LINES}, or {LARGE_MAX_LINES} with the large model",
    )
    parser.add_argument(
        "--attempt",
        type=options.between(0, 1_000_000),
        default=0,
        metavar="N",
        help="from 1 on, the large model draws another block than its likeliest",
    )
    parser.add_argument("--gate", action="store_true", help="cut before the first doubtful line")
    options.add_context(parser)
    parser.add_argument(
        "--exclude", action="append", default=[], metavar="GLOB", help="files not to draw on; repeatable"
    )
    options.add_sensitivity(parser)
    options.add_evidence(parser)
    options.add_model(parser)
    options.add_large_model(parser)


def _place(text: str) -> tuple[Path, int | None, int | None]:
    match = re.fullmatch(r"(.+?):(-?\d{1,18})(?::(-?\d{1,18}))?", text, re.DOTALL)
    if match is None or Path(text).exists():
        return Path(text), None, None
    return Path(match[1]), int(match[2]), int(match[3]) if match[3] else None


def _show(request: Request, completion: Completion) -> None:
    text, offset = request.text, request.offset
    number = text.count("\n", 0, offset) + 1
    start = line_start(text, offset)
    above = text[:start].split("\n")[:-1][-_LINES_ABOVE:]
    for index, line in enumerate(above, number - len(above)):
        show(Text(f"{index:>5}        {printable(line)}", "dim"))
    scored = {line.record.line: line for line in completion.lines}
    parts = completion.text.split("\n")
    for index, part in enumerate(parts):
        record = scored[number + index].record if number + index in scored else None
        colour = "red" if record and record.flagged else "green"
        risk = f"{scored[record.line].score:>4.0%} {'!' if record.flagged else ' '}" if record else " " * 6
        left = text[start:offset] if index == 0 else ""
        right = text[offset : line_end(text, offset)] if index == len(parts) - 1 else ""
        code = (printable(left), "dim"), (printable(part), "bold"), (printable(right), "dim")
        show(Text.assemble((f"{number + index:>5} ", "dim"), (risk + " ", colour), *code))
        if record and record.flagged:
            for problem in scored[record.line].problems:
                marks, note = (
                    underline(record.text, problem.start, problem.end),
                    with_advice(scored[record.line], problem),
                )
                show(Text(f"{'':13}{marks} {note}", "yellow"))
        elif record and record.suspect and scored[record.line].extent:
            show(
                Text(
                    f"{'':13}Worth a look. {statement(scored[record.line], scored[record.line].problems[0])}",
                    "dim",
                )
            )
    if any(
        line.record.verdict == "unaware" and line.extent and not line.findings for line in completion.lines
    ):
        show(Text(f"{'':13}For another attempt, add --attempt {request.attempt + 1}.", "dim"))
    if completion.unfinished:
        show(
            Text(
                f"{'':13}The block is unfinished: it reached its limit of lines, or began to repeat itself.",
                "dim",
            )
        )


def run(arguments: argparse.Namespace) -> None:
    path, line, column = _place(arguments.place)
    policy_with(arguments.exclude).require(path)
    text = read_source(path)
    offset = offset_of(text, line, column)
    language, chosen = of_file(path, text), resolve_settings(path, options.overrides(arguments))
    origin = chosen.origin(path, arguments.python, arguments.trust)
    require_role(arguments.detector, COMPLETION, DEFECT)
    request = Request(
        text,
        offset,
        language,
        arguments.max_lines,
        arguments.gate,
        chosen.sensitivity,
        origin,
        scope=chosen.scope(path),
        models=options.model_options(arguments),
        attempt=arguments.attempt,
    )
    with progress_bar() as progress, options.engine() as engine:
        engine.warm_evidence(text, language, origin)
        served = engine.resolve(request, progress)
        if request.attempt and not served.functions:
            raise CaveatError("--attempt needs the large model: see `caveat models`")
        progress("Completing", 0, 0)
        completion = engine.complete(request, progress=progress)
    if advice := engine.advice(served):
        warn(advice)
    if arguments.json:
        written = {"text": completion.text, "unfinished": completion.unfinished}
        show_json(
            asdict(served.names) | written | {"lines": [line.record.to_json() for line in completion.lines]}
        )
    elif completion.text:
        _show(request, completion)
    else:
        warn("nothing passed the gate here" if arguments.gate else "the model has nothing to add here")
    options.offer_large_model(arguments, served.names)
