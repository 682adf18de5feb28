"""Count the squiggles that an editor shows on whole functions, with evidence and steering, by test result.

    CAVEAT_DATA=... python -m benchmarks.squiggles WORK

WORK holds `tested` and `pytest`, as for recipes/defect_datasets.py. Run it again to resume.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.tables import table
from caveat.core.checksums import digest
from caveat.core.detectors.card import MODEL
from caveat.core.engine import Engine
from caveat.core.requests import DEFAULT_MODEL, NONE, ModelOptions, Origin, Request, Scope
from caveat.core.storage import write_atomically
from caveat.core.syntax.languages import named
from caveat.core.text import indentation
from caveat.trainer.evaluation.defects import mean
from caveat.trainer.sources.defects.bodies import MAX_LINES, PLACEHOLDER, Exercise
from recipes.defect_datasets import package_exercises, task_exercises

TASKS, FUNCTIONS = 200, 100
ATTEMPT, NO_ATTEMPT, UNTESTED = "attempt", "placeholder or unfinished", "not checked by its tests"


@dataclass(frozen=True)
class Written:
    body: str
    kind: str
    passed: bool
    by_detector: list[bool]  # for each line
    by_evidence: list[bool]


def write(engine: Engine, models: ModelOptions, exercise: Exercise, work: Path) -> Written:
    passage, path = exercise.passage, exercise.path
    indent = indentation(passage.text[passage.start :])
    root = path and next(folder for folder in path.parents if folder.parent == work / "tested")
    request = Request(
        exercise.above + indent + exercise.below,
        len(exercise.above + indent),
        named("python"),
        MAX_LINES,
        origin=Origin(str(path), str(work / "pytest/bin/python")) if path else Origin("", sys.executable),
        scope=Scope(str(path), str(root), indexed=True) if path else Scope(),
        models=models,
    )
    completion = engine.complete(request)
    body, lines = indent + completion.text, completion.lines
    code = " ".join(line.record.text[line.start : line.end] for line in lines)
    attempt = code and not PLACEHOLDER.match(code) and body.count("\n") + 1 < MAX_LINES
    passed = bool(attempt) and exercise.test(body).passed
    return Written(
        body,
        UNTESTED if passed and exercise.test(f"{indent}pass").passed else ATTEMPT if attempt else NO_ATTEMPT,
        passed,
        [line.with_findings(()).record.flagged for line in lines],
        [bool(line.findings) for line in lines],
    )


def all_written(
    engine: Engine, models: ModelOptions, exercises: Iterator[Exercise], work: Path
) -> Iterator[Written]:
    folder = work / "squiggles" / digest(engine.models.served(models, False, MODEL).detectors.defect.card)
    for exercise in exercises:
        kept = folder / digest(exercise.above)
        if not kept.exists():
            write_atomically(kept, json.dumps(asdict(write(engine, models, exercise, work))).encode())
        yield Written(**json.loads(kept.read_bytes()))


def report(title: str, written: list[Written]) -> None:
    """By chance, every line is equally likely to be marked, and as many are as Caveat marks."""
    attempts = [one for one in written if one.kind == ATTEMPT]
    passed = np.array([one.passed for one in attempts])
    function = np.repeat(np.arange(len(attempts)), [len(one.by_detector) for one in attempts])
    detector = np.concatenate([one.by_detector for one in attempts])
    evidence = np.concatenate([one.by_evidence for one in attempts])
    marks = {
        "Caveat": detector | evidence,
        "The detector alone": detector,
        "Evidence alone": evidence,
        "Chance": np.full(len(function), (detector | evidence).mean()),
    }
    columns, each = [], np.arange(len(attempts))
    for marked in marks.values():
        counts, right = np.bincount(function, marked), passed[function]
        has_one = np.array([1 - np.prod(1 - marked[function == one]) for one in each])
        columns.append(
            [
                f"{mean(has_one[passed], each[passed]):.0%}",
                f"{mean(marked[right], function[right]):.0%}",
                f"{mean(has_one[~passed], each[~passed]):.0%}",
                f"{mean(counts[~passed], each[~passed]):.2f}",
            ]
        )
    rows = {
        "Passing functions with a squiggle": passed.sum(),
        "Their lines with one": passed[function].sum(),
        "Failing functions with a squiggle": (~passed).sum(),
        "Squiggles in a failing function": (~passed).sum(),
    }
    table([title, "Of", *marks], zip(rows, rows.values(), *columns, strict=True))
    left_out = (f"{sum(one.kind == kind for one in written)} {kind}" for kind in (NO_ATTEMPT, UNTESTED))
    print(f"Left out of {len(written)}: {', '.join(left_out)}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--threads", type=int, default=0)
    arguments = parser.parse_args()
    work, engine = arguments.work.resolve(), Engine(print)
    models = ModelOptions(DEFAULT_MODEL, threads=arguments.threads, large=NONE)
    kinds = {
        "Benchmark tasks": islice(task_exercises(arguments.split), TASKS),
        "Functions of real packages": islice(package_exercises(work, arguments.split), FUNCTIONS),
    }
    for title, exercises in kinds.items():
        report(title, list(all_written(engine, models, exercises, work)))
    engine.unload()


if __name__ == "__main__":
    main()
