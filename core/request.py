"""What is asked of the completer and the reviewer. Making one imports no model code."""

import sys
from dataclasses import dataclass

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
    rows: range = range(sys.maxsize)  # from 0
