"""The answers and fixes on which the large model's detectors are fitted, as rows of data sets.

Most rows are a pair: failing and passing code for one task, or the two sides of one fix. An answer's own
docstrings are replaced by its task's, and no task's solution stands in for an answer, since both would give
the writer away.
"""

import ast
import random
import re
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from benchmarks import shared_data
from benchmarks.review.cases import WINDOW, with_one_mutation
from caveat.cli.terminal import warn
from caveat.core.syntax.functions import Function, functions_in
from caveat.core.syntax.languages import named
from caveat.core.text import indentation
from caveat.trainer.data.rows import PLANTED, REAL_BUG, WORKING, Answer, AnswerLine, TaskRow
from caveat.trainer.data.splits import in_turn, shuffled
from caveat.trainer.data.task import Task
from caveat.trainer.sources.code.folder import source_files
from caveat.trainer.sources.defects.behaviours import groups_of
from caveat.trainer.sources.defects.bodies import Exercise, exercise_of
from caveat.trainer.sources.defects.fixes import (
    BugFix,
    code_rows,
    fixes_in_history,
    window_around,
    wrong_rows,
)
from caveat.trainer.sources.mutations.operators import pick, planted, possible_mutations
from caveat.trainer.sources.mutations.pieces import Piece, pieces, task_of
from caveat.trainer.sources.tables.selection import split_of
from caveat.trainer.sources.tasks.attempts import Attempt, correct_solutions, labelled
from caveat.trainer.sources.tasks.programs import python_tree
from recipes.defect_datasets import LANGUAGES, SUBTLE, bugsinpy_fixes, table, tasks_in

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_MOST_LINES = 20  # of a function to learn from. A longer one costs more, and has one label all the same.
_PIECES_TO_CHOOSE_FROM = 30_000  # lines


def _with_task_docstrings(code: str, prompt: str) -> str | None:
    """Without the answer's own tests and examples. None where either does not parse."""
    tree, given = (python_tree(textwrap.dedent(text).expandtabs(4)) for text in (code, prompt))
    if not (tree and given):
        return None
    docstrings = {
        node.name: ast.get_docstring(node) for node in ast.walk(given) if isinstance(node, _DEFINITIONS)
    }
    lines = [[line] for line in textwrap.dedent(code).expandtabs(4).split("\n")]
    dropped: list[ast.stmt] = [node for node in tree.body if isinstance(node, ast.Expr | ast.Assert | ast.If)]
    added = {}
    for node in ast.walk(tree):
        if isinstance(node, _DEFINITIONS):
            first = node.body[0]
            if lines[first.lineno - 1][0][: first.col_offset].strip() or getattr(first, "decorator_list", ()):
                continue
            dropped += [first] if ast.get_docstring(node) is not None else []
            if docstring := docstrings.get(node.name):
                added[first.lineno - 1] = textwrap.indent(f'"""{docstring}\n"""', " " * first.col_offset)
    for node in dropped:
        lines[node.lineno - 1 : node.end_lineno] = [[] for _ in lines[node.lineno - 1 : node.end_lineno]]
    for row, docstring in added.items():
        lines[row].insert(0, docstring)
    restated = "\n".join(line for own in lines for line in own).strip("\n") + "\n"
    return restated if python_tree(restated) else None


def _judged(code: str, language: str) -> list[Function]:
    return [function for function in functions_in(code, named(language)) if function.body]


def _documented(code: str, description: str, language: str) -> str | None:
    """With the description as the comment above its first function, in place of any that stood there."""
    first = next((function for function in _judged(code, language) if function.name), None)
    if first is None or not first.heading:
        return None
    lines, top, row = code.split("\n"), first.heading[0].row, first.rows[0]
    mark = f"{indentation(lines[row])}{named(language).line_comment} "
    comment = [mark + text for line in description.split("\n") if (text := line.strip(" \t/*"))]
    return "\n".join([*lines[:top], *comment, *lines[row:]])


def _restated(task: Task, code: str) -> str | None:
    if task.language == "python":
        return _with_task_docstrings(code, task.prompt)
    comment = re.search(r"/\*.*?\*/", task.file or task.prompt, re.DOTALL)
    return _documented(code, comment[0] if comment else "", task.language)


