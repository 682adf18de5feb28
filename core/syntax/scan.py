"""Find the strings, comments and brackets of text that may stop anywhere.

A parser's recovery misreads a string or comment that is still open, and at a cursor one often is.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal

from caveat.core.syntax.languages import Language

CLOSER = {"(": ")", "[": "]", "{": "}"}


@dataclass(frozen=True)
class Piece:
    kind: Literal["open", "close", "string", "comment"]
    start: int
    end: int
    opener: str = ""  # of a string or comment
    missing: str = ""  # what would end it, where the text stops inside it


@dataclass(frozen=True)
class State:
    """What is open at the end of a text."""

    brackets: tuple[tuple[int, str], ...]  # offset and character, outermost first
    inside: Piece | None

    @property
    def closers(self) -> str:
        """The text that closes all of it."""
        ending = self.inside.missing if self.inside else ""
        return ending + "".join(CLOSER[bracket] for _, bracket in reversed(self.brackets))


@cache
def _openers(language: Language) -> re.Pattern[str]:
    block = language.block_comment[0] if language.block_comment else None
    marks = [block, language.line_comment, *language.long_quotes, *language.quotes]
    patterns = [re.escape(mark) for mark in marks if mark]
    literal = [f"(?P<literal>{language.literals})"] if language.literals else []
    return re.compile("|".join([*literal, *patterns, r"[(\[{}\])]"]), re.MULTILINE)


@cache
def _string_body(quote: str, long: bool) -> re.Pattern[str]:
    plain = r"[^\\]" if long else r"[^\\\n]"
    return re.compile(rf"(?:\\[\s\S]?|(?!{re.escape(quote)}){plain})*+")


def _enclosed(text: str, start: int, opener: str, language: Language) -> Piece:
    body = start + len(opener)
    if opener in language.quotes or opener in language.long_quotes:
        match = _string_body(opener, opener in language.long_quotes).match(text, body)
        assert match
        if text.startswith(opener, match.end()):
            return Piece("string", start, match.end() + len(opener), opener)
        return Piece("string", start, match.end(), opener, opener if match.end() == len(text) else "")
    block = language.block_comment
    ending = block[1] if block and opener == block[0] else "\n"
    end = text.find(ending, body)
    if end < 0:
        return Piece("comment", start, len(text), opener, ending)
    return Piece("comment", start, end if ending == "\n" else end + len(ending), opener)


def pieces(text: str, language: Language) -> Iterator[Piece]:
    pattern, position = _openers(language), 0
    while match := pattern.search(text, position):
        mark = match[0]
        if language.literals and match["literal"]:
            piece = Piece("string", match.end() - len(mark.lstrip()), match.end())
        elif mark in CLOSER:
            piece = Piece("open", *match.span())
        elif mark in CLOSER.values():
            piece = Piece("close", *match.span())
        else:
            piece = _enclosed(text, match.start(), mark, language)
        yield piece
        position = piece.end


def track(brackets: list[tuple[int, str]], text: str, piece: Piece) -> None:
    """Apply one piece to the stack of open brackets. A closer that closes nothing is passed over."""
    if piece.kind == "open":
        brackets.append((piece.start, text[piece.start]))
    elif piece.kind == "close" and brackets and CLOSER[brackets[-1][1]] == text[piece.start]:
        brackets.pop()


def state_at_end(text: str, language: Language) -> State:
    brackets: list[tuple[int, str]] = []
    inside = None
    for piece in pieces(text, language):
        track(brackets, text, piece)
        inside = piece if piece.missing else None
    return State(tuple(brackets), inside)


def _is_docstring(text: str, piece: Piece, depth: int, language: Language) -> bool:
    if language.name != "python" or piece.opener not in language.long_quotes or depth:
        return False
    start = text.rfind("\n", 0, piece.start) + 1
    alone = text[start : piece.start].strip().lower() in ("", "r", "u")
    return alone and not text.endswith("\\\n", 0, start) and text[piece.end : piece.end + 1] not in (".", "%")


@dataclass(frozen=True)
class Line:
    """One line of a text, and what is open where it begins."""

    start: int
    text: str
    code: str  # the text, with spaces in place of comments and docstrings
    brackets: tuple[tuple[int, str], ...]
    quoted: bool  # it begins inside a string or comment

    @property
    def end(self) -> int:
        return self.start + len(self.text)


# No code nests deeper, and a copy of the stack for each line of a file that does would take quadratic time.
_DEEPEST = 64


def scan_lines(text: str, language: Language) -> list[Line]:
    lines: list[Line] = []
    brackets: list[tuple[int, str]] = []
    remaining = pieces(text, language)
    piece = next(remaining, None)
    start = 0
    for line in text.split("\n"):
        end = start + len(line)
        opening = tuple(brackets[-_DEEPEST:])
        quoted = piece is not None and piece.start < start
        code = line
        while piece and piece.start <= end:
            track(brackets, text, piece)
            if piece.kind == "comment" or _is_docstring(text, piece, len(brackets), language):
                left, right = max(piece.start - start, 0), min(piece.end, end) - start
                if piece.kind == "string":
                    left = len(code[:left].rstrip("rRuU"))
                code = code[:left] + " " * (right - left) + code[right:]
            if piece.end > end:
                break
            piece = next(remaining, None)
        lines.append(Line(start, line, code, opening, quoted))
        start = end + 1
    return lines
