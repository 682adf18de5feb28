"""Reduce a line that does not parse to its dotted names, which can be examined all the same."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from caveat.core.evidence.python.code import Code, ancestors
from caveat.core.source import indentation
from caveat.core.syntax.languages import named
from caveat.core.syntax.scan import pieces, scan_lines

_DOTTED = re.compile(r"(?<![\w.])[^\W\d]\w*(?:\.[^\W\d]\w*)+")
_MOST_LINES = 3


@dataclass(frozen=True)
class Mended:
    text: str  # the document, with one line changed
    row: int
    columns: list[int]  # in the line as it was, for each column of the new one


def _is_broken(code: Code, row: int, column: int) -> bool:
    name = code.name_at(row, column)
    near = (outer for outer in ancestors(name) if outer.start_point.row == row) if name else ()
    return (
        name is None
        or any(outer.has_error for outer in near)
        or any(outer.is_error for outer in ancestors(name))
    )


def mended(code: Code, rows: set[int]) -> Iterator[Mended]:
    lines, left = scan_lines(code.text, named("python")) if code.root.has_error else [], _MOST_LINES
    for row, line in enumerate(lines):
        if row not in rows or line.brackets or line.quoted or re.search(r"\b(?:lambda|import)\b", line.code):
            continue
        strings = [one for one in pieces(line.code, named("python")) if one.kind == "string"]
        bound = re.findall(r"\w+", " ".join(re.findall(r"\bfor (.*?)(?: in |$)", line.code)))
        names = [
            found
            for found in _DOTTED.finditer(line.code)
            if not any(one.start <= found.start() < one.end for one in strings)
            and found[0].partition(".")[0] not in bound
            and not re.match(r"\s*=[^=]", line.code[found.end() :])
        ]
        if left and any(_is_broken(code, row, found.start()) for found in names):
            left, indent = left - 1, indentation(line.text)
            columns = [
                *range(len(indent)),
                *(at for found in names for at in range(found.start(), found.end() + 1)),
            ]
            new = indent + ";".join(found[0] for found in names)
            yield Mended(code.text[: line.start] + new + code.text[line.end :], row, columns)
