"""What is put to the examiner, and what it finds."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

SYNTAX, UNDEFINED_NAME, UNKNOWN_ATTRIBUTE, UNKNOWN_MODULE, BAD_ARGUMENTS = (
    "syntax",
    "undefined-name",
    "unknown-attribute",
    "unknown-module",
    "bad-arguments",
)


@dataclass(frozen=True)
class Origin:
    """Where a text lives."""

    path: str = ""  # absolute; empty if it is no file
    python: str = ""  # the interpreter of its environment; empty to look for one
    fragment: bool = False  # such as a notebook's cell, whose names may be defined elsewhere


def origin_at(path: str | os.PathLike[str] | None, python: str) -> Origin:
    """Both may be relative to this process's folder, which is not the examiner's."""
    python = python and (shutil.which(python) or python)
    file, python = (str(Path(one).expanduser().absolute()) if one else "" for one in (path, python))
    return Origin(file, python)


@dataclass(frozen=True)
class Question:
    text: str  # the whole document, with LF line ends
    language: str
    origin: Origin
    rows: tuple[int, ...]  # from 0
    seconds: float
    reviewed: bool = False  # the lines are another author's, and not a completion


@dataclass(frozen=True)
class Finding:
    kind: str
    message: str
    row: int
    start: int  # the columns of the name or token at fault
    end: int
    names: tuple[str, ...] = ()  # the real ones that could stand there