def _pair(task: Task, attempts: Sequence[Attempt], each: int = 1, longest: int = 10_000) -> TaskRow | None:
    """So many failing answers and as many passing ones, by one writer where there is one who gave both."""
    rng, usable = random.Random(task.key), dict[object, Attempt]()
    for attempt in rng.sample(attempts, len(attempts)):
        code = _restated(task, attempt.code)
        if code and len(code) <= longest and (functions := _judged(code, task.language)):
            bodies = tuple(line.text.strip() for function in functions for line in function.body)
            usable.setdefault(bodies, replace(attempt, code=code))
    failing, passing = ([one for one in usable.values() if one.passed == side] for side in (False, True))
    both = {one.model for one in failing} & {one.model for one in passing}
    if not (failing and passing):
        return None
    writer = min(both, key=lambda name: random.Random(task.key + name).random(), default="")
    chosen = [
        one for side in (failing, passing) for one in sorted(side, key=lambda a: a.model != writer)[:each]
    ]
    return labelled(task, chosen, correct_solutions(task, [*usable.values()]))


def _tasks(split: str, *datasets: str) -> Iterator[tuple[Task, list[Attempt]]]:
    """Choices are made by cross-validation, so the tasks of the validation split are held out too."""
    return in_turn(
        [tasks_in(name, *datasets) for name in (["test", "validation"] if split == "test" else [split])]
    )


def answers(work: Path, split: str) -> Iterator[TaskRow | None]:
    """Other models' answers to HumanEval and MBPP."""
    each = 2 if split == "test" else 4
    return (_pair(task, attempts, each) for task, attempts in _tasks(split, "humaneval", "mbpp"))


def repairs(work: Path, split: str) -> Iterator[TaskRow | None]:
    """HumanEval-Java names its tasks by their functions, so those that HumanEval holds out are found so."""
    held_out = {
        name.upper()
        for task, _ in _tasks("test", "humaneval")
        for name in re.findall(r"def (\w+)", task.signature)
    }
    files = {row["task_id"]: row["file"] for row in shared_data.rows("tasks", "humaneval-java")}
    for task, attempts in tasks_in(split, "humaneval-java"):
        if task.id.partition("/")[2] not in held_out:
            compiling = [attempt for attempt in attempts if attempt.error != "does not compile"]
            yield _pair(replace(task, prompt="", file=files[task.id]), compiling, longest=1100)


def _assistants(
    name: str, longest: int, usable: Callable[[dict[str, Any]], bool], prompt: Callable[[str], str] = str
) -> Iterator[TaskRow | None]:
    tasks, attempts = dict[str, Task](), defaultdict(list)
    for row in filter(usable, shared_data.rows_of_file(f"assistants/{name}")):
        tasks.setdefault(
            row["task_id"], Task(row["task_id"], name, row["language"], prompt(row["prompt"]), "")
        )
        attempts[row["task_id"]].append(Attempt(row["model"], row["code"], row["passed"]))
    return (_pair(tasks[key], attempts[key], longest=longest) for key in shuffled(list(tasks)))


def codereval(work: Path, split: str) -> Iterator[TaskRow | None]:
    return _assistants("codereval", 1000, lambda row: row["origin"] != "hallucination")


def bigcodebench(work: Path, split: str) -> Iterator[TaskRow | None]:
    """A task is told in prose, which becomes the docstring. The two writers take turns to fail, or the
    writer alone would tell the result.
    """

    def as_function(prompt: str) -> str:
        return f"def task_func():\n    {prompt.partition('You should write')[0].strip()!r}\n"

    writers = "Qwen2.5-Coder-7B-Instruct", "CodeLlama-13b-Instruct-hf"
    found = _assistants(
        "bigcodebench", 1300, lambda row: row["split"] == "instruct" and row["model"] in writers, as_function
    )
    rows = list(filter(None, found))
    turns = zip(*([row for row in rows if row.answers[0].model == name] for name in writers), strict=False)
    return (row for turn in turns for row in turn)


