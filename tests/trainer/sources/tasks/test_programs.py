"""Answers in each shape, what the prompt gave, and how a task is put to the model."""

import textwrap

import pytest

from caveat.core.checksums import sealed
from caveat.core.syntax.languages import named
from caveat.core.syntax.normal_form import normal_lines
from caveat.trainer.data.task import Task
from caveat.trainer.sources.tasks.attempts import Attempt, labelled
from caveat.trainer.sources.tasks.programs import given_lines, whole_program
from caveat.trainer.sources.tasks.prompts import chunks_of, question
from caveat.trainer.sources.tasks.solver import solved
from support.scripted import ScriptedModel

SIGNATURE = 'def sign(n):\n    """Return the sign."""\n'
BODY = "    if n < 0:\n        return -1\n    return 1\n"
SYNTHESIS = Task("a", "", "python", SIGNATURE, SIGNATURE + BODY)
BEFORE, AFTER = "int f(int n) {\n    if (n > 0) {\n", "    }\n    return n;\n}\n"
SPAN = "        if (n > 9) {\n            return f(n - 9);\n        }\n"
REPAIR = Task("b", "", "java", f"{BEFORE}<bug>\n        n++;\n</bug>\n{AFTER}", BEFORE + SPAN + AFTER)


@pytest.mark.parametrize(
    "answer",
    [
        SIGNATURE + BODY,
        BODY,
        BODY.strip(),
        textwrap.dedent(BODY),
        f"Sure (here it is):\n```python\n{SIGNATURE}{BODY}```\nIt returns the sign.",
        f"```\n{BODY}",
        f"```python\n{BODY[:-1]}```",
        f"{SIGNATURE}{BODY}```\nDone.",
    ],
)
def test_a_synthesis_in_any_shape(answer):
    assert whole_program(answer, SYNTHESIS) == SYNTHESIS.solution


@pytest.mark.parametrize("answer", [REPAIR.solution, SPAN, f"```java\n{SPAN}```", f"<fix>\n{SPAN}</fix>"])
def test_a_repair_in_any_shape(answer):
    assert whole_program(answer, REPAIR) == REPAIR.solution


def test_an_empty_restated_or_inline_repair_gives_a_whole_program():
    assert whole_program("", REPAIR) == BEFORE + AFTER
    restated = "@Override\npublic long f(long n) {\n    return n;\n}"
    assert whole_program(restated, REPAIR) == restated
    assert whole_program(renamed := restated.replace(" f(", " g("), REPAIR) == renamed
    python = Task("d", "", "python", "if ready(a):\n<bug>\n    go()\n</bug>\n", "")
    assert whole_program("    if not ready(b): go()", python) == "if ready(a):\n    if not ready(b): go()\n"
    assert (
        whole_program("a + 1", Task("c", "", "java", "int g() { return <bug>a</bug>; }", ""))
        == "int g() { return a + 1; }"
    )


def given(code, task):
    return sorted(given_lines(normal_lines(code, named(task.language)), task))


def test_the_lines_that_the_prompt_gave():
    assert given(SYNTHESIS.solution, SYNTHESIS) == [1]
    assert given("import math\ndef sign(x: int) -> int:\n    return 1\n", SYNTHESIS) == [2]
    assert given(REPAIR.solution, REPAIR) == [1, 2, 6, 7, 8]
    assert given(REPAIR.solution.replace("n > 0", "n > 1"), REPAIR) == [1, 6, 7, 8]


def chunks(task, code, as_answer):
    (answer,) = labelled(task, [Attempt("m", code, True)], []).answers
    return list(chunks_of(task, answer, as_answer))


def test_a_dropped_docstring_is_read_as_a_comment():
    (chunk,) = chunks(SYNTHESIS, "def sign(n):\n" + BODY, False)
    assert (chunk.window.before, chunk.row, chunk.text) == (
        "# Return the sign.\ndef sign(n):\n",
        1,
        BODY[:-1],
    )
    assert chunks(SYNTHESIS, SYNTHESIS.solution, False)[0].window.before == SIGNATURE


@pytest.mark.parametrize(
    "ending", ["Fix it.", "def f():\n<bug>\n    return 1\n</bug>\n" + "z = 3\n" * 10_000]
)
@pytest.mark.parametrize("as_answer", [False, True])
def test_a_long_prompt_is_windowed(ending, as_answer):
    task = Task("swe", "", "python", "The issue: it crashes.\n" + "x = compute(1)\n" * 10_000 + ending, "")
    code = whole_program("    return 2\n", task)
    (chunk,) = chunks(task, code, as_answer)
    assert chunk.text == "    return 2"
    assert len(chunk.question + chunk.window.before) < 5000
    assert len(code) < 10_000


class Answering(ScriptedModel):
    def chat_prompt(self, question, begun):
        self.asked = question, begun.before
        return self.prompt(begun)


@pytest.mark.parametrize(
    ("task", "script"),
    [
        (SYNTHESIS, BODY + "```\nThis returns the sign."),
        (SYNTHESIS, BODY + "\n\nprint(sign(2))\n"),
        (SYNTHESIS, BODY[:-1]),
        (REPAIR, SPAN + AFTER),
        (REPAIR, f"<bug>\n{SPAN}</bug>\n{AFTER}"),
    ],
)
def test_a_solution_ends_with_its_code_and_is_read_as_it_was_asked(task, script):
    model = Answering(script)
    assert list(solved(model, [("name", task)])) == [("name", sealed(task.solution.encode()))]
    (chunk,) = chunks(task, task.solution, True)
    assert (chunk.question, chunk.window.before) == model.asked
    assert "code only" in question(task)
