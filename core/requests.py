"""What is asked of the engine, as plain data."""

import os
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from caveat.core.records import Finding
from caveat.core.syntax.languages import Language, named

DEFAULT_MAX_LINES, LARGE_MAX_LINES = 12, 40  # for the small model, and for the large one
TIME_LIMIT = 45  # seconds in which the large model judges the functions of one check
MOST_LINES = 200
EVIDENCE_SECONDS = 120.0  # for a file, or a completion's lines, where nobody is typing
DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
LARGE_MODEL = "HuggingFaceTB/SmolLM3-3B"
NONE = "none"  # as the name of the large model
WINDOW, SHORT_WINDOW = 1400, 700  # the least characters that a check reads above a chunk
COLLU_BENCH = "lt-asset/collu-bench"  # the data set's name on the hub
# How a model sees the text after the cursor: as its family was trained, not at all, or in a given order.
AUTO, NO_INFILL, PREFIX_FIRST, SUFFIX_FIRST = INFILL_CHOICES = (
    "auto",
    "none",
    "prefix-first",
    "suffix-first",
)
# What a completion draws on: the whole project, the open documents, or its own file alone.
WHOLE_PROJECT, OPEN_DOCUMENTS, OWN_FILE = CONTEXTS = ("project", "open", "file")

# For a language, the command of its checker; an empty one turns it off.
Checkers = tuple[tuple[str, tuple[str, ...]], ...]


@dataclass(frozen=True)
class ModelOptions:
    """Which models and detectors serve a request, and how they are loaded."""

    name: str = ""  # empty for the one that the user has chosen
    device: str = "auto"
    threads: int = 0
    infill: str = AUTO
    large: str = ""  # the large model: empty for the one that the user has chosen, or NONE
    detector: str | None = None  # It serves the role that it has, in place of the active one.


@dataclass(frozen=True)
class Origin:
    """Where a text lives."""

    path: str = ""  # absolute; empty if it is no file
    python: str = ""  # the interpreter of its environment; empty to look for one
    fragment: bool = (
        False  # such as a cell whose notebook is not known, so that its names may be defined there
    )
    notebook: bool = False  # IPython runs it.
    above: str = ""  # the cells above it, each with its last line's end
    checkers: Checkers = ()
    trusted: bool = False  # A checker may be started from inside its project.
    documents: tuple[tuple[str, str], ...] = ()  # the path and text of others that have unsaved edits
    exclude: tuple[str, ...] = ()  # the user's own globs
    # Where `path` lies in a mirror, which shows another version of a project: its root, and the project's.
    mirror: tuple[Path, Path] | None = None

    def real(self, path: Path) -> Path:
        """Where a path in the mirror is in the project."""
        return _moved(path, *self.mirror) if self.mirror else path

    def mirrored(self, path: Path) -> Path:
        return _moved(path, *self.mirror[::-1]) if self.mirror else path


def _moved(path: Path, old: Path, new: Path) -> Path:
    return new / path.relative_to(old) if path.is_relative_to(old) else path


def checkers_from(given: object) -> Checkers:
    """The setting as JSON has it. A ValueError says what it should have been."""
    wanted = ValueError("a table that gives each language a command, or false")
    if not isinstance(given, Mapping) and given != []:  # Lua has one kind of empty table.
        raise wanted
    chosen = []
    for language, command in given.items() if isinstance(given, Mapping) else ():
        words = shlex.split(command, posix=os.name != "nt") if isinstance(command, str) else command
        if command is False or (words and isinstance(words, list) and all(isinstance(w, str) for w in words)):
            chosen.append((named(language).name, tuple(words or ())))
        elif command is not True:
            raise wanted
    return tuple(chosen)


def origin_at(path: str | os.PathLike[str] | None, python: str) -> Origin:
    """Both may be relative to this process's folder, which is not the checker's."""
    python = python and (shutil.which(python) or python)
    file, python = (str(Path(given).expanduser().absolute()) if given else "" for given in (path, python))
    return Origin(file, python)


