"""What is asked of the completer, the reviewer and the fixer. Making one imports no model code."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

from caveat.core.evidence.findings import Finding, Origin
from caveat.core.syntax.languages import Language

DEFAULT_MAX_LINES = 12
MOST_LINES = 200


@dataclass(frozen=True)
class Request:
    text: str  # the whole document, with LF line ends
    offset: int
    language: Language
    max_lines: int = DEFAULT_MAX_LINES
    gate: bool = False
    sensitivity: str = "balanced"


@dataclass(frozen=True)
class Check:
    text: str  # the whole document, with LF line ends
    language: Language
    sensitivity: str = "balanced"
    rows: Sequence[int] = range(sys.maxsize)  # from 0, in order
    origin: Origin | None = None  # None to look for no evidence


@dataclass(frozen=True)
class Doubted:
    """A line to find fixes for."""

    text: str  # the whole document, with LF line ends
    language: Language
    row: int
    start: int  # the columns of the code that is in doubt
    end: int
    findings: tuple[Finding, ...] = ()
