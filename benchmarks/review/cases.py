"""The held-out cases, as a data set of answers, so that the model reads each once."""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks import shared_data
from caveat.core.labels.diff import label_program
from caveat.core.syntax.languages import named
from caveat.trainer.data.dataset import ANSWERS, Manifest, write_splits
from caveat.trainer.data.rows import REAL_BUG, Answer, AnswerLine, TaskRow
from caveat.trainer.data.task import Task
from caveat.trainer.sources.code.folder import source_files
from caveat.trainer.sources.defects.fixes import window_around
from caveat.trainer.sources.mutations.operators import pick, planted, possible_mutations
from caveat.trainer.sources.mutations.pieces import Piece, as_it_is, pieces, task_of
from caveat.trainer.sources.tables.selection import split_of

WORKING_LINES, MUTATIONS, WINDOW = 20_000, 130, 30


def _answer(kind: str, code: str, rows: Sequence[int], wrong: set[int]) -> Answer:
    texts = code.split("\n")
    return Answer(
        kind, code, None, "", tuple(AnswerLine(row + 1, texts[row], row in wrong, False) for row in rows)
    )


def with_one_mutation(piece: Piece) -> Iterator[Answer]:
    rng = piece.rng
    if mutations := possible_mutations(piece.text, piece.language, set(piece.rows), rng):
        mutation = pick(mutations, rng)
        yield _answer(
            mutation.kind,
            planted(piece.text, [mutation]),
            window_around(piece.rows, mutation.row, WINDOW, rng),
            {mutation.row},
        )


def _real_bugs() -> Iterator[TaskRow]:
    """Each buggy function as its project had it. A line is wrong if the fix changes it, or goes before it."""
    for row in shared_data.rows("tasks", "defects4j"):
        task = Task(row["task_id"], row["dataset"], row["language"], row["prompt"], row["solution"])
        if split_of(task.key) != "test" or not task.parts:
            continue
        code, rng = "".join(task.parts), random.Random(task.key)
        labels = label_program(code, [task.solution], named(task.language), rename=False)
        if wrong := [label.line - 1 for label in labels if label.hallucinated]:
            rows = window_around([label.line - 1 for label in labels], wrong[0], WINDOW, rng)
            yield TaskRow(
                Task(task.id, task.dataset, task.language, "", ""),
                (_answer(REAL_BUG, code, rows, set(wrong)),),
            )


def write_cases(corpus: Path, folder: Path) -> None:
    def rows(split: str) -> Iterator[TaskRow]:
        mutations = 0
        for piece in pieces(source_files(corpus), split, WORKING_LINES, print) if split == "test" else ():
            faulty = list(with_one_mutation(piece)) if mutations < MUTATIONS else []
            mutations += len(faulty)
            yield TaskRow(task_of(piece), (*as_it_is(piece).answers, *faulty))
        yield from _real_bugs() if split == "test" else ()

    write_splits(folder, Manifest(corpus.name, content=ANSWERS), rows)
