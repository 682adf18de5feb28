"""Replay real commits through `caveat check --base`: as they are, and with one mistake planted in each.

    python -m benchmarks.review.commits WORK REPOSITORY...

The repositories are local clones. Their dependencies are those of benchmarks/evidence/packages.py.
"""

import argparse
import json
import os
import random
import re
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.evidence.bare import bare_reports
from benchmarks.evidence.packages import environment
from benchmarks.tables import table
from caveat.cli import options
from caveat.core.checking import changes
from caveat.core.checking.run import run_check
from caveat.core.checking.targets import Selection, Target
from caveat.core.engine import Engine
from caveat.core.files.git import run_git
from caveat.core.requests import Origin
from caveat.core.syntax.scan import pieces, scan_lines
from caveat.trainer.evaluation.defects import hit
from caveat.trainer.sources.mutations.operators import pick, planted, possible_mutations

COMMITS_A_REPOSITORY, MOST_LINES = 40, 50
KINDS = ("invented name", "mutation")


def commits_of(repository: Path) -> Iterator[str]:
    """The latest that add some lines of Python, and at most 50."""
    for entry in (
        run_git(repository, "log", "--no-merges", "--format=%x00%H", "--numstat").decode().split("\0")[1:]
    ):
        if 0 < sum(map(int, re.findall(r"(?m)^(\d+)\t\d+\t.*\.py$", entry))) <= MOST_LINES:
            yield entry.partition("\n")[0]


def with_mistake(target: Target, kind: str, rng: random.Random) -> tuple[str, int] | None:
    """The text and the row. An invented name is that of a member or of a function that is called."""
    if kind == "mutation":
        mutations = possible_mutations(target.text, target.language, set(target.rows), rng)
        mutation = pick(mutations, rng) if mutations else None
        return mutation and (planted(target.text, [mutation]), mutation.row)
    lines, sites = scan_lines(target.text, target.language), []
    for row in (row for row in target.rows if not lines[row].quoted):
        code = lines[row].code
        strings = [
            range(piece.start, piece.end) for piece in pieces(code, target.language) if piece.kind == "string"
        ]
        for found in re.finditer(r"(?<=\.)[a-z]\w+\b(?! ?=[^=])|(?<!def )(?<!class )\b[a-z]\w+(?=\()", code):
            if not any(found.start() in string for string in strings):
                sites.append((row, lines[row].start + found.end()))
    if not sites:
        return None
    row, end = rng.choice(sites)
    return target.text[:end] + rng.choice(["_all", "_value", "_from"]) + target.text[end:], row


def replay(commit: str, turn: int, engine: Engine, arguments: argparse.Namespace) -> dict[str, Any] | None:
    run_git(Path(), "checkout", "--quiet", "--force", commit)
    selection, rng = changes.in_git([], (), f"{commit}~"), random.Random(commit)
    targets = [target for load in selection.loaders if (target := load()).language.name == "python"]

    def check(chosen: list[Target]) -> Any:
        selection = Selection([partial(replace, target) for target in chosen])
        return run_check(engine, selection, options.check_options(arguments))

    def bare(target: Target) -> set[int]:
        origin = Origin(str(target.place), arguments.python)
        return {found.start[0] for found in bare_reports(engine.checker_pool, target.text, "python", origin)}

    checked = check(targets)
    if not (lines := sum(len(file.lines) for file in checked.files)):
        return None
    result = {
        "lines": lines,
        "flags": [f"{file.location(line)}: {line.record.text.strip()}" for file, line in checked.flagged],
        "evidence": any(line.findings for _, line in checked.flagged),
        "bare": any(bare(target) & {*target.rows} for target in targets),
    }
    choices = (
        (kind, target)
        for kind in KINDS[:: -1 if turn % 2 else 1]
        for target in rng.sample(targets, len(targets))
    )
    for kind, target in choices:
        if mistake := with_mistake(target, kind, rng):
            wrong, row = replace(target, text=mistake[0]), mistake[1]
            checked = check([wrong, *(other for other in targets if other is not target)])
            (line,) = (line for line in checked.files[0].lines if line.record.line == row + 1)
            every = [other for file in checked.files for other in file.lines]
            is_mistake = np.array([other is line for other in every])
            return result | {
                "kind": kind,
                "flagged": line.record.flagged,
                "bare found": row in bare(wrong),
                "listed": line.record.flagged or any(line is other for _, other in checked.suspects),
                "among the riskiest": hit(is_mistake, np.array([other.score for other in every])),
                "by chance": hit(is_mistake, None),
            }
    return result


def report(results: list[dict[str, Any]]) -> None:
    counts = (sum(bool(result[key]) for result in results) for key in ("flags", "evidence", "bare"))
    table(
        ["Commits", "Lines of code", "Draw a flag", "By evidence", "The bare checker's"],
        [[len(results), sum(result["lines"] for result in results), *counts]],
    )
    keys = ("flagged", "bare found", "listed", "among the riskiest", "by chance")
    by_kind = {kind: [result for result in results if result.get("kind") == kind] for kind in KINDS}
    table(
        ["Planted", "Commits", *keys],
        (
            [kind, len(own), *(f"{sum(result[key] for result in own) / len(own):.0%}" for key in keys)]
            for kind, own in by_kind.items()
        ),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the packages, the checkouts and the results")
    parser.add_argument("repositories", type=Path, nargs="+")
    options.add_review(parser)
    arguments, results = parser.parse_args(), []
    folder, repositories = arguments.folder.absolute(), [path.absolute() for path in arguments.repositories]
    arguments.python = str(environment(folder / "python"))

    def replayed(repository: Path) -> Iterator[dict[str, Any]]:
        if not (checkout := folder / "checkouts" / repository.name).exists():
            subprocess.run(["git", "clone", "--quiet", "--shared", repository, checkout], check=True)
        os.chdir(checkout)
        for turn, commit in enumerate(commits_of(repository)):
            if not (kept := folder / f"commit-{commit}.json").exists():
                kept.write_text(json.dumps(replay(commit, turn, engine, arguments)))
            yield from filter(None, [json.loads(kept.read_text())])

    with options.engine() as engine:
        for repository in repositories:
            results += islice(replayed(repository), COMMITS_A_REPOSITORY)
    report(results)


if __name__ == "__main__":
    main()
