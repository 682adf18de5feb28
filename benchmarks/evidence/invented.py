"""Have the model complete after real dots, and see which of its invented members are caught and kept out.

In Python, importing the package tells whether a member exists. In the other languages the bare checker does,
given the author's finished line with the model's name in it. Each result is kept, so a rerun resumes.
"""

import argparse
import json
import random
import re
import statistics
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from benchmarks.evidence.bare import bare_reports
from benchmarks.evidence.packages import HELD_OUT, OTHERS, environment, files_of, sources_of
from benchmarks.tables import table
from caveat.cli import options
from caveat.core.detectors.card import MODEL
from caveat.core.engine import Engine
from caveat.core.evidence.checker_pool import CheckerPool
from caveat.core.evidence.table import checker_for
from caveat.core.files.source import read_source
from caveat.core.records import UNKNOWN_ATTRIBUTE
from caveat.core.requests import EVIDENCE_SECONDS, EvidenceRequest, ModelOptions, Origin, Request
from caveat.core.syntax.languages import of_file
from caveat.core.syntax.scan import pieces, scan_lines
from caveat.trainer.data.splits import in_turn, shuffled

SITES_A_WINDOW = 5, 12
WINDOWS = {"python": 3, "typescript": 8, "go": 3, "java": 3}  # of each package
CHARACTERS_A_WINDOW = 1000
SIDES = "plain", "steered", "ungated"  # The last is steered too, and shows the line however doubtful it is.
Site = dict[str, Any]


def dots_in(path: Path) -> list[Site]:
    text, language, sites = read_source(path), of_file(path), []
    for row, line in enumerate(scan_lines(text, language)):
        strings = [
            range(piece.start, piece.end) for piece in pieces(line.code, language) if piece.kind == "string"
        ]
        for found in re.finditer(r"[\w)\]]\.([A-Za-z_]\w*)", line.code):
            if not re.match(r"\s*(import|package)\b", line.code) and not any(
                found.start(1) in s for s in strings
            ):
                sites.append({"row": row, "column": found.start(1), "name": found[1]})
    return sites


