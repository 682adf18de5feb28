"""What is asked of the engine, as plain data."""

import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from caveat.core.records import Finding
from caveat.core.syntax.languages import Language

DEFAULT_MAX_LINES = 12
MOST_LINES = 200
DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
# How a model sees the text after the cursor: as its family was trained, not at all, or in a given order.
AUTO, NO_INFILL, PREFIX_FIRST, SUFFIX_FIRST = INFILL_CHOICES = (
    "auto",
    "none",
    "prefix-first",
    "suffix-first",
)


@dataclass(frozen=True)
class ModelOptions:
    """Which model to load, and how."""

    name: str = DEFAULT_MODEL
    device: str = "auto"
    threads: int = 0
    infill: str = AUTO


@dataclass(frozen=True)
class Origin:
    """Where a text lives."""

    path: str = ""  # absolute; empty if it is no file
    python: str = ""  # the interpreter of its environment; empty to look for one
    fragment: bool = False  # such as a notebook's cell, whose names may be defined elsewhere


def origin_at(path: str | os.PathLike[str] | None, python: str) -> Origin:
    """Both may be relative to this process's folder, which is not the examiner's."""
    python = python and (shutil.which(python) or python)
    file, python = (str(Path(given).expanduser().absolute()) if given else "" for given in (path, python))
    return Origin(file, python)


@dataclass(frozen=True)
class Request:
    text: str  # the whole document, with LF line ends
    offset: int
    language: Language
    max_lines: int = DEFAULT_MAX_LINES
    gate: bool = False
    sensitivity: str = "balanced"
    origin: Origin | None = None  # None to look for no evidence
    hurried: bool = False  # Someone waits in an editor: look for evidence briefly, and only on members.


@dataclass(frozen=True)
class Check:
    text: str  # the whole document, with LF line ends
    language: Language
    sensitivity: str = "balanced"
    rows: Sequence[int] = range(sys.maxsize)  # from 0, in order
    origin: Origin | None = None  # None to look for no evidence


@dataclass(frozen=True)
class FixRequest:
    """A line to find fixes for."""

    text: str  # the whole document, with LF line ends
    language: Language
    row: int
    start: int  # the columns of the code that is in doubt
    end: int
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class EvidenceRequest:
    text: str  # the whole document, with LF line ends
    language: str
    origin: Origin
    rows: tuple[int, ...]  # from 0
    seconds: float
    reviewed: bool = False  # the lines are another author's, and not a completion
