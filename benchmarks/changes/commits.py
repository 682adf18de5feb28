"""Replay real commits: as they are, and with one file's or one hunk's changes left out.

    python -m benchmarks.changes.commits WORK

It checks commits out in the clones. Run it again to resume. Each finding on a whole commit is printed, to be
labelled in faults.tsv, and one that is not listed there counts as false.
"""

import argparse
import csv
import json
import random
from collections import Counter
from collections.abc import Iterator
from contextlib import chdir
from itertools import islice
from pathlib import Path
from typing import Any

from benchmarks.changes.projects import Complaint, Project, add_arguments, projects_in
from benchmarks.tables import table
from caveat.core.checking import changes
from caveat.core.checking.run import CheckOptions, run_checkers
from caveat.core.evidence.changes.change import FileChange
from caveat.core.files.git import run_git
from caveat.core.requests import ModelOptions

MOST_FILES, OMISSIONS_TRIED = 25, 2
Result = dict[str, Any]


def commits_of(project: Project) -> Iterator[str]:
    """The latest that change code in its language, and at most 25 such files."""
    log = run_git(
        project.root,
        "log",
        "--no-merges",
        "--min-parents=1",
        "--format=%x00%h",
        "--abbrev=10",
        "--name-only",
        project.commit,
        "--",
        *project.patterns,
    )
    for commit, *names in (entry.split() for entry in log.decode().split("\0")[1:]):
        if len(names) <= MOST_FILES:
            yield commit


def reviewed(base: str) -> list[Result]:
    """With the checkers alone, which give all the findings."""
    report = run_checkers(changes.in_git([], (), base), CheckOptions(ModelOptions()))
    return [
        {
            "place": file.location(line),
            "certain": one.certain,
            "kind": one.kind,
            "message": one.with_cause,
            "text": line.record.text.strip(),
        }
        for file in report.files
        for line in file.lines
        for one in (*line.findings, *line.complaints)
    ]


def omissions(files: list[FileChange], rng: random.Random) -> Iterator[tuple[Path, str | None, str]]:
    """A file, its text with something left out, and what that is. Whole files and hunks take turns."""
    whole = [
        (file.place, file.before if file.old_path else None, "file")
        for file in files
        if len(files) > 1 and file.old_path in (None, file.place)
    ]
    hunks = [
        (
            file.place,
            "\n".join(
                [
                    *file.lines[: hunk.new.start],
                    *file.old_lines[hunk.old.start : hunk.old.stop],
                    *file.lines[hunk.new.stop :],
                ]
            ),
            "hunk",
        )
        for file in files
        for hunk in (file.hunks if file.old_path and file.path and len(file.hunks) > 1 else ())
    ]
    kinds = [rng.sample(kind, len(kind)) for kind in rng.sample([whole, hunks], 2)]
    yield from (kind[turn] for turn in range(OMISSIONS_TRIED) for kind in kinds if turn < len(kind))


def replay(project: Project, commit: str, bare: dict[str, Counter[Complaint]]) -> Result:
    """`bare` keeps the checker's complaints for each commit, since one's parent is often the next."""
    parent = run_git(project.root, "rev-parse", "--short=10", f"{commit}~").decode().strip()
    for name in (parent, commit):
        project.check_out(name)
        bare[name] = bare[name] if name in bare else project.bare()
    result: Result = {
        "commit": commit,
        "found": reviewed(parent),
        "bare": sorted(bare[commit] - bare[parent]),
    }
    (change,) = changes.in_git([project.root], (), parent).changes
    own = [
        file
        for file in change.files
        if file.language.name.startswith(project.language) and file.place.is_relative_to(project.folder)
    ]
    for path, text, what in islice(omissions(own, random.Random(commit)), OMISSIONS_TRIED):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink() if text is None else path.write_text(text)
        complaints = project.bare()
        if complaints - bare[parent]:
            result.setdefault("broken", []).append(
                {
                    "left out": f"{what} of {path.relative_to(project.root)}",
                    "bare": sorted(complaints - bare[parent] - (bare[commit] - bare[parent])),
                    "found": reviewed(parent),
                }
            )
        project.check_out(commit)
    return result


def results_of(project: Project, folder: Path) -> Iterator[Result]:
    bare: dict[str, Counter[Complaint]] = {}
    with chdir(project.root):
        for commit in islice(commits_of(project), project.commits):
            if not (kept := folder / f"{project.name}-{commit}.json").exists():
                kept.write_text(json.dumps(replay(project, commit, bare)))
            yield json.loads(kept.read_text())
        project.check_out(project.commit)


def _findings(result: Result) -> list[Result]:
    return [one for one in result["found"] if one["certain"]]


def row_of(name: str, results: list[Result], faults: set[tuple[str, str]]) -> list[object]:
    """A broken commit counts as caught only by a finding that the whole commit does not draw."""

    def is_caught(result: Result, broken: Result) -> bool:
        return bool(
            {one["message"] for one in _findings(broken)} - {one["message"] for one in _findings(result)}
        )

    every = [(result, broken) for result in results for broken in result.get("broken", ())]
    caused = [(result, broken) for result, broken in every if broken["bare"]]
    return [
        name,
        len(results),
        sum(
            any((result["commit"], one["place"]) not in faults for one in _findings(result))
            for result in results
        ),
        sum(
            any((result["commit"], one["place"]) in faults for one in _findings(result)) for result in results
        ),
        sum(any(not one["certain"] for one in result["found"]) for result in results),
        sum(bool(result["bare"]) for result in results),
        f"{sum(is_caught(*pair) for pair in caused)} of {len(caused)}",
        f"{sum(bool(_findings(broken)) for _, broken in every)} of {len(every)}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser)
    arguments = parser.parse_args()
    (folder := arguments.work.resolve() / "replayed").mkdir(exist_ok=True)
    with Path(__file__).with_name("faults.tsv").open() as file:
        faults = {(row["commit"], row["place"]) for row in csv.DictReader(file, delimiter="\t")}
    by_project = {project: list(results_of(project, folder)) for project in projects_in(arguments)}
    for project, results in by_project.items():
        for commit, one in ((result["commit"], one) for result in results for one in _findings(result)):
            print(project.name, commit, one["place"], one["message"], sep="\t")
    groups = {project.name: results for project, results in by_project.items()}
    for language in ("python", "typescript", ""):
        groups[language or "All"] = [
            one for project, own in by_project.items() if language in project.language for one in own
        ]
    table(
        [
            "",
            "Commits",
            "A false finding",
            "A real one",
            "A checker's suspect",
            "The bare checker complains",
            "Caught, where the omission makes it complain",
            "Caught, where it complains at all",
        ],
        (row_of(name, results, faults) for name, results in groups.items()),
    )


if __name__ == "__main__":
    main()
