"""Put a task to a model, and put an answer before it to read: as that answer, or as a file."""

import re
from collections.abc import Iterator
from dataclasses import replace

from caveat.core.context.sources import Project
from caveat.core.features.chunks import Chunk, chunks
from caveat.core.prompt.window import Window
from caveat.core.syntax.languages import named
from caveat.core.text import line_end, line_start
from caveat.trainer.data.rows import Answer
from caveat.trainer.data.task import Task

# All in characters.
_BEFORE, _SPAN, _AFTER = 1200, 1200, 400
_DESCRIPTION = 1600
_LINES_BEGUN = 3


def _head(text: str, size: int) -> str:
    return text if len(text) <= size else text[: line_start(text, size) or size] + "...\n"


def _tail(text: str, size: int) -> str:
    return (
        text
        if len(text) <= size
        else "...\n" + (text[line_end(text, len(text) - size) + 1 :] or text[-size:])
    )


def _description(text: str) -> str:
    """A long one keeps its beginning, which says what is wanted, and its end, which leads into the code."""
    text = text.strip("\n")
    if len(text) <= _DESCRIPTION:
        return text
    return _head(text, _DESCRIPTION // 2).removesuffix("...\n") + _tail(text, _DESCRIPTION // 2)


def question(task: Task) -> str:
    language = task.language.capitalize()
    if task.parts:
        before, span, after = task.parts
        code = f"{_tail(before, _BEFORE)}<bug>\n{_head(span, _SPAN)}</bug>\n{_head(after, _AFTER)}"
        if comment := re.search(r"/\*.*?\*/", task.file, re.DOTALL):
            code = f"{_head(comment[0], _BEFORE // 2)}\n{code}"
        instruction = f"This {language} code has a bug between <bug> and </bug>. Rewrite that part to fix it."
    elif task.signature:
        instruction, code = f"Write this {language} function.", _description(task.prompt)
    else:
        return f"{_description(task.prompt)}\n\nAnswer with {language} code only."
    return f"{instruction} Answer with code only.\n\n```{task.language}\n{code.rstrip()}\n```"


def given_start(task: Task) -> str:
    """What a program that answers the task begins with."""
    if task.parts:
        return task.parts[0]
    return task.prompt.rstrip() + "\n" if task.signature else ""


def begun(task: Task, program: str) -> Window:
    """The answer as far as the program goes. It opens with the signature, or the lines above the span."""
    start = given_start(task)
    if program.startswith(start):
        # The lines above the span lead the model to go on in place.
        opening = "\n".join(start.split("\n")[-_LINES_BEGUN - 1 :]) if task.parts else task.signature
        program = opening + program[len(start) :]
    return Window(f"```{task.language}\n{_tail(program, 2 * _BEFORE)}", "", named(task.language))


def _preface(task: Task, code: str) -> str:
    """The task as a comment, where the code has dropped its docstring or never had one."""
    prose = [
        line.strip(" \t\"'") for line in _description(task.prompt).split("\n") if line not in task.signature
    ]
    prose, mark = list(filter(None, prose)), named(task.language).line_comment
    if task.parts or not prose or not mark or max(prose, key=len) in code:
        return ""
    return "".join(f"{mark} {line[:400]}\n" for line in prose)


def chunks_of(task: Task, answer: Answer, as_answer: bool, project: Project | None = None) -> Iterator[Chunk]:
    """They hold the lines that the prompt did not give. Their rows count in the answer's code."""
    preface = "" if as_answer else _preface(task, answer.code)
    shift, lines = preface.count("\n"), answer.code.split("\n")
    rows = {line.line - 1 + shift for line in answer.written}
    for chunk in chunks(preface + answer.code, named(task.language), rows, project=project):
        if as_answer:
            window = begun(task, "".join(line + "\n" for line in lines[: chunk.row]))
            chunk = replace(chunk, window=replace(window, after=chunk.window.after), question=question(task))
        yield replace(chunk, row=chunk.row - shift)
