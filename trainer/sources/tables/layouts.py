"""Read a row as a task and its answer, in the layout of Collu-Bench, of generations, or of tasks."""

import ast
import json
import re
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

from caveat.core.files.source import refusal
from caveat.core.labels.diff import MAX_LINES
from caveat.core.syntax.languages import named, of_file
from caveat.core.syntax.scan import pieces
from caveat.core.text import with_lf
from caveat.trainer.data.task import Task
from caveat.trainer.sources.tasks.attempts import Attempt
from caveat.trainer.sources.tasks.programs import whole_program

_MOST_FEEDBACK = 2000  # characters, from the end
_TRUE, _FALSE = (
    {"true", "1", "1.0", "yes", "y", "pass", "passed"},
    {"false", "0", "0.0", "no", "n", "fail", "failed"},
)


class BadRow(Exception):
    """The message says what is wrong with the row."""


@dataclass(frozen=True)
class Layout:
    name: str
    signs: tuple[str, ...]  # any of these columns tells the layout
    needed: tuple[str, ...]
    prompt: str = "prompt"
    solution: str = "solution"
    code: str = ""
    reference: str = ""
    error: str = "error"


COLLU_BENCH = Layout(
    "Collu-Bench",
    signs=("model_output", "closest_gt", "hallucination_token_index"),
    needed=("task_id", "model_output", "closest_gt"),
    prompt="question",
    solution="answer",
    code="model_output",
    reference="closest_gt",
    error="execution",
)
GENERATIONS = Layout(
    "generations",
    ("code", "passed", "model"),
    ("task_id", "code", "solution"),
    code="code",
    reference="solution",
)
TASKS = Layout("tasks", ("prompt", "solution", "tests"), ("task_id", "prompt", "solution"))
_LAYOUTS = (COLLU_BENCH, GENERATIONS, TASKS)

COLUMNS = frozenset(
    {"dataset", "language", "file", "question", "answer", "execution", "error", "meta"}.union(
        *(layout.signs + layout.needed for layout in _LAYOUTS)
    )
)


def layout_of(columns: Collection[str]) -> Layout | None:
    return next((layout for layout in _LAYOUTS if set(layout.signs) & set(columns)), None)


def _text(fields: dict[str, Any], column: str) -> str:
    value = fields.get(column)
    if isinstance(value, float) and value.is_integer():  # A table of numbers with a gap stores them so.
        value = int(value)
    if isinstance(value, dict | list):
        raise BadRow(f"its {column} is not text")
    missing = value is None or value != value
    return "" if missing else with_lf(str(value)).removeprefix("\ufeff").encode(errors="replace").decode()


def _name(fields: dict[str, Any], column: str) -> str:
    return unicodedata.normalize("NFKC", _text(fields, column)).strip()


def _code(fields: dict[str, Any], column: str) -> str:
    text = _text(fields, column)
    if reason := refusal(text) or (
        f"it is over {MAX_LINES:,} lines" if text.count("\n") > MAX_LINES else None
    ):
        raise BadRow(f"its {column} is refused: {reason}")
    return text


def _feedback(fields: dict[str, Any], column: str) -> str:
    value = fields.get(column)
    text = json.dumps(value, default=str) if isinstance(value, dict | list) else _text(fields, column)
    return text[-_MOST_FEEDBACK:]


def _passed(fields: dict[str, Any]) -> bool | None:
    word = _text(fields, "passed").strip().lower()
    if word and word not in _TRUE | _FALSE:
        raise BadRow(f"its passed is {word[:20]!r}, not true or false")
    return word in _TRUE if word else None


def _language(fields: dict[str, Any], dataset: str, file: str, code: str) -> str:
    if given := _text(fields, "language").strip():
        return named(given).name
    if (by_name := of_file(PurePath(file))).grammar:
        return by_name.name
    if re.search(r"java(?!script)|defects4j", dataset, re.IGNORECASE):
        return "java"
    for piece in reversed(list(pieces(code, named("python")))):  # SQL in a string ends its lines so too.
        code = code[: piece.start] + code[piece.end :] if piece.kind == "string" else code
    in_braces = re.search(r";[ \t]*(?:\}[ \t]*)*$", code, re.MULTILINE)
    return "java" if in_braces and not re.search(r"^\s*def \w", code, re.MULTILINE) else "python"


def _meta(fields: dict[str, Any]) -> dict[str, Any]:
    """A struct in Parquet; saved as CSV, it is JSON or Python's own notation."""
    meta = fields.get("meta")
    if isinstance(meta, str):
        with suppress(ValueError, RecursionError):
            meta = json.loads(meta)
    if isinstance(meta, str) and meta.strip():
        try:
            meta = ast.literal_eval(
                re.sub(r"\barray\((\[.*?\]),\s*dtype=object\)", r"\1", meta, flags=re.DOTALL)
            )
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError) as error:
            raise BadRow("its meta cannot be read") from error
    return meta if isinstance(meta, dict) else {}


def _question(meta: dict[str, Any]) -> tuple[str, str]:
    """The prompt and the solution, as far as Collu-Bench's `meta` has them."""
    parts = ("buggy_function_before", "buggy_lines", "buggy_function_after")
    texts = {name: _text(meta, name) for name in meta if not isinstance(meta[name], dict | list)}
    if any(texts.get(name) for name in parts):
        before, span, after = (re.sub(r"(?<=[^\n])\Z", "\n", texts.get(name, "")) for name in parts)
        return f"{before}<bug>\n{span}</bug>\n{after}", texts.get("fixed_lines", "")
    return next(filter(None, map(texts.get, ("start_code", "text", "issue", "fn_def"))), ""), ""


def read_row(fields: dict[str, Any], layout: Layout) -> tuple[Task, Attempt | None]:
    id, dataset = _name(fields, "task_id"), _name(fields, "dataset")
    prompt, solution = _text(fields, layout.prompt), _code(fields, layout.solution)
    meta = _meta(fields) if layout is COLLU_BENCH and not prompt.strip() else {}
    if meta:
        prompt, fixed = _question(meta)
        solution = solution or _code({"fixed_lines": fixed}, "fixed_lines")
    code = solution or _text(fields, layout.reference)
    around = prompt + "\n" if meta and "</bug>" in prompt else ""
    language = _language(fields, dataset, str(meta.get("file_path") or ""), around + code)
    task = Task(id, dataset, language, prompt, "", _text(fields, "tests"), _text(fields, "file"))
    for column in layout.needed:
        # Deleting the span is a repair too.
        may_be_empty = task.parts and column in ("model_output", "closest_gt") and fields.get(column) == ""
        if not _text(fields, column).strip() and not may_be_empty:
            raise BadRow(f"it has no {column}")
    if solution.strip():
        task = replace(task, solution=whole_program(solution, task))
    if not layout.code:
        return task, None
    code, reference = (
        whole_program(_code(fields, column), task) for column in (layout.code, layout.reference)
    )
    passed = False if layout is COLLU_BENCH else _passed(fields)
    model = _name(fields, "model") or "unknown"
    return task, Attempt(model, code, passed, _feedback(fields, layout.error), reference)