def realclasseval(work: Path, split: str) -> Iterator[TaskRow | None]:
    """An AttributeError is mostly for a name that the prompt never gave."""
    return _assistants(
        "realclasseval",
        1300,
        lambda row: row["variant"] == "full_docstr" and "has no attribute" not in (row["error"] or ""),
    )


def smollm3(work: Path, split: str) -> Iterator[TaskRow]:
    """Its greedy answer comes first."""
    tasks, attempts = {task.id: task for task, _ in tasks_in(split, "humaneval", "mbpp")}, defaultdict(list)
    for row in shared_data.rows_of_file("assistants/smollm3"):
        attempts[row["task_id"]].append((row["prompt"], Attempt(row["model"], row["code"], row["passed"])))
    for name in filter(attempts.__contains__, tasks):
        task, own = replace(tasks[name], prompt=attempts[name][0][0]), [one for _, one in attempts[name]]
        if python_tree(own[0].code):
            distinct = {one.code.strip(): one for one in own if python_tree(one.code)}
            row = labelled(task, [own[0], *list(distinct.values())[1:]], correct_solutions(task, own))
            first = replace(row.answers[0], groups=groups_of(task, [one.code for one in own]))
            yield replace(row, answers=(first, *row.answers[1:]))


def with_an_example(task: Task) -> Task:
    """MBPP's one sentence does not say what form the result has, so its first test is shown, as is usual."""
    if task.dataset != "mbpp":
        return task
    above, quotes, below = task.prompt.rpartition('"""')
    example = task.tests.strip().partition("\n")[0].removeprefix("assert ").replace("\\", "\\\\")
    return replace(task, prompt=f"{above}Example: {example}\n    {quotes}{below}")


def exercises(split: str) -> Iterator[Exercise]:
    for task, attempts in tasks_in(split, "humaneval", "mbpp"):
        yield exercise_of(with_an_example(task), split, correct_solutions(task, attempts))


def _answer(writer: str, text: str, rows: Iterable[int], wrong: dict[int, int | None]) -> Answer:
    texts = text.split("\n")
    lines = (AnswerLine(row + 1, texts[row], row in wrong, False, wrong.get(row)) for row in rows)
    return Answer(writer, text, None if wrong else True, "", tuple(lines))


def _both_sides(fix: BugFix, writer: str = REAL_BUG, longest: int = _MOST_LINES) -> TaskRow | None:
    """Of a fix within one short function."""
    language = fix.task.language
    wrong = wrong_rows(fix, named(language))
    buggy = [one for one in _judged(fix.buggy, language) if wrong.keys() & {line.row for line in one.body}]
    if len(buggy) != 1 or not wrong.keys() <= {*buggy[0].rows} or len(buggy[0].body) > longest:
        return None
    fixed = [one for one in _judged(fix.fixed, language) if one.name == buggy[0].name and one.whole]
    if not (buggy[0].whole and fixed):
        return None
    same = min(fixed, key=lambda one: abs(one.start - buggy[0].start))
    sides = (writer, fix.buggy, buggy[0], wrong), (WORKING, fix.fixed, same, {})
    return TaskRow(
        fix.task,
        tuple(_answer(who, text, [line.row for line in one.body], rows) for who, text, one, rows in sides),
    )


def _in_any_order(fixes: Iterable[BugFix]) -> Iterator[TaskRow | None]:
    """One row for each task."""
    seen = set()
    for fix in sorted(fixes, key=lambda fix: random.Random(fix.buggy).random()):
        if fix.task.key not in seen and (row := _both_sides(fix)):
            seen.add(fix.task.key)
            yield row


def humanevalpack(work: Path, split: str) -> Iterator[TaskRow | None]:
    return _in_any_order(
        BugFix(task, row["prompt"] + row["buggy_solution"], row["prompt"] + row["canonical_solution"])
        for row in shared_data.rows_of_file("humanevalpack")
        for language in [LANGUAGES.get(row["language"], row["language"])]
        for task in [Task(f"HumanEval/{row['task_id'].partition('/')[2]}", "", language, "", "")]
        if language in ("python", "javascript", "java", "go") and split_of(task.key) == split
    )


