"""Make a whole program of an answer in any shape, and find the lines of it that the prompt gave."""

import ast
import re
import textwrap
import warnings
from collections.abc import Sequence

from caveat.core.alignment import align
from caveat.core.prompt.layouts import ANCHORED, LAYOUTS
from caveat.core.syntax.languages import named
from caveat.core.syntax.normal_form import NormalLine
from caveat.core.syntax.scan import scan_lines, state_at_end
from caveat.core.text import line_end, squeezed
from caveat.trainer.data.task import Task

_FENCE = re.compile(r"^[ \t]*```([\w+#-]*)[ \t]*(?:\n|\Z)", re.MULTILINE)
_TAGS = re.compile(r"^[ \t]*</?(?:fix|bug)>[ \t]*(?:\n|\Z)|</?(?:fix|bug)>", re.MULTILINE)
_DEFINES_BY_WORD = re.compile(r"\s*(?:async\s+)?def\s+(\w+)")
_DEFINES_BY_TYPE = re.compile(
    r"\s*(?!(?:return|new|else|throw|await|assert|yield|case|do)\b)"
    r"[\w@<][\w@<>\[\],.? \t]*[\w>\]]\s+(\w+)\s*\([^;]*?(?:\{|$)"
)
_MOST_AROUND = 30_000  # characters on either side of a span; past that, as in SWE-bench, a window is kept
_AFTER = 2000


def _unfenced(answer: str, task: Task) -> str:
    """The first fenced block. Where the prompt opened the fence, the answer has only its end."""
    language = named(task.language)
    fences = list(_FENCE.finditer(answer))
    if not fences:
        return answer
    above = answer[: fences[0].start()]
    if re.search(r"[(=;]", above) and not fences[0][1] and len(fences) % 2:
        return above
    inside = state_at_end(above, language).inside
    if inside and inside.opener in language.long_quotes:  # an example in a docstring
        return answer
    return (
        answer[fences[0].end() :].partition("```")[0]
        if len(fences) == 1
        else answer[fences[0].end() : fences[1].start()]
    )


def _defined(text: str, task: Task) -> list[str]:
    """The names of the functions that the text defines."""
    language = named(task.language)
    pattern = _DEFINES_BY_WORD if language.offside else _DEFINES_BY_TYPE
    return [match[1] for line in scan_lines(text, language) if (match := pattern.match(line.code))]


def _repaired(answer: str, task: Task, before: str, span: str, after: str) -> str:
    if before.strip():
        # Without a definition in the span, one at the answer's start is the function, or one around it.
        first, names = before.strip().partition("\n")[0], _defined(before, task)[:1]
        opening = re.sub(r"^\s*(?:@.*\s*)*", "", answer).partition("\n")[0]
        redefines = (
            names
            and not _defined(span, task)
            and not named(task.language).offside
            and _defined(opening, task)
        )
        restates = squeezed(answer).startswith(squeezed(first)) or set(names) & set(_defined(answer, task))
        whole = bool(redefines or restates)
    else:
        whole = squeezed(answer).endswith(squeezed(after))
    if whole:
        return answer
    if len(before) > _MOST_AROUND:
        before = LAYOUTS[ANCHORED].at_cursor(before, len(before), named(task.language)).before
    if len(after) > _MOST_AROUND:
        after = after[: line_end(after, _AFTER)]
    if before and not before.endswith("\n"):  # The span begins inside a line.
        return before + answer.strip() + after
    return before + answer.strip("\n") + ("\n" if answer.strip() else "") + after


def python_tree(text: str) -> ast.Module | None:
    """None where it does not parse."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _completed(answer: str, task: Task) -> str:
    language = named(task.language)
    code = [line.code for line in scan_lines(answer, language) if line.code.strip()]
    indented = not code or code[0][0].isspace()
    defines = any(line.startswith(("def ", "async def ", "class ")) for line in code)
    if not language.offside:
        defines = any(name in _defined(answer, task) for name in _defined(task.signature, task)[-1:])
    if not task.signature or (defines and not (language.offside and indented)):
        return answer
    prompt, body = task.prompt.rstrip() + "\n", answer.strip("\n") + "\n"
    if indented or not language.offside:
        return prompt + body
    # The body lost its indentation, or only its first line did when the field was trimmed.
    everywhere = prompt + textwrap.indent(body, "    ")
    return everywhere if python_tree(everywhere) else f"{prompt}    {body}"


def whole_program(answer: str, task: Task) -> str:
    """From a whole function, a body, a fenced block, or just the replacement for the span."""
    answer = _unfenced(answer, task)
    if task.parts:
        return _repaired(_TAGS.sub("", answer), task, *task.parts)
    return _completed(answer, task)


def given_lines(lines: Sequence[NormalLine], task: Task) -> set[int]:
    """The numbers of the lines that are the signature's or, in repair, stand outside the span."""
    language = named(task.language)

    def keys(text: str) -> list[str]:
        return [squeezed(line.code) for line in scan_lines(text, language) if line.code.strip()]

    before, after = (task.parts[0], task.parts[2]) if task.parts else (task.signature, "")
    ours = [squeezed(line.code) for line in scan_lines("\n".join(line.text for line in lines), language)]
    below, end = keys(after), len(ours)
    # From the end first: a brace in the span would otherwise pass for the first one after it.
    while below and end and ours[end - 1] == below[-1]:
        below.pop()
        end -= 1
    pairs = align([[key] for key in ours[:end]], [[key] for key in keys(before) + below])
    given = {lines[index].number for index, _ in pairs} | {line.number for line in lines[end:]}
    if task.signature:  # Also where the answer restates it with other names or types.
        names = _defined(task.signature, task)[-1:]
        given |= {
            line.number for line in lines if not line.depth and names and _defined(line.text, task) == names
        }
    return given
