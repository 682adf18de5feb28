"""The Python API: what the commands of the same names do, on text. The model is loaded on first use."""

import logging
import os
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from caveat.core.checking.run import CheckOptions, run_check
from caveat.core.checking.targets import Selection, Surroundings, Target
from caveat.core.detectors.card import COMPLETION, DEFECT, REVIEW
from caveat.core.detectors.store import require_role
from caveat.core.errors import CaveatError
from caveat.core.files.copies import forget_excluded
from caveat.core.files.policy import Policy
from caveat.core.files.source import refusal
from caveat.core.labels.diff import Label, label_program
from caveat.core.project_settings import FileSettings, Overrides, resolve_settings
from caveat.core.records import LineRecord
from caveat.core.requests import (
    AUTO,
    INFILL_CHOICES,
    MOST_LINES,
    Check,
    ModelOptions,
    Request,
)
from caveat.core.syntax.languages import Language, named, of_file
from caveat.core.text import offset_of, with_lf

if TYPE_CHECKING:
    from caveat.core.engine import Engine

_ONE_AT_A_TIME = threading.Lock()
_LOG = logging.getLogger("caveat")


@dataclass(frozen=True)
class Completed:
    model: str
    detector: str
    text: str  # to insert at the cursor, with LF line ends
    lines: tuple[LineRecord, ...]
    large_model: str | None = None
    unfinished: bool = False  # It was cut short at a loop or at `max_lines`.


def _text(code: str) -> str:
    if not isinstance(code, str):
        raise CaveatError(f"the code must be a string, not {type(code).__name__}")
    text = with_lf(code).removeprefix("\ufeff")
    if reason := refusal(text):
        raise CaveatError(f"the code is refused: {reason}")
    return text


def _language(language: str | None, path: str | os.PathLike[str] | None, text: str) -> Language:
    return of_file(Path(path), text) if path and not language else named(language or "python")


def _choice(what: str, name: str, choices: Sequence[str]) -> str:
    if name not in choices:
        raise CaveatError(f"the {what} {name!r} is none of {', '.join(choices)}")
    return name


def _settings(
    path: str | os.PathLike[str] | None,
    sensitivity: str | None,
    context: str | None,
    evidence: bool | None,
    exclude: Sequence[str],
) -> tuple[Path | None, FileSettings]:
    """The file and its settings, unless it may not be read."""
    globs = (exclude,) if isinstance(exclude, str) else tuple(exclude)
    file, policy = Path(path).expanduser() if path else None, Policy(globs, Path.cwd())
    forget_excluded(_LOG.warning)
    if file:
        policy.require(file)
    return file, resolve_settings(file, Overrides(sensitivity, context, evidence, globs))


@cache
def _engine() -> "Engine":
    from caveat.core.engine import Engine  # `label`, and every command, import this file.

    return Engine(_LOG.warning)


def _models(
    model: str, large: str, detector: str | None, device: str, threads: int, infill: str
) -> ModelOptions:
    infill, named = _choice("infill", infill, INFILL_CHOICES), detector and str(detector)
    return ModelOptions(str(model), device, threads, infill, str(large), named)


def complete(
    code: str,
    line: int | None = None,
    column: int | None = None,
    *,
    language: str | None = None,
    path: str | os.PathLike[str] | None = None,
    max_lines: int | None = None,
    gate: bool = False,
    sensitivity: str | None = None,
    evidence: bool | None = None,
    python: str = "",
    model: str = "",
    detector: str | None = None,
    device: str = "auto",
    threads: int = 0,
    infill: str = AUTO,
    context: str | None = None,
    exclude: Sequence[str] = (),
    large_model: str = "",
    attempt: int = 0,
) -> Completed:
    """Complete at a position, counted from 1; by default at the end of the line, or of the code."""
    text = _text(code)
    if max_lines is not None and not 1 <= max_lines <= MOST_LINES:
        raise CaveatError(f"max_lines must be from 1 to {MOST_LINES}")
    file, settings = _settings(path, sensitivity, context, evidence, exclude)
    request = Request(
        text,
        offset_of(text, line, column),
        _language(language, path, text),
        max_lines or 0,
        gate,
        settings.sensitivity,
        settings.origin(file, python),
        scope=settings.scope(file),
        models=_models(model, large_model, detector, device, threads, infill),
        attempt=attempt,
    )
    require_role(request.models.detector, COMPLETION, DEFECT)
    with _ONE_AT_A_TIME:
        completion = _engine().complete(request)
    assert completion.served_by
    records = tuple(scored.record for scored in completion.lines)
    return Completed(
        **vars(completion.served_by), text=completion.text, lines=records, unfinished=completion.unfinished
    )


def check(
    code: str,
    lines: Iterable[int] | None = None,
    *,
    language: str | None = None,
    path: str | os.PathLike[str] | None = None,
    sensitivity: str | None = None,
    evidence: bool | None = None,
    python: str = "",
    model: str = "",
    detector: str | None = None,
    device: str = "auto",
    threads: int = 0,
    context: str | None = None,
    exclude: Sequence[str] = (),
    large_model: str = "",
    time_limit: float | None = None,
) -> list[LineRecord]:
    """A record for each line of code; or only for these lines, counted from 1."""
    text = _text(code)
    rows = Check.rows if lines is None else sorted(number - 1 for number in lines)
    file, settings = _settings(path, sensitivity, context, evidence, exclude)
    around = Surroundings(settings.sensitivity, settings.scope(file), settings.origin(file, python))
    target = Target(
        file or Path(), file or Path(), text, _language(language, path, text), rows, surroundings=around
    )
    options = CheckOptions(
        _models(model, large_model, detector, device, threads, AUTO),
        with_hints=False,
        time_limit=time_limit or 0,
    )
    require_role(options.models.detector, DEFECT, REVIEW)
    with _ONE_AT_A_TIME:
        report = run_check(_engine(), Selection([lambda: target]), options)
    for gap in report.unchecked:
        _LOG.warning(f"line {gap.line}: {gap.sentence}" if gap.line else gap.sentence)
    return [scored.record for scored in report.files[0].lines]


def label(
    generated: str, references: str | Sequence[str], *, language: str = "python", raw: bool = False
) -> list[Label]:
    """Label each line of code by a diff against the closest reference. With `raw`, a renaming differs."""
    texts = [_text(text) for text in ([references] if isinstance(references, str) else references)]
    return label_program(_text(generated), texts, named(language), rename=not raw)
