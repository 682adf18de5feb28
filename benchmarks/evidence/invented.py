"""Have the model complete after real dots, and see which of its invented members are caught and prevented.

Whether a member exists is judged by importing its owner. Each result is kept, so a rerun resumes.
"""

import argparse
import json
import random
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from benchmarks.evidence.packages import HELD_OUT, environment, files_of
from benchmarks.tables import table
from caveat.cli import options
from caveat.core.detectors.card import COMPLETION
from caveat.core.evidence.examiner import Examiner
from caveat.core.files.source import read_source
from caveat.core.pipelines.completion import Completer
from caveat.core.pipelines.fixes import Fixer
from caveat.core.pipelines.prevention import prevented
from caveat.core.progress import silent
from caveat.core.prompt.layouts import ANCHORED, LAYOUTS
from caveat.core.records import UNKNOWN_ATTRIBUTE, Completion
from caveat.core.requests import FixRequest, Origin, Request
from caveat.core.syntax.languages import named
from caveat.core.syntax.scan import scan_lines
from caveat.trainer.data.splits import in_turn, shuffled

PYTHON = named("python")
SITES_A_WINDOW = 4, 10
STATIC = ("module", "self", "annotated")
SECONDS = 60  # so that the metrics do not depend on how busy the machine is


def windows(path: str, sites: list[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    """Sites on lines that are whole statements, whose rest can be cut off; grouped by the prompt's anchor."""
    text, rng = read_source(Path(path)), random.Random(Path(path).name)
    lines, by_row = scan_lines(text, PYTHON), {}
    for site in rng.sample(sites, len(sites)):
        line, following = lines[site["row"]], lines[site["row"] + 1 :][:1]
        alone = not any(scanned.brackets or scanned.quoted for scanned in (line, *following))
        if alone and line.text.isascii() and line.code.rstrip() == line.text and not line.text.endswith("\\"):
            by_row[site["row"]] = site | {"path": path, "start": line.start, "line": line.text}
    groups = [
        list(group)
        for _, group in groupby(sorted(by_row), lambda row: LAYOUTS[ANCHORED].cursor.target(lines[row].start))
    ]
    for rows in rng.sample(groups, len(groups)):
        if len(rows) >= SITES_A_WINDOW[0]:
            yield [by_row[row] for row in sorted(rng.sample(rows, min(len(rows), SITES_A_WINDOW[1])))]


def trial(site: dict[str, Any], completer: Completer, examiner: Examiner, python: str) -> dict[str, Any]:
    text, column = read_source(Path(site["path"])), site["column"]
    offset, origin = site["start"] + column, Origin(site["path"], python)
    request = Request(text[:offset] + text[site["start"] + len(site["line"]) :], offset, PYTHON, max_lines=1)

    def outcome(completion: Completion) -> dict[str, Any]:
        name = re.findall(r"^\w*", completion.text)[0]
        # A line that assigns the member makes it exist.
        is_first = re.fullmatch(r"\s*[\w.]+", site["line"][:column])
        assigned = is_first and re.match(r"\w+\s*(?::[^=]+)?=[^=]", completion.text)
        real = site["real"] is None or assigned or name in (*site["real"], site["name"], "")
        exact = site["line"][:column] + completion.text == site["line"]
        return {
            "text": completion.text,
            "invented": not real,
            "same_name": name == site["name"],
            "exact": exact,
        }

    request = replace(request, origin=origin)
    first = prevented(completer, request, completer.complete(request), examiner, SECONDS, rounds=0)
    findings = [finding for line in first.lines for finding in line.findings]
    after = prevented(completer, request, first, examiner, SECONDS) if findings else first
    result = {
        "kind": site["kind"] if site["real"] is not None else "dynamic",
        "line": site["line"],
        "caught": any(finding.kind == UNKNOWN_ATTRIBUTE and finding.start == column for finding in findings),
        "before": outcome(first),
        "after": outcome(after),
    }
    if result["caught"]:
        line = first.lines[0]
        written = request.text[:offset] + first.text + request.text[offset:]
        fixes = Fixer(completer).fixes(
            FixRequest(written, PYTHON, site["row"], line.start, line.end, line.findings)
        )
        right = [fix.applied_to(line.record.text) == site["line"] for fix in fixes]
        named_right = bool(fixes) and fixes[0].text == site["name"]
        result["fix"] = {
            "verdict": line.record.verdict,
            "first": any(right[:1]),
            "any": any(right),
            "name": named_right,
        }
    return result


def report(results: list[dict[str, Any]]) -> None:
    def counts(chosen: list[dict[str, Any]]) -> list[int]:
        invented = [result for result in chosen if result["before"]["invented"]]
        wrongly = sum(result["caught"] for result in chosen if not result["before"]["invented"])
        removed = sum(not result["after"]["invented"] for result in invented)
        rates = [
            sum(result[when][key] for result in chosen)
            for key in ("same_name", "exact")
            for when in ("before", "after")
        ]
        return [
            len(chosen),
            len(invented),
            sum(result["caught"] for result in invented),
            wrongly,
            removed,
            *rates,
        ]

    header = ["Receiver", "Completions", "Invented", "Caught", "Blamed though real", "Prevented"]
    kinds = (*STATIC, "uses setattr", "dynamic")
    rows = [[kind, *counts([result for result in results if result["kind"] == kind])] for kind in kinds]
    table(
        [*header, "Author's name", "after", "Author's line", "after"],
        [
            *rows,
            ["The first three", *counts([result for result in results if result["kind"] in STATIC])],
            ["All", *counts(results)],
        ],
    )
    fixes = [result["fix"] for result in results if "fix" in result]
    table(
        [
            "With evidence",
            "Lines",
            "First fix is the author's line",
            "Any fix is",
            "First has the author's name",
        ],
        (
            [verdict, len(own), *(sum(fix[key] for fix in own) for key in ("first", "any", "name"))]
            for verdict in ("overconfident", "unaware")
            for own in [[fix for fix in fixes if fix["verdict"] == verdict]]
        ),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environment", type=Path, help="a folder for the packages and the results")
    parser.add_argument("packages", nargs="*", default=list(HELD_OUT))
    parser.add_argument("--windows", type=int, default=8, help="of each package")
    options.add_model(parser)
    arguments = parser.parse_args()
    python, examiner, results = environment(arguments.environment), Examiner(print), []
    completer = Completer(*options.model_and_detector(arguments, COMPLETION, silent))
    for package in arguments.packages:
        files = files_of(package, python)
        names = {str(Path(path).relative_to(python.parents[1])): path for path in files}
        every = in_turn([windows(names[name], files[names[name]]) for name in shuffled(list(names))])
        for number, sites in enumerate(islice(every, arguments.windows)):
            kept = (
                arguments.environment
                / f"invented-{completer.model.identity.fingerprint}-{package}-{number}.json"
            )
            if not kept.exists():
                kept.write_text(json.dumps([trial(site, completer, examiner, str(python)) for site in sites]))
            results += json.loads(kept.read_text())
    report(results)


if __name__ == "__main__":
    main()
