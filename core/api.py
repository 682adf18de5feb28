"""The Python API: what the commands of the same names do, on text. The model is loaded on first use."""

import os
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from caveat.core.detectors.card import COMPLETION, REVIEW
from caveat.core.errors import CaveatError
from caveat.core.evidence.examiner import Examiner
from caveat.core.files.source import refusal
from caveat.core.labels.diff import Label, label_program
from caveat.core.llm.identity import DEFAULT_MODEL
from caveat.core.records import SENSITIVITIES, LineRecord
from caveat.core.requests import DEFAULT_MAX_LINES, MOST_LINES, Check, Request, origin_at
from caveat.core.syntax.languages import Language, named, of_file
from caveat.core.text import offset_of, with_lf

if TYPE_CHECKING:
    from caveat.core.detectors.detector import Detector
    from caveat.core.llm.model import Model

_ONE_AT_A_TIME = threading.Lock()
_EXAMINER = Examiner()


@dataclass(frozen=True)
class Completed:
    model: str
    detector: str
    text: str  # to insert at the cursor, with LF line ends
    lines: tuple[LineRecord, ...]


def _text(code: str) -> str:
    if not isinstance(code, str):
        raise CaveatError(f"the code must be a string, not {type(code).__name__}")
    text = with_lf(code).removeprefix("\ufeff")
    if reason := refusal(text):
        raise CaveatError(f"the code is refused: {reason}")
    return text


def _language(language: str | None, path: str | os.PathLike[str] | None, text: str) -> Language:
    return of_file(Path(path), text) if path and not language else named(language or "python")


def _sensitivity(name: str) -> str:
    if name not in SENSITIVITIES:
        raise CaveatError(f"the sensitivity {name!r} is none of {', '.join(SENSITIVITIES)}")
    return name


@lru_cache(maxsize=1)
def _model(name: str, device: str, threads: int) -> "Model":
    from caveat.core.llm.load import load_model

    return load_model(name, device, threads)


def _loaded(
    model: str, detector: str | None, role: str, device: str, threads: int
) -> "tuple[Model, Detector]":
    from caveat.core.detectors.choice import detector_for

    loaded = _model(str(model), device, threads)
    return loaded, detector_for(loaded, detector and str(detector), role)


def complete(
    code: str,
    line: int | None = None,
    column: int | None = None,
    *,
    language: str | None = None,
    path: str | os.PathLike[str] | None = None,
    max_lines: int = DEFAULT_MAX_LINES,
    gate: bool = False,
    sensitivity: str = "balanced",
    evidence: bool = True,
    python: str = "",
    model: str = DEFAULT_MODEL,
    detector: str | None = None,
    device: str = "auto",
    threads: int = 0,
) -> Completed:
    """Complete at a position, counted from 1; by default at the end of the line, or of the code."""
    text = _text(code)
    if not 1 <= max_lines <= MOST_LINES:
        raise CaveatError(f"max_lines must be from 1 to {MOST_LINES}")
    offset = offset_of(text, line, column)
    request = Request(
        text, offset, _language(language, path, text), max_lines, gate, _sensitivity(sensitivity)
    )
    from caveat.core.pipelines.completion import Completer
    from caveat.core.pipelines.prevention import prevented

    with _ONE_AT_A_TIME:
        completer = Completer(*_loaded(model, detector, COMPLETION, device, threads))
        completion = completer.complete(request)
        if evidence:
            completion = prevented(completer, request, completion, _EXAMINER, origin_at(path, python))
    records = tuple(one.record for one in completion.lines)
    return Completed(completer.model.identity.name, completer.detector.name, completion.text, records)


def check(
    code: str,
    lines: Iterable[int] | None = None,
    *,
    language: str | None = None,
    path: str | os.PathLike[str] | None = None,
    sensitivity: str = "balanced",
    evidence: bool = True,
    python: str = "",
    model: str = DEFAULT_MODEL,
    detector: str | None = None,
    device: str = "auto",
    threads: int = 0,
) -> list[LineRecord]:
    """A record for each line of code; or only for these lines, counted from 1."""
    text = _text(code)
    rows = Check.rows if lines is None else sorted(number - 1 for number in lines)
    origin = origin_at(path, python) if evidence else None
    request = Check(text, _language(language, path, text), _sensitivity(sensitivity), rows, origin)
    from caveat.core.pipelines.review import Reviewer

    with _ONE_AT_A_TIME:
        reviewer = Reviewer(*_loaded(model, detector, REVIEW, device, threads), _EXAMINER)
        return [one.record for found in reviewer.check(request) for one in found]


def label(
    generated: str, references: str | Sequence[str], *, language: str = "python", raw: bool = False
) -> list[Label]:
    """Label each line of code by a diff against the closest reference. With `raw`, a renaming differs."""
    texts = [_text(one) for one in ([references] if isinstance(references, str) else references)]
    return label_program(_text(generated), texts, named(language), rename=not raw)