def windows(path: Path, sites: list[Site] | None) -> Iterator[list[Site]]:
    """Sites on lines whose rest can be cut off, in groups that share a prompt's beginning."""
    sites, rng = dots_in(path) if sites is None else sites, random.Random(path.name)
    lines, by_row = scan_lines(read_source(path), of_file(path)), {}
    for site in rng.sample(sites, len(sites)):
        line, following = lines[site["row"]], lines[site["row"] + 1 :][:1]
        alone = not line.quoted and all(line.brackets == below.brackets for below in following)
        alone = alone and all(mark == "{" and path.suffix != ".py" for _, mark in line.brackets[-1:])
        if alone and line.text.isascii() and line.code.rstrip() == line.text and not line.text.endswith("\\"):
            by_row[site["row"]] = site | {"path": str(path), "start": line.start, "line": line.text}
    groups = [
        list(rows) for _, rows in groupby(sorted(by_row), lambda row: lines[row].start // CHARACTERS_A_WINDOW)
    ]
    for rows in rng.sample(groups, len(groups)):
        if len(rows) >= SITES_A_WINDOW[0]:
            yield [by_row[row] for row in sorted(rng.sample(rows, min(len(rows), SITES_A_WINDOW[1])))]


@cache
def _words_near(folder: Path) -> set[str]:
    paths = (path for path in folder.rglob("*") if of_file(path).is_code and path.is_file())
    return {word for path in paths for word in re.findall(r"\w+", path.read_text(errors="replace"))}


def judged(checker_pool: CheckerPool, site: Site, written: str, origin: Origin, package: Path) -> str:
    """A name is "unheard of" if its receiver's type is not known, and the package has no such word."""
    name, left = re.findall(r"^\w*", written)[0], site["line"][: site["column"]]
    assigned = re.fullmatch(r"\s*[\w.]+", left) and re.match(r"\w+\s*(?::[^=]+)?=[^=]", written)
    if name in ("", site["name"]) or (assigned and "real" in site):  # A Python line may make the member.
        return ""
    if site.get("real") is not None:
        return "" if name in site["real"] else "invented"
    if "real" not in site:
        text, language = read_source(Path(site["path"])), of_file(Path(site["path"])).name
        start, checker = site["start"] + site["column"], checker_for(language)
        reports = bare_reports(
            checker_pool, text[:start] + name + text[start + len(site["name"]) :], language, origin
        )
        place = site["row"], site["column"] + len(name)
        if checker and any(
            found.end == place and checker.kind_of(found) != "bad-arguments" for found in reports
        ):
            return "invented"
        control = bare_reports(
            checker_pool, text[:start] + "zzz" + text[start + len(site["name"]) :], language, origin
        )
        if any(found.end == (site["row"], site["column"] + 3) for found in control):
            return ""  # The type is known, and has the member.
    return (
        ""
        if name in _words_near(package) or any(hasattr(kind, name) for kind in (str, list, dict, set))
        else "unheard of"
    )


def trial(
    site: Site, engine: Engine, models: ModelOptions, python: str, package: Path, steered_first: bool
) -> dict[str, Any]:
    text, column, language = read_source(Path(site["path"])), site["column"], of_file(Path(site["path"]))
    offset, origin = site["start"] + column, Origin(site["path"], python)
    request = Request(
        text[:offset] + text[site["start"] + len(site["line"]) :],
        offset,
        language,
        max_lines=1,
        models=models,
    )
    # Without a project or a pause to read in, the prompt is the file alone, and nearby sites share it.
    written = engine.complete(replace(request, automatic=True, interactive=True)).text
    whole = request.text[:offset] + written + request.text[offset:]
    began = time.perf_counter()
    report = engine.checker_pool.examine(
        EvidenceRequest(whole, language.name, origin, (site["row"],), EVIDENCE_SECONDS)
    )
    result = {
        "kind": site.get("kind", "any"),
        "line": site["line"][:column] + written,
        "evidence seconds": time.perf_counter() - began,
        "caught": any(found.kind == UNKNOWN_ATTRIBUTE and found.start == column for found in report.findings),
        "verdict": judged(engine.checker_pool, site, written, origin, package),
    }
    typing = replace(request, gate=True, partial=True, automatic=True, interactive=True)
    sides = [("plain", typing), ("steered", replace(typing, origin=origin))][:: -1 if steered_first else 1]
    sides.append(("ungated", replace(request, automatic=True, interactive=True, origin=origin)))
    for name, asked in sides:
        # As before typing.
        engine.checker_pool.examine(
            EvidenceRequest(request.text, language.name, origin, (0,), EVIDENCE_SECONDS)
        )
        began = time.perf_counter()
        shown = engine.complete(asked).text
        result[f"{name} seconds"], result[f"{name} text"] = time.perf_counter() - began, shown
    for name, _ in sides:
        result[name] = judged(engine.checker_pool, site, result[f"{name} text"], origin, package)
    return result


def report(language: str, results: list[dict[str, Any]]) -> None:
    def counts(chosen: list[dict[str, Any]]) -> list[int]:
        by = {
            verdict: [result for result in chosen if result["verdict"] == verdict]
            for verdict in ("invented", "unheard of", "")
        }
        caught = {verdict: sum(result["caught"] for result in found) for verdict, found in by.items()}
        ghost = (sum(result[side] == "invented" for result in chosen) for side in SIDES)
        return [
            len(chosen),
            len(by["invented"]),
            caught["invented"],
            len(by["unheard of"]),
            caught["unheard of"],
            caught[""],
            *ghost,
        ]

    kinds = sorted({result["kind"] for result in results} - {"any"})
    table(
        [
            language,
            "Completions",
            "Invented",
            "caught",
            "Unheard of",
            "caught",
            "Others blamed",
            "In ghost text",
            "steered",
            "steered, without the gate",
        ],
        [
            *([kind, *counts([result for result in results if result["kind"] == kind])] for kind in kinds),
            ["All", *counts(results)],
        ],
    )
    shown = [result for result in results if result["plain text"]]
    for title, chosen in (("all requests", results), ("those that show something", shown)):
        plain, steered = (
            statistics.median(result[f"{side} seconds"] for result in chosen) for side in ("plain", "steered")
        )
        print(
            f"Median latency of {title}: {plain * 1000:.0f} ms, and {steered / plain - 1:+.0%} with steering"
        )
    evidence = statistics.median(result["evidence seconds"] for result in results)
    print(f"Median time to evidence: {evidence * 1000:.0f} ms\n")


def packages_of(
    language: str, folder: Path
) -> Iterator[tuple[str, Path, str, dict[Path, list[Site] | None]]]:
    if language == "python":
        python = environment(folder / "python")
        for name in HELD_OUT:
            files = {Path(path): sites for path, sites in files_of(name, python).items()}
            yield name, min(files, key=lambda path: len(path.parts)).parent, str(python), dict(files)
    for name in OTHERS.get(language, ()):
        paths = sources_of(name, language, folder)
        root = folder / paths[0].relative_to(folder).parts[0]
        yield (
            root.name,
            root,
            "",
            dict.fromkeys(path for path in paths if "test" not in str(path.relative_to(root)).lower()),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the packages and the results")
    parser.add_argument("languages", nargs="*", default=list(WINDOWS))
    options.add_model(parser)
    arguments = parser.parse_args()
    with options.engine() as engine:
        identity = engine.models.served(
            models := options.model_options(arguments), False, MODEL
        ).model.identity
        for language in arguments.languages:
            results = []
            for name, root, python, files in packages_of(language, arguments.folder.absolute()):
                by_name = {path.relative_to(root).as_posix(): path for path in files}
                every = in_turn(
                    [windows(by_name[key], files[by_name[key]]) for key in shuffled(list(by_name))]
                )
                for number, sites in enumerate(islice(every, WINDOWS[language])):
                    kept = arguments.folder / f"invented-{identity.fingerprint}-{name}-{number}.json"
                    if not kept.exists():
                        trials = [
                            trial(site, engine, models, python, root, turn % 2 == 1)
                            for turn, site in enumerate(sites)
                        ]
                        kept.write_text(json.dumps(trials))
                    results += json.loads(kept.read_text())
            report(language, results)


if __name__ == "__main__":
    main()
