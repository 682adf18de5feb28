"""Build a data set of the model's own function bodies, judged by a project's tests or by tasks' tests."""

from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

from caveat.trainer.data.dataset import TooLittle
from caveat.trainer.data.splits import SPLITS
from caveat.trainer.runtime.budget import Budget
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.code.folder import source_files
from caveat.trainer.sources.defects.blocks import build_from_blocks
from caveat.trainer.sources.defects.bodies import SAMPLES, Exercise, build_from_exercises
from caveat.trainer.sources.defects.packages import exercises_in

_DEFAULT_FUNCTIONS = 300


def build_tested(
    exercises: Iterable[Exercise],
    limit: int | None,
    source: str,
    runner: Runner,
    folder: Path,
    budget: Budget,
) -> None:
    """`limit` counts completions."""
    chosen: list[Exercise] = []
    for exercise in islice(exercises, limit // SAMPLES if limit else _DEFAULT_FUNCTIONS):
        runner.progress("Finding functions with tests", len(chosen), 0)
        chosen.append(exercise)
    if {exercise.passage.split for exercise in chosen} != set(SPLITS):
        raise TooLittle(
            f"{source} has {len(chosen)} short Python functions with tests, "
            "in too few files or tasks to hold some out"
        )
    (build_from_blocks if runner.is_large else build_from_exercises)(chosen, source, runner, folder, budget)


def exercises_of_project(
    project: Path, exclude: Sequence[str], python: str, runner: Runner
) -> Iterable[Exercise]:
    """Split by file. Without `python`, the tests run in the project's `.venv`, or else with `python3`."""
    splits = {file.name: file.split for file in source_files(project, exclude)}
    own = project.resolve() / ".venv/bin/python"
    python = python or (str(own) if own.exists() else "python3")
    return exercises_in(project.resolve(), splits.__getitem__, python, runner.warn, exclude)
