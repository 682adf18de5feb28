"""Give each failing answer a type of fault, by the majority of its judges."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from caveat.core.checksums import digest, is_intact, sealed_text
from caveat.trainer.data.dataset import RULE, read_manifest, read_task_rows, write_splits
from caveat.trainer.data.rows import Answer, TaskRow
from caveat.trainer.data.splits import SPLITS
from caveat.trainer.data.task import Task
from caveat.trainer.runtime.budget import UNLIMITED
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.tasks.fault_types import majority, type_by_rule

_CASES_A_WORKER = 24


def with_types(row: TaskRow, votes: Callable[[Task, Answer], list[str]]) -> TaskRow:
    answers = (
        replace(answer, type=majority(votes(row.task, answer))) if answer.failing else answer
        for answer in row.answers
    )
    return replace(row, answers=tuple(answers))


def vote_on_types(folder: Path, judges: Sequence[str], runner: Runner) -> None:
    """The judges are loaded one after another, and their votes are kept."""
    from caveat.trainer.sources.tasks.judges import Case, judged

    def job(task: Task, answer: Answer) -> tuple[str, Case]:
        case = Case(answer.code.strip(), task.solution.strip(), answer.error)
        return digest(case), case

    def jobs() -> Iterator[tuple[str, Case]]:
        rows = (row for split in SPLITS for row in read_task_rows(folder, split))
        return (job(row.task, answer) for row in rows for answer in row.answers if answer.failing)

    ballots = {}
    for name in dict.fromkeys(judge for judge in judges if judge != RULE):
        judge = replace(runner, name=name)
        box = ballots[name] = judge.cache(folder) / "votes"
        count = sum(not is_intact(box / key) for key, _ in jobs())
        judge.forecast(f"the vote of {name}", 330 * count, 4000 * count, folder, UNLIMITED)
        missing = (pair for pair in jobs() if not is_intact(box / pair[0]))
        for done, _ in enumerate(judge.run(judged, missing, box, _CASES_A_WORKER) if count else (), 1):
            runner.progress(f"Asking {name}", done, count)

    def votes(task: Task, answer: Answer) -> list[str]:
        key = job(task, answer)[0]
        return [
            type_by_rule(answer.error) if name == RULE else sealed_text(ballots[name] / key)
            for name in judges
        ]

    manifest = replace(read_manifest(folder), judges=tuple(judges))
    write_splits(
        folder, manifest, lambda split: (with_types(row, votes) for row in read_task_rows(folder, split))
    )
