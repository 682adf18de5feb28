"""Count the squiggles that an editor shows on whole functions, with evidence and steering, by test result.

    CAVEAT_DATA=... python -m benchmarks.squiggles WORK [--large]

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
from caveat.core.records import Completion
from caveat.core.requests import DEFAULT_MODEL, LARGE_MODEL, NONE, ModelOptions, Origin, Request, Scope
from caveat.core.storage import structured, write_atomically
from caveat.core.syntax.chatter import is_placeholder
from caveat.core.syntax.languages import named
from caveat.core.text import indentation
from caveat.trainer.evaluation.defects import mean
from caveat.trainer.sources.defects.bodies import Exercise
from recipes.defect_datasets import package_exercises
from recipes.function_sources import exercises

TASKS, FUNCTIONS = 200, 100
ATTEMPT, NO_ATTEMPT, UNTESTED = "attempt", "placeholder or unfinished", "not checked by its tests"


@dataclass(frozen=True)
class Written:
    body: str
    kind: str
    passed: bool
    by_detector: list[bool]  # for each line
    by_evidence: list[bool]


def _request(models: ModelOptions, exercise: Exercise, work: Path) -> Request:
    passage, path = exercise.passage, exercise.path
    indent = indentation(passage.text[passage.start :])
    root = path and next(folder for folder in path.parents if folder.parent == work / "tested")
    return Request(
        exercise.above + indent + exercise.below,
        len(exercise.above + indent),
        named("python"),
        origin=Origin(str(path), str(work / "pytest/bin/python")) if path else Origin("", sys.executable),
        scope=Scope(str(path), str(root), indexed=True) if path else Scope(),
        models=models,
    )


def _marks(block: Completion) -> list[bool]:
    return [line.with_findings(()).record.flagged for line in block.lines]


def _judged(exercise: Exercise, request: Request, block: Completion) -> Written:
    indent = request.text[len(exercise.above) : request.offset]
    body, code = (
        indent + block.text,
        " ".join(line.record.text[line.start : line.end] for line in block.lines),
    )
    attempt = code and not is_placeholder(code) and not block.unfinished
    passed = bool(code) and exercise.test(body).passed
    return Written(
        body,
        UNTESTED if passed and exercise.test(f"{indent}pass").passed else ATTEMPT if attempt else NO_ATTEMPT,
        passed,
        _marks(block),
        [bool(line.findings) for line in block.lines],
    )


def all_written(
    engine: Engine, models: ModelOptions, exercises: Iterator[Exercise], work: Path
) -> Iterator[Written]:
    """What the large model writes does not depend on its detector, so a new one only judges it again."""
    served = engine.models.served(models, True, MODEL)
    card = (served.functions.for_model if served.functions else served.detectors.defect).card
    folder = work / "squiggles" / digest(served.names.reader, served.functions is None and card)
    for exercise in exercises:
        request, kept = _request(models, exercise, work), folder / digest(exercise.above)
        if not kept.exists():
            block = engine.complete(request)
            stored = [digest(card), asdict(block), asdict(_judged(exercise, request, block))]
            write_atomically(kept, json.dumps(stored).encode())
        judged_by, fields, written = json.loads(kept.read_bytes())
        if judged_by != digest(card):
            written["by_detector"] = _marks(engine.with_verdict(request, structured(fields, Completion)))
            write_atomically(kept, json.dumps([digest(card), fields, written]).encode())
        yield Written(**written)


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
    print(f"Left out of {len(written)}: {', '.join(left_out)}")
    tested = np.array([one.passed for one in written if one.kind != UNTESTED])
    print(
        f"Of all {len(tested)} that tests check, {mean(tested, np.arange(len(tested))):.0%} pass.\n",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--large", action="store_true", help="have the large model write and judge")
    parser.add_argument("--tasks", type=int, default=TASKS)
    parser.add_argument("--functions", type=int, default=FUNCTIONS)
    parser.add_argument("--threads", type=int, default=0)
    arguments = parser.parse_args()
    work, engine = arguments.work.resolve(), Engine(print)
    models = ModelOptions(
        DEFAULT_MODEL, threads=arguments.threads, large=LARGE_MODEL if arguments.large else NONE
    )
    kinds = {
        "Benchmark tasks": (exercises(arguments.split), arguments.tasks),
        "Functions of real packages": (package_exercises(work, arguments.split), arguments.functions),
    }
    for title, (every, count) in kinds.items():
        if count:
            report(title, list(all_written(engine, models, islice(every, count), work)))
    engine.unload()


if __name__ == "__main__":
    main()
