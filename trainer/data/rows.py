"""The rows of a data set: passages with their completions, or tasks with their answers.

The names of the fields are the keys of the stored JSON.
"""

from dataclasses import dataclass

from caveat.core.context.snippets import Snippet
from caveat.core.prompt.layouts import LAYOUTS
from caveat.core.prompt.window import Window
from caveat.core.syntax.languages import named
from caveat.trainer.data.task import Task

REFERENCE = "reference"  # stands for the model in a correct solution that was added as a sample
PLANTED, WORKING = "planted slips", "working code"  # and these in people's code, changed and as it is
REAL_BUG = "real bug"


@dataclass(frozen=True)
class Patch:
    """A small change that makes failing code work. Lines are numbered as in the record that holds it."""

    # Each line that it edits, and the column of the first character that changes, where that is known.
    edits: tuple[tuple[int, int | None], ...]
    blamed: int | None = None  # the line that the traceback names


@dataclass(frozen=True)
class LabelledLine:
    index: int  # among the completion's lines, blank ones included
    text: str  # the completion's part of the line
    hallucinated: bool
    exact: bool  # the author's next line to the letter, with every line before it so too
    wrong_at: int | None  # in `text`: the first character that differs, where the author's line is known
    breaks_syntax: bool


@dataclass(frozen=True)
class Sample:
    """One completion."""

    offset: int  # in the passage's text
    after: str
    max_lines: int
    reference: str
    written: str  # before fitting
    ended: bool  # by a special token
    tokens: tuple[int, ...]  # in the vocabulary of the manifest's model
    lines: tuple[LabelledLine, ...]
    votes: tuple[tuple[float, ...], ...] = ()  # for each token; the project that gave them is not stored
    passed: bool | None = None  # None where it was not tested
    patch: Patch | None = None


@dataclass(frozen=True)
class Row:
    """One passage."""

    id: str
    path: str
    group: str
    language: str
    text: str
    samples: tuple[Sample, ...]
    name: str = ""  # of the file in its project
    snippets: tuple[Snippet, ...] = ()

    def window(self, sample: Sample, layout: str) -> Window:
        snippets = self.snippets if LAYOUTS[layout].uses_project else ()
        return Window(
            self.text[: sample.offset], sample.after, named(self.language), path=self.name, snippets=snippets
        )

    @property
    def counts(self) -> dict[str, int]:
        """What it adds to its split in the manifest."""
        lines = [sample.lines for sample in self.samples]
        return {
            "completions": len(lines),
            "lines": sum(map(len, lines)),
            "later_lines": sum(len(own[1:]) for own in lines),
            "hallucinated": sum(
                line.hallucinated if sample.passed is None else not sample.passed
                for sample in self.samples
                for line in sample.lines
            ),
        }

    @property
    def files(self) -> set[tuple[str, str]]:
        """The group and path of each source file behind it."""
        return {(self.group, self.path)}


@dataclass(frozen=True)
class AnswerLine:
    line: int  # from 1
    text: str
    hallucinated: bool
    given: bool  # by the prompt
    wrong_at: int | None = None  # in `text`: the first wrong character, where that is known


@dataclass(frozen=True)
class Answer:
    model: str
    code: str
    passed: bool | None
    error: str
    lines: tuple[AnswerLine, ...]
    type: str | None = None  # of its hallucination, where it has one
    patch: Patch | None = None
    # The folder of its project and its file's name there. N-grams are counted in it, as long as it exists.
    place: tuple[str, str] | None = None
    # Its writer's samples for the same task, grouped by what they return: their sizes, the largest first.
    groups: tuple[int, ...] = ()

    @property
    def failing(self) -> bool:
        """By its tests, or by its labels where no test was run."""
        return any(line.hallucinated for line in self.lines) if self.passed is None else not self.passed

    @property
    def written(self) -> list[AnswerLine]:
        return [line for line in self.lines if not line.given]


@dataclass(frozen=True)
class TaskRow:
    task: Task
    answers: tuple[Answer, ...]

    @property
    def counts(self) -> dict[str, int]:
        """What it adds to its split in the manifest."""
        written = [line for answer in self.answers for line in answer.written]
        return {
            "tasks": 1,
            "samples": len(self.answers),
            "failing": sum(answer.failing for answer in self.answers),
            "given_lines": sum(len(answer.lines) for answer in self.answers) - len(written),
            "lines": len(written),
            "hallucinated": sum(line.hallucinated for line in written),
        }

    @property
    def files(self) -> set[tuple[str, str]]:
        return set()