def debugbench(work: Path, split: str) -> Iterator[TaskRow | None]:
    def fixes() -> Iterator[BugFix]:
        for row in shared_data.rows_of_file("debugbench"):
            if row["kind"] in SUBTLE and len(row["buggy"]) < 600 and len(row["description"]) < 450:
                task = Task(
                    f"LeetCode/{row['slug']}", "", LANGUAGES.get(row["language"], row["language"]), "", ""
                )
                buggy, fixed = (
                    _documented(row[side].strip() + "\n", row["description"], task.language)
                    for side in ("buggy", "fixed")
                )
                yield from [BugFix(task, buggy, fixed)] if buggy and fixed else ()

    return _in_any_order(fixes())


def condefects(work: Path, split: str) -> Iterator[TaskRow | None]:
    return _in_any_order(
        BugFix(Task(row["task_id"], "condefects", row["language"], "", ""), row["buggy"], row["fixed"])
        for row in shared_data.rows_of_file("condefects")
        if len(row["buggy"]) < 600
    )


def _window(fix: BugFix) -> TaskRow | None:
    """The same 30 lines as the small model is measured on, in their whole file."""
    language = named(fix.task.language)
    wrong, code = wrong_rows(fix, language), code_rows(fix.buggy, language)
    if (first := min(wrong.keys() & set(code), default=None)) is None:
        return None
    rows = window_around(code, first, WINDOW, random.Random(fix.task.key))
    return TaskRow(fix.task, (_answer(REAL_BUG, fix.buggy, rows, wrong),))


def real_bugs(work: Path, split: str) -> Iterator[TaskRow | None]:
    """The test split is BugsInPy's. The others have its other projects, Defects4J and projects' histories."""
    if split == "test":
        return map(_window, bugsinpy_fixes(split))
    defects4j = (
        BugFix(Task(task.id, task.dataset, "java", "", ""), "".join(task.parts or ()), task.solution)
        for task, _ in tasks_in(split, "defects4j")
    )
    names = [row["repository"].partition("/")[2] for row in table("function_histories.tsv")]
    every = [
        bugsinpy_fixes(split),
        defects4j,
        *(fixes_in_history(work / "histories" / name) for name in names),
    ]
    return in_turn([filter(None, map(_both_sides, fixes)) for fixes in every])


def _functions_of(piece: Piece) -> list[Function]:
    rows = set(piece.rows)
    own = [one for one in _judged(piece.text, piece.language.name) if rows.issuperset(one.rows)]
    return piece.rng.sample(own, len(own))


def slips(work: Path, split: str) -> Iterator[TaskRow | None]:
    """The test split has a slip in each 30 lines. The others have a function with one, and without."""
    for piece in pieces(source_files(work / "corpus"), split, _PIECES_TO_CHOOSE_FROM, warn):
        if split == "test":
            answers = [replace(answer, model=PLANTED) for answer in with_one_mutation(piece)]
        else:
            short = (one for one in _functions_of(piece) if 3 <= len(one.body) <= _MOST_LINES)
            rows = {line.row for function in islice(short, 1) for line in function.body}
            if not (mutations := possible_mutations(piece.text, piece.language, rows, piece.rng)):
                continue
            buggy = planted(piece.text, [pick(mutations, piece.rng)])
            row = _both_sides(BugFix(task_of(piece), buggy, piece.text), PLANTED)
            answers = list(row.answers) if row else []
        yield (
            TaskRow(task_of(piece), tuple(replace(one, place=piece.place) for one in answers))
            if answers
            else None
        )


def working(work: Path, split: str) -> Iterator[TaskRow | None]:
    """Two functions from each stretch of released code, whatever their length."""
    for piece in pieces(source_files(work / "corpus")[::-1], split, _PIECES_TO_CHOOSE_FROM, warn):
        found = (_answer(WORKING, piece.text, one.rows, {}) for one in _functions_of(piece)[:2])
        answers = tuple(replace(answer, place=piece.place) for answer in found)
        yield TaskRow(task_of(piece), answers) if answers else None
