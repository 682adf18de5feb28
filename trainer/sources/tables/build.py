"""Build a data set of answers: from generations that exist, or by having the model solve tasks."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from caveat.core.checksums import digest, is_intact, read_sealed, sealed, sealed_text
from caveat.core.storage import write_atomically
from caveat.trainer.data.dataset import ANSWERS, Manifest, write_splits
from caveat.trainer.data.rows import REFERENCE, TaskRow
from caveat.trainer.data.task import Task
from caveat.trainer.runtime.budget import Budget
from caveat.trainer.runtime.overall import SOLVING
from caveat.trainer.runtime.runner import CHARACTERS_A_TOKEN, Runner
from caveat.trainer.sources.tables.selection import Choice, samples_of
from caveat.trainer.sources.tables.spool import Spool
from caveat.trainer.sources.tasks import harness, sandbox
from caveat.trainer.sources.tasks.attempts import Attempt, correct_solutions, labelled, paired
from caveat.trainer.sources.tasks.fault_types import type_by_rule
from caveat.trainer.sources.tasks.votes import with_types

_TASKS_DESPITE_THE_BUDGET = 20
_TASKS_A_WORKER = 24
_COST_OF_AN_ANSWER = 130  # in tokens of a prompt


def _write(
    folder: Path,
    manifest: Manifest,
    choices: Sequence[Choice],
    row_of: Callable[[Choice], TaskRow],
    runner: Runner,
) -> None:
    writers: Counter[str] = Counter()
    done = 0

    def rows(split: str) -> Iterator[TaskRow]:
        nonlocal done
        for choice in (choice for choice in choices if choice.split == split):
            runner.progress("Labelling", done, len(choices))
            done += 1
            row = with_types(row_of(choice), lambda task, answer: [type_by_rule(answer.error)])
            writers.update(answer.model for answer in row.answers if answer.model != REFERENCE)
            yield row

    write_splits(folder, replace(manifest, content=ANSWERS, writers=writers), rows)


def build_from_generations(
    spool: Spool,
    choices: Sequence[Choice],
    writers: Collection[str],
    source: str,
    folder: Path,
    runner: Runner,
    run_tests: bool = False,
) -> None:
    """With `run_tests`, tests narrow the patches of failing answers."""

    def row_of(choice: Choice) -> TaskRow:
        task, chosen = spool.task(choice.key), samples_of(spool, choice.key, writers)[: choice.samples]
        solutions = correct_solutions(task, spool.attempts(choice.key))
        row = labelled(task, chosen, solutions)
        if run_tests:
            from caveat.trainer.sources.defects.answers import with_patches

            return with_patches(row, solutions, folder)
        return row

    _write(folder, Manifest(source, skipped_rows=spool.skipped), choices, row_of, runner)


def _solve(spool: Spool, names: dict[str, str], folder: Path, runner: Runner, budget: Budget) -> None:
    from caveat.trainer.sources.tasks.prompts import question
    from caveat.trainer.sources.tasks.solver import solved

    missing = [key for key, name in names.items() if not is_intact(folder / name)]
    asked = sum(len(question(spool.task(key))) for key in missing) / CHARACTERS_A_TOKEN
    cost = asked + _COST_OF_AN_ANSWER * len(missing)
    runner.forecast(f"solving {len(missing):,} tasks", cost, 8000 * len(missing), folder, budget)
    needed = list(names)[:_TASKS_DESPITE_THE_BUDGET]
    jobs = ((names[key], spool.task(key)) for key in missing if budget.left or key in needed)
    runner.progress(SOLVING, len(names) - len(missing), len(names))
    for done, _ in enumerate(
        runner.run(solved, jobs, folder, _TASKS_A_WORKER), len(names) - len(missing) + 1
    ):
        runner.progress(SOLVING, done, len(names))


def _failure(task: Task, code: str, folder: Path) -> str:
    path = folder / "cache" / "tests" / digest(task, code)
    if (stored := read_sealed(path)) is None:
        write_atomically(path, sealed(stored := harness.failure(task, code).encode()))
    return stored.decode()


def build_from_tasks(
    spool: Spool,
    choices: Sequence[Choice],
    run_tests: bool,
    source: str,
    folder: Path,
    runner: Runner,
    budget: Budget,
) -> None:
    names = {choice.key: digest(spool.task(choice.key)) for choice in choices}
    answers = runner.cache(folder) / "answers"
    if run_tests and not sandbox.offline():
        runner.warn("this system cannot take the network from the tests: they run with it")
    _solve(spool, names, answers, runner, budget)

    def row_of(choice: Choice) -> TaskRow:
        task = spool.task(choice.key)
        attempt = Attempt(runner.name, sealed_text(answers / names[choice.key]))
        if run_tests and harness.can_test(task):
            error = _failure(task, attempt.code, folder)
            attempt = replace(attempt, passed=not error, error=error)
        row = labelled(task, paired(task, [attempt]), [task.solution])
        return row if row.answers[0].failing else replace(row, answers=row.answers[:1])

    solved = [choice for choice in choices if is_intact(answers / names[choice.key])]
    _write(
        folder, Manifest(source, runner.model.identity, skipped_rows=spool.skipped), solved, row_of, runner
    )


def build_from_tested_tasks(
    spool: Spool, choices: Sequence[Choice], source: str, folder: Path, runner: Runner, budget: Budget
) -> None:
    """The model completes each Python function as it would in an editor."""
    from caveat.trainer.sources.defects.bodies import SAMPLES, exercise_of, is_an_exercise
    from caveat.trainer.sources.defects.build import build_tested

    tasks = ((spool.task(choice.key), choice.split) for choice in choices)
    exercises = (exercise_of(task, split) for task, split in tasks if is_an_exercise(task))
    build_tested(exercises, SAMPLES * len(choices), source, runner, folder, budget)
