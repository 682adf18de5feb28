"""Complete code at a position, and show each line's risk."""

import argparse
import re
from pathlib import Path

from rich.text import Text

from caveat.cli import options
from caveat.cli.terminal import progress_bar, show, show_json, warn
from caveat.core.detectors.card import COMPLETION
from caveat.core.files.secrets import refuse_secret
from caveat.core.files.source import read_source
from caveat.core.records import Completion, ScoredLine
from caveat.core.requests import CONTEXTS, DEFAULT_MAX_LINES, MOST_LINES, WHOLE_PROJECT, Request, scope_at
from caveat.core.syntax.languages import of_file
from caveat.core.text import line_end, line_start, offset_of, printable

_LINES_ABOVE = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "place", metavar="FILE[:LINE[:COL]]", help="from 1; by default the end of the line or file"
    )
    parser.add_argument(
        "--max-lines", type=options.between(1, MOST_LINES), default=DEFAULT_MAX_LINES, metavar="N"
    )
    parser.add_argument("--gate", action="store_true", help="cut before the first doubtful line")
    parser.add_argument(
        "--context",
        choices=CONTEXTS,
        default=WHOLE_PROJECT,
        help="what the model may draw on (default: the repository around the file)",
    )
    parser.add_argument(
        "--exclude", action="append", default=[], metavar="GLOB", help="files not to draw on; repeatable"
    )
    options.add_sensitivity(parser)
    options.add_evidence(parser)
    options.add_model(parser)


def _place(text: str) -> tuple[Path, int | None, int | None]:
    match = re.fullmatch(r"(.+?):(-?\d{1,18})(?::(-?\d{1,18}))?", text, re.DOTALL)
    if match is None or Path(text).exists():
        return Path(text), None, None
    return Path(match[1]), int(match[2]), int(match[3]) if match[3] else None


def _note(line: ScoredLine) -> str:
    if line.inherited:
        return "builds on a doubtful line above"
    others = ", ".join(f"{choice.label} {choice.probability:.0%}" for choice in line.alternatives)
    weakest = f"{line.record.verdict}: it chose {line.weakest.label} {line.weakest.probability:.0%}"
    return f"{weakest} over {others}" if others else weakest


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
        risk = f"{record.risk:>4.0%} {'!' if record.flagged else ' '}" if record else " " * 6
        left = text[start:offset] if index == 0 else ""
        right = text[offset : line_end(text, offset)] if index == len(parts) - 1 else ""
        code = (printable(left), "dim"), (printable(part), "bold"), (printable(right), "dim")
        show(Text.assemble((f"{number + index:>5} ", "dim"), (risk + " ", colour), *code))
        if record and record.flagged:
            line_of_record = scored[record.line]
            notes = [
                (finding.start, f"{record.verdict}: {printable(finding.message)}")
                for finding in line_of_record.findings
            ]
            for column, note in notes or [(line_of_record.start, _note(line_of_record))]:
                margin = re.sub(r"[^\t]", " ", printable(record.text[:column]))
                show(Text(f"{'':13}{margin}^ {note}", "yellow"))


def run(arguments: argparse.Namespace) -> None:
    path, line, column = _place(arguments.place)
    refuse_secret(path)
    text = read_source(path)
    offset = offset_of(text, line, column)
    language, origin = of_file(path, text), options.origin_of(path, arguments)
    scope = scope_at(path, arguments.context, arguments.exclude)
    request = Request(
        text,
        offset,
        language,
        arguments.max_lines,
        arguments.gate,
        arguments.sensitivity,
        origin,
        scope=scope,
    )
    with progress_bar() as progress, options.engine() as engine:
        engine.warm_evidence(text, language, origin)
        engine.load(options.model_options(arguments), arguments.detector, COMPLETION, progress)
        progress("Completing", 0, 0)
        completion = engine.complete(request)
    if advice := engine.advice():
        warn(advice)
    if arguments.json:
        names = {"model": engine.model.identity.name, "detector": engine.detector(COMPLETION).name}
        show_json(
            names | {"text": completion.text, "lines": [line.record.to_json() for line in completion.lines]}
        )
    elif completion.text:
        _show(request, completion)
    else:
        warn("nothing passed the gate here" if arguments.gate else "the model has nothing to add here")
