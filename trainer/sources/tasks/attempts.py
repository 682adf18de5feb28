"""Label the answers to a task against its closest correct solution."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from caveat.core.labels.diff import Label, closest_labels
from caveat.core.syntax.languages import named
from caveat.core.syntax.normal_form import NormalLine, normal_lines
from caveat.trainer.data.rows import REFERENCE, Answer, AnswerLine, TaskRow
from caveat.trainer.data.task import Task
from caveat.trainer.sources.tasks.programs import given_lines


@dataclass(frozen=True)
class Attempt:
    """An answer before it is labelled."""

    model: str
    code: str  # a whole program or function
    passed: bool | None = None  # None where no test was run
    error: str = ""
    reference: str = ""  # a correct solution that came with it


def correct_solutions(task: Task, attempts: Sequence[Attempt]) -> list[str]:
    codes = [
        *(attempt.reference for attempt in attempts),
        task.solution,
        *(attempt.code for attempt in attempts if attempt.passed),
    ]
    return [code for code in dict.fromkeys(codes) if code.strip()]


def paired(task: Task, attempts: Sequence[Attempt]) -> list[Attempt]:
    """Failing and correct ones in turn. References stand in where too few of the models' own pass."""
    failing, correct = (
        [attempt for attempt in attempts if bool(attempt.passed) == side] for side in (False, True)
    )
    known = {attempt.code for attempt in attempts}
    spare = [code for code in correct_solutions(task, failing) if code not in known]
    correct += [Attempt(REFERENCE, code, True) for code in spare[: max(len(failing) - len(correct), 0)]]
    turns = range(max(len(failing), len(correct)))
    return [attempt for turn in turns for attempt in (*failing[turn : turn + 1], *correct[turn : turn + 1])]


def labelled(task: Task, chosen: Sequence[Attempt], references: Sequence[str]) -> TaskRow:
    @cache
    def normal(code: str) -> list[NormalLine]:
        return normal_lines(code, named(task.language))

    answers = []
    for attempt in chosen:
        lines = normal(attempt.code)
        labels = [Label(line.number, line.text, False) for line in lines]
        if not attempt.passed:
            labels = closest_labels(lines, [normal(code) for code in references], rename=True)
        given = given_lines(lines, task)
        own = (
            AnswerLine(label.line, label.text, label.hallucinated, label.line in given) for label in labels
        )
        answers.append(Answer(attempt.model, attempt.code, attempt.passed, attempt.error, tuple(own)))
    return TaskRow(task, tuple(answers))
