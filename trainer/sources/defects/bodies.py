"""Have the model write function bodies as it does in an editor, and judge each by running tests."""

import ast
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path

from caveat.core.checksums import digest, read_sealed, sealed
from caveat.core.context.sources import REACH, Project, sources_at
from caveat.core.llm.completion_decoder import CompletionDecoder
from caveat.core.prompt.layouts import LAYOUTS, PROJECT, snippets_for
from caveat.core.storage import write_atomically
from caveat.core.syntax.chatter import is_placeholder
from caveat.core.syntax.languages import named
from caveat.core.text import indentation
from caveat.trainer.data.rows import Patch, Sample
from caveat.trainer.data.task import Task
from caveat.trainer.runtime.budget import UNLIMITED, Budget
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.code.build import build_dataset
from caveat.trainer.sources.code.cuts import Cut, Passage
from caveat.trainer.sources.code.folder import SourceFile
from caveat.trainer.sources.defects.patches import small_patch
from caveat.trainer.sources.tasks.harness import Outcome, outcome_in_python
from caveat.trainer.sources.tasks.programs import python_tree

SAMPLES = 3  # of each body; the first is greedy
MAX_LINES = 16
_PYTHON = named("python")


@dataclass(frozen=True)
class Exercise:
    """A Python function without its body. A body is whole lines, with their indentation."""

    passage: Passage
    solutions: tuple[str, ...]  # bodies that are known to pass
    test: Callable[[str], Outcome]  # Its line counts from the body's first.
    above: str  # all of its file's text, of which the passage holds a part
    below: str
    path: Path | None = None  # A task has no file.
    task: Task | None = None
    place: tuple[str, str] | None = None  # as an answer has it


def passage_for(file: SourceFile, above: str, body: str, below: str, project: Project = ()) -> Passage:
    """The cursor stands after the indentation of the body's first line."""
    text, indent = above + below, indentation(body)
    window = LAYOUTS[PROJECT].at_cursor(text, len(above), _PYTHON)
    cursor = len(window.before) + len(indent)
    seeds = [0, *(int(digest(above, number), 16) for number in range(1, SAMPLES))]
    return Passage(
        file.name,
        file.group,
        file.split,
        _PYTHON,
        window.before + body,
        tuple(Cut(cursor, MAX_LINES, "", body[len(indent) :], seed) for seed in seeds),
        below[:REACH],
        start=len(window.before),
        above=above[-2 * REACH :],
        name=file.name_in_project if project else "",
        snippets=snippets_for(replace(window, sources=sources_at(text, len(above), project))),
        project=project,
    )


def _body_in(program: str, task: Task, indent: str) -> str:
    """That of the task's function, with the program's imports and helpers moved into it."""
    name, tree = task.signature.rpartition("def ")[2].partition("(")[0], python_tree(program)
    above: list[ast.stmt] = []
    body: list[ast.stmt] = []
    for node in tree.body if tree else ():
        if isinstance(node, ast.FunctionDef) and node.name == name:
            body = node.body[1:] if ast.get_docstring(node) else node.body
        elif (
            not isinstance(node, ast.Expr | ast.Assert)
            and ast.unparse(node).partition("\n")[0] not in task.prompt
        ):
            above.append(node)
    return textwrap.indent("\n".join(map(ast.unparse, above + body)), indent) if body else ""


def is_an_exercise(task: Task) -> bool:
    return task.language == "python" and bool(task.signature and task.tests.strip())


def exercise_of(task: Task, split: str, programs: Sequence[str] = ()) -> Exercise:
    """`programs` are further correct solutions."""
    above = task.prompt.rstrip() + "\n"
    indent = indentation(above.rstrip().rpartition("\n")[2]) or "    "

    def test(body: str) -> Outcome:
        outcome = outcome_in_python(task, above + body)
        return replace(outcome, line=outcome.line and outcome.line - above.count("\n"))

    bodies = (_body_in(program, task, indent) for program in (task.solution, *programs))
    passage = passage_for(SourceFile(Path(task.id), task.id, task.key, split), above, f"{indent}pass", "\n")
    return Exercise(passage, tuple(filter(None, bodies)), test, above, "\n", task=task)


def remembered(test: Callable[[str], Outcome], subject: object, folder: Path) -> Callable[[str], Outcome]:
    """The test, with its outcomes kept on disk. `subject` is all else that they depend on."""

    def outcome(code: str) -> Outcome:
        path = folder / "cache" / "outcomes" / digest(subject, code)
        if (stored := read_sealed(path)) is None:
            passed, line = astuple(test(code))
            write_atomically(path, sealed(stored := f"{passed:d} {line or 0}".encode()))
        passed, line = map(int, stored.split())
        return Outcome(bool(passed), line or None)

    return outcome


def _is_an_attempt(decoder: CompletionDecoder) -> bool:
    """A placeholder is none. Nor is a body that the model had not ended: it lacks lines, and may be right."""
    state, last = decoder.state, decoder.stop.lines[-1]
    following = next((line for line in state.text[last.end :].split("\n") if line.strip()), None)
    ended = state.ended if following is None else len(indentation(following)) < len(decoder.window.left)
    code = " ".join(line.code for line in decoder.stop.lines).strip()
    return ended and not is_placeholder(code)


def _judged(exercise: Exercise, samples: Mapping[str, Sample], folder: Path) -> Iterator[Sample]:
    test = remembered(exercise.test, exercise.passage.id, folder)
    passing = [body for body in samples if test(body).passed]
    if passing and test(indentation(passing[0]) + "pass").passed:
        return  # These tests run the function without checking it.
    for body, sample in samples.items():
        if body in passing:
            yield replace(sample, passed=True)
            continue
        patch = small_patch(body, [*exercise.solutions, *passing], _PYTHON, lambda other: test(other).passed)
        indent, blamed = len(indentation(body)), test(body).line
        edits = tuple(
            (line - 1, column and max(column - indent, 0) if line == 1 else column)
            for line, column in patch.edits
        )
        yield replace(sample, passed=False, patch=Patch(edits, blamed and blamed - 1))


def build_from_exercises(
    exercises: Sequence[Exercise], source: str, runner: Runner, folder: Path, budget: Budget = UNLIMITED
) -> None:
    by_passage = {exercise.passage.id: exercise for exercise in exercises}

    def judge(
        passage: Passage, samples: Sequence[Sample], decoders: Sequence[CompletionDecoder]
    ) -> list[Sample]:
        """A repeated body stays untested."""
        distinct: dict[str, Sample] = {}
        for sample, decoder in zip(samples, decoders, strict=True):
            if sample.lines and _is_an_attempt(decoder):
                distinct.setdefault(decoder.window.left + decoder.stop.text, sample)
        judged = {sample.tokens: sample for sample in _judged(by_passage[passage.id], distinct, folder)}
        return [judged.pop(sample.tokens, sample) for sample in samples]

    passages = [exercise.passage for exercise in by_passage.values()]
    build_dataset(passages, source, runner, folder, budget, judge)
