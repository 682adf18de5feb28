"""Cut working code into pieces that one window serves, and make each an answer, with mutations or without."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from caveat.core.prompt.layouts import ANCHORED, LAYOUTS
from caveat.core.syntax.languages import Language, of_file
from caveat.core.syntax.scan import scan_lines
from caveat.trainer.data.rows import PLANTED, WORKING, Answer, AnswerLine, TaskRow
from caveat.trainer.data.splits import in_turn
from caveat.trainer.data.task import Task
from caveat.trainer.sources.code.folder import SourceFile, spread
from caveat.trainer.sources.mutations.operators import Mutation, pick, planted, possible_mutations

_FEWEST_LINES = 30
_LARGEST_FILE = 120_000  # characters; larger ones are mostly generated
_WIDEST_LINE = 300
_LINES_A_MUTATION = 7
_WITHOUT_PROJECT = 0.35


@dataclass(frozen=True)
class Piece:
    file: SourceFile
    text: str  # the whole file
    rows: tuple[int, ...]  # those of code, from 0

    @property
    def language(self) -> Language:
        return of_file(self.file.path)

    @property
    def place(self) -> tuple[str, str] | None:
        """Some go without their project, as files outside a repository do."""
        project = self.file.project if self.rng.random() > _WITHOUT_PROJECT else None
        return (str(project.resolve()), self.file.name_in_project) if project else None

    @property
    def rng(self) -> random.Random:
        return random.Random(f"{self.rows[0]} {self.text}")


def _pieces_in(file: SourceFile, text: str) -> Iterator[Piece]:
    lines = scan_lines(text, of_file(file.path)) if len(text) <= _LARGEST_FILE else []
    code = [row for row, line in enumerate(lines) if line.code.strip()]
    strides = groupby(code, lambda row: LAYOUTS[ANCHORED].chunk.target(lines[row].start))
    found = [tuple(rows) for _, rows in strides]
    random.Random(text).shuffle(found)
    for rows in found:
        if len(rows) >= _FEWEST_LINES and all(len(lines[row].text) <= _WIDEST_LINE for row in rows):
            yield Piece(file, text, rows)


def pieces(
    files: Sequence[SourceFile], split: str, lines: int, skipped: Callable[[str], None]
) -> list[Piece]:
    """Of a split's groups in turn, until they hold so many lines of code."""
    chosen = []
    for piece in spread([file for file in files if file.split == split], _pieces_in, skipped):
        if lines <= 0:
            break
        chosen.append(piece)
        lines -= len(piece.rows)
    return chosen


def scattered(piece: Piece) -> Iterable[Mutation]:
    rng = piece.rng
    mutations = possible_mutations(piece.text, piece.language, set(piece.rows), rng)
    for _ in range(len(piece.rows) // _LINES_A_MUTATION):
        if mutations:
            yield (mutation := pick(mutations, rng))
            mutations = [other for other in mutations if abs(other.row - mutation.row) > 2]


def task_of(piece: Piece) -> Task:
    return Task(f"{piece.file.name}:{piece.rows[0] + 1}", piece.file.group, piece.language.name, "", "")


def _answer(piece: Piece, writer: str, found: Iterable[Mutation]) -> TaskRow:
    mutations = {mutation.row: mutation for mutation in found}
    code = planted(piece.text, list(mutations.values()))
    texts = code.split("\n")
    lines = tuple(
        AnswerLine(
            row + 1, texts[row], row in mutations, False, mutations[row].column if row in mutations else None
        )
        for row in piece.rows
    )
    return TaskRow(task_of(piece), (Answer(writer, code, None, "", lines, place=piece.place),))


def as_it_is(piece: Piece) -> TaskRow:
    return _answer(piece, WORKING, ())


def mixed(
    files: Sequence[SourceFile], split: str, mutated: int, clean: int, skipped: Callable[[str], None]
) -> Iterator[TaskRow]:
    """About so many lines with mutations among them, and so many as they are; in turn, in case time runs out.

    The clean ones tell the rate of false alarms, which is far lower among mutations: those draw the doubt.
    """
    faulty, working = list[Piece](), list[Piece]()
    for piece in pieces(files, split, mutated + clean, skipped):
        (faulty if mutated > 0 else working).append(piece)
        mutated -= len(piece.rows)
    return in_turn([(_answer(piece, PLANTED, scattered(piece)) for piece in faulty), map(as_it_is, working)])
