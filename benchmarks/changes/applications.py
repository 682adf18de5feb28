"""Check applications whole, and then with invented members planted in them.

    python -m benchmarks.changes.applications WORK

Each finding is printed, to be labelled in faults.tsv, and one that is not listed there counts as false. A
planted member counts as invented where the bare checker says that its receiver lacks it.
"""

import argparse
import csv
import json
import random
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from benchmarks.changes.projects import Project, add_arguments, projects_in
from benchmarks.evidence.bare import bare_reports
from benchmarks.evidence.invented import Site, dots_in
from benchmarks.tables import table
from caveat.core.evidence.checker_pool import CheckerPool
from caveat.core.evidence.project import text_at
from caveat.core.records import UNKNOWN_ATTRIBUTE
from caveat.core.requests import EvidenceRequest, Origin
from caveat.core.syntax.languages import of_file
from caveat.core.syntax.scan import scan_lines

SITES = 180  # in each project; no more than three in a file
_BEFORE, _AFTER = ("get", "to", "is", "load"), ("all", "value", "name", "data", "list", "count", "at")


def invented(name: str, others: list[str], rng: random.Random) -> str:
    """Half are the real name with another word, and half a member of something else in the project."""
    if rng.random() < 0.5:
        return rng.choice(others)
    words = [rng.choice(_BEFORE), name] if rng.random() < 0.5 else [name, rng.choice(_AFTER)]
    return "_".join(words) if name.islower() else words[0] + words[1][0].upper() + words[1][1:]


def _question(path: Path, text: str, rows: list[int]) -> EvidenceRequest:
    return EvidenceRequest(text, of_file(path).name, Origin(str(path)), tuple(rows), 600, reviewed=True)


def whole(project: Project, pool: CheckerPool) -> tuple[int, list[tuple[str, str]]]:
    """The lines of code, and each finding's place and message."""
    count, found = 0, []
    for path in project.files():
        text = text_at(path)
        rows = [row for row, line in enumerate(scan_lines(text, of_file(path))) if line.code.strip()]
        findings = pool.findings(_question(path, text, rows))
        found += ((f"{path.relative_to(project.root)}:{one.row + 1}", one.message) for one in findings)
        count += len(rows)
    return count, found


def plantings(project: Project) -> Iterator[tuple[Site, str, EvidenceRequest]]:
    """Each real member, the name that is put in its place, and the question about its line."""
    rng, sites = (
        random.Random(project.name),
        {path: dots_in(path) for path in project.files() if text_at(path)},
    )
    others = sorted({site["name"] for own in sites.values() for site in own if site["name"][0].islower()})
    chosen = [(path, site) for path, own in sites.items() for site in rng.sample(own, min(len(own), 3))]
    for path, site in sorted(rng.sample(chosen, min(len(chosen), SITES)), key=lambda pair: pair[0]):
        lines, name = text_at(path).split("\n"), invented(site["name"], others, rng)
        line, start = lines[site["row"]], site["column"]
        rest = line[start + len(site["name"]) :]
        if site["name"][0] == "_" or re.match(r"\s*from ", line) or re.match(r"\s*(?::[^=]+)?=[^=]", rest):
            continue
        lines[site["row"]] = line[:start] + name + rest
        yield site, name, _question(path, "\n".join(lines), [site["row"]])


def planted(project: Project, pool: CheckerPool) -> Iterator[dict[str, object]]:
    texts = map(text_at, project.files())
    models = {
        name for text in texts for name in re.findall(r"class (\w+)\([^)]*(?:Model|Base\b|Schema)", text)
    }
    for site, name, question in plantings(project):
        start = site["column"]
        bare = bare_reports(pool, question.text, question.language, question.origin)
        said = next((one.message for one in bare if one.end == (site["row"], start + len(name))), "")
        findings = pool.findings(question) if said else []
        yield {
            "line": question.text.split("\n")[site["row"]].strip(),
            "name": name,
            "bare": said.partition("\n")[0],
            "on a model": bool(models & {*re.findall(r"`(\w+)` has no", said)}),
            "caught": any(one.kind == UNKNOWN_ATTRIBUTE and one.start == start for one in findings),
        }


def row_of(name: str, counts: Counter[str]) -> list[object]:
    return [
        name,
        *(counts[key] for key in ("lines", "false", "real", "bare", "planted")),
        f"{counts['caught']} of {counts['known']}",
        f"{counts['caught on a model']} of {counts['on a model']}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser)
    arguments, rows = parser.parse_args(), dict[str, Counter[str]]()
    (folder := arguments.work.resolve() / "checked").mkdir(exist_ok=True)
    with Path(__file__).with_name("faults.tsv").open() as file:
        faults = {(row["commit"], row["place"]) for row in csv.DictReader(file, delimiter="\t")}
    for project in projects_in(arguments):
        if not (kept := folder / f"{project.name}.json").exists():
            project.check_out(project.commit)
            with closing(CheckerPool()) as pool:
                kept.write_text(
                    json.dumps([*whole(project, pool), project.bare().total(), list(planted(project, pool))])
                )
        lines, found, bare, trials = json.loads(kept.read_text())
        for place, message in found:
            print(project.name, project.commit, place, message, sep="\t")
        real, known = (
            sum((project.commit, place) in faults for place, _ in found),
            [one for one in trials if one["bare"]],
        )
        rows[project.name] = Counter(
            {
                "lines": lines,
                "false": len(found) - real,
                "real": real,
                "bare": bare,
                "planted": len(trials),
                "known": len(known),
                "caught": sum(one["caught"] for one in known),
                "on a model": sum(one["on a model"] for one in known),
                "caught on a model": sum(one["caught"] and one["on a model"] for one in known),
            }
        )
    table(
        [
            "",
            "Lines of code",
            "False findings",
            "Real ones",
            "The bare checker's errors",
            "Planted",
            "Caught, of those that it sees",
            "On models",
        ],
        [*(row_of(*pair) for pair in rows.items()), row_of("All", sum(rows.values(), Counter[str]()))],
    )


if __name__ == "__main__":
    main()
