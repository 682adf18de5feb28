"""Reduce code to lines of tokens, so that spacing, quote style, comments and docstrings do not count."""

import bisect
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from caveat.core.syntax.bindings import Leaf, Scope, leaves
from caveat.core.syntax.languages import Language
from caveat.core.syntax.scan import Line, pieces, scan_lines
from caveat.core.syntax.tree import encoded, parse
from caveat.core.text import indentation


@dataclass(frozen=True)
class Token:
    text: str
    scope: Scope | None = None  # None unless it is a variable
    binds: bool = False
    parameter: bool = False


@dataclass(frozen=True)
class NormalLine:
    number: int  # from 1
    text: str
    depth: int | None  # of blocks, where indentation makes them
    tokens: tuple[Token, ...]


def _leaves_by_offset(text: str, language: Language) -> dict[int, tuple[int, Leaf]]:
    """Each leaf under the index of its first character, with the index after its last."""
    tree = parse(text, language)
    if tree is None:
        return {}
    if text.isascii():
        return {leaf.start: (leaf.end, leaf) for leaf in leaves(tree)}
    offsets = [0, *accumulate(len(encoded(char)) for char in text)]
    return {
        bisect.bisect_left(offsets, leaf.start): (bisect.bisect_left(offsets, leaf.end), leaf)
        for leaf in leaves(tree)
    }


def _string_mask(text: str, language: Language) -> str:
    """For each character: `q` in a string's quotes, `s` between them, and a space elsewhere."""
    parts, position = [], 0
    for piece in pieces(text, language):
        if piece.kind == "string":
            opening = len(piece.opener)
            size = piece.end - piece.start
            closing = opening if size >= 2 * opening and text.endswith(piece.opener, 0, piece.end) else 0
            parts += [
                " " * (piece.start - position),
                "q" * opening,
                "s" * (size - opening - closing),
                "q" * closing,
            ]
            position = piece.end
    return "".join(parts).ljust(len(text))


_WORD = re.compile(r"\w+|\S")


def _tokens(line: Line, mask: str, found: dict[int, tuple[int, Leaf]]) -> Iterator[Token]:
    """Outside strings, the parser's leaves. Inside, one token a character, but for interpolated variables."""
    code, column = line.code.rstrip(), 0
    while column < len(code):
        char, kind = code[column], mask[line.start + column]
        end, leaf = found.get(line.start + column, (0, None))
        end -= line.start
        if leaf and leaf.variable and code[column:end].strip():
            yield Token(code[column:end], leaf.scope, leaf.binds, leaf.parameter)
        elif kind == "q":
            end = column + 1
            yield Token('"')
        elif kind == "s":
            column += char == "\\" and code[column + 1 : column + 2] in ('"', "'")
            end = column + 1
            yield Token(code[column])
        elif char.isspace() or (char == "\\" and not code[column + 1 :].strip()):
            end = column + 1
        else:
            whole = leaf and end <= len(code) and not mask[line.start + column : line.start + end].strip()
            if not whole or len(code[column:end].split()) > 1:
                word = _WORD.match(code, column)
                end = word.end() if word else column + 1
            yield Token(code[column:end].strip())
        column = end


def normal_lines(text: str, language: Language) -> list[NormalLine]:
    """The lines that hold code."""
    found, mask = _leaves_by_offset(text, language), _string_mask(text, language)
    widths, continued, normal = [0], False, []
    for number, line in enumerate(scan_lines(text, language), 1):
        if not line.code.strip():
            continue
        depth = None
        if language.offside and not (line.brackets or line.quoted or continued):
            width = len(indentation(line.text).expandtabs())
            while width < widths[-1]:
                widths.pop()
            widths += [width] if width > widths[-1] else []
            depth = len(widths) - 1
        continued = line.code.endswith("\\")
        tokens = tuple(_tokens(line, mask, found))
        normal.append(NormalLine(number, line.text, depth, tokens))
    return normal