@dataclass(frozen=True)
class Edit:
    """Whole lines that the user has replaced. Either side may be empty."""

    path: str  # as in a scope
    language: Language = field(compare=False)
    row: int  # where the new lines begin now
    old: tuple[str, ...]
    new: tuple[str, ...]
    earlier: str = field(repr=False, compare=False)  # the whole text before it
    earlier_row: int  # where the old lines begin in that
    made_at: float = field(default=0, compare=False)  # by `time.perf_counter`; 0 for an offer that was taken


@dataclass(frozen=True)
class Scope:
    """What a completion may draw on besides its own text. Paths are absolute."""

    path: str = ""  # of its file, whose text on disk is never used; empty if it is no file
    root: str = ""  # of its project
    indexed: bool = False  # the project's files are used
    exclude: tuple[str, ...] = ()  # the user's own globs
    documents: tuple[tuple[str, str], ...] = ()  # the path and text of others that are open, the latest first
    # The user's last ones, the latest last. What was prepared before the latest still serves.
    edits: tuple[Edit, ...] = field(default=(), compare=False, repr=False)


@dataclass(frozen=True)
class Request:
    text: str  # the whole document, with LF line ends
    offset: int
    language: Language
    max_lines: int = 0  # 0 for the default of the model that writes
    gate: bool = False
    sensitivity: str = "balanced"
    origin: Origin | None = None  # None to look for no evidence
    interactive: bool = (
        False  # Someone waits in an editor: wait for no index, and look only briefly for evidence.
    )
    scope: Scope = Scope()
    automatic: bool = False  # Nobody asked for it, so the small model answers, with the snippets it has read.
    partial: bool = False  # With the gate, it may end inside a line.
    models: ModelOptions = ModelOptions()
    attempt: int = 0  # From 1 on, the large model draws another block than its likeliest.


@dataclass(frozen=True)
class Check:
    text: str  # the whole document, with LF line ends
    language: Language
    sensitivity: str = "balanced"
    rows: Sequence[int] = range(sys.maxsize)  # from 0, in order
    origin: Origin | None = None  # None to look for no evidence
    scope: Scope = Scope()
    interactive: bool = False  # It waits for no index.
    earlier: str = ""  # the text before the change, if there was one
    cached: bool = False  # Lines that stand as in an earlier check of the file keep their scores.
    models: ModelOptions = ModelOptions()
    generated: bool = False  # The rows are a block that one of Caveat's models wrote.

    def question(self, rows: Sequence[int]) -> "EvidenceRequest | None":
        """For the checker, if evidence is wanted."""
        if self.origin is None:
            return None
        return EvidenceRequest(
            self.text, self.language.name, self.origin, tuple(rows), EVIDENCE_SECONDS, True
        )


@dataclass(frozen=True)
class FixRequest:
    """A line to find fixes for."""

    text: str  # the whole document, with LF line ends
    language: Language
    row: int
    start: int  # the columns of the code that is in doubt
    end: int
    findings: tuple[Finding, ...] = ()  # all of the line's. The first is the one to fix.
    scope: Scope = Scope()
    origin: Origin | None = None  # None to offer fixes that have not been examined
    models: ModelOptions = ModelOptions()
    automatic: bool = False  # Nobody asked for them, so the large model is not put to work.


@dataclass(frozen=True)
class NextEditRequest:
    text: str  # the whole document, with LF line ends
    row: int  # of the cursor
    language: Language
    scope: Scope
    origin: Origin | None = None  # None not to ask the checker


@dataclass(frozen=True)
class Comparison:
    """How a checker's complaints about a file compare with those before a change."""

    inherited: frozenset[tuple[object, ...]] = frozenset()  # the range and the code of each old one
    untouched: frozenset[int] = frozenset()  # rows with a new one that the change has left as they were
    removed: frozenset[str] = frozenset()  # the names that the change takes out of some file


@dataclass(frozen=True)
class EvidenceRequest:
    text: str  # the whole document, with LF line ends
    language: str
    origin: Origin
    rows: tuple[int, ...]  # from 0
    seconds: float
    reviewed: bool = False  # the lines are another author's, and not a completion
    earlier: str = (
        ""  # the text before the change. Without a checker, a parse error counts only if it had none.
    )
    comparison: Comparison | None = None  # With one, complaints that are not certain are reported too.
