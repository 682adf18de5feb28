"""Reduce a pattern, or a line that does not parse, to its dotted names, so that those can be examined."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from caveat.core.evidence.python.code import Code, ancestors
from caveat.core.syntax.languages import named
from caveat.core.syntax.scan import Line, pieces, scan_lines
from caveat.core.text import indentation

_DOTTED = re.compile(r"(?<![\w.)\]])[^\W\d]\w*(?:\.[^\W\d]\w*)+")
_BINDING = re.compile(r"\bfor (.*?)(?: in |$)|\blambda\b([^:]*)|(\w+)\s*:=")
_CASE = re.compile(r"\s+case [\w(\[].*\.\w")
_IN_BRACES = re.compile(r"""(?i)r?fr?["'].*(?<!\{)\{[^{}"']*$""")
# What stands before and after the names, by the line's first word.
_HEADINGS = {
    **dict.fromkeys(("if", "while", "for", "with", "async"), ("if ", ":")),
    **{word: (f"{word} ", ":") for word in ("elif", "except", "match")},
    "case": ("case _ if ", ":"),
}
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


def _names(line: str) -> Iterator[re.Match[str]]:
    """The dotted ones that are read, and that do not begin with what the line itself binds."""
    strings = [one for one in pieces(line, named("python")) if one.kind == "string"]
    bound = re.findall(r"\w+", " ".join(part for found in _BINDING.findall(line) for part in found))
    for found in _DOTTED.finditer(line):
        around = (
            line[max(one.start - 2, 0) : found.start()]
            for one in strings
            if one.start <= found.start() < one.end
        )
        is_code = all(_IN_BRACES.search(before) for before in around)
        # A case's guard may use what its pattern binds.
        in_guard = _CASE.match(line) and " if " in line[: found.start()]
        assigned = re.match(r"\s*=[^=]", line[found.end() :])
        if is_code and not in_guard and not assigned and found[0].partition(".")[0] not in bound:
            yield found


def _frame(lines: Sequence[Line], row: int) -> tuple[str, str]:
    indent, word = indentation(lines[row].text), re.findall(r"\w*", lines[row].code.lstrip())[0]
    below = next((line.text for line in lines[row + 1 :] if line.code.strip()), "")
    has_body = len(indentation(below)) > len(indent)
    if word not in _HEADINGS or (
        word in ("match", "case") and not has_body and not _CASE.match(lines[row].code)
    ):
        return indent, ""
    head, tail = _HEADINGS[word]
    return indent + head, tail + " pass" * (not has_body)


def mended(code: Code, rows: set[int]) -> Iterator[Mended]:
    cases = {row for row in rows if _CASE.match(code.line(row))}
    lines, left = scan_lines(code.text, named("python")) if cases or code.root.has_error else [], _MOST_LINES
    for row, line in enumerate(lines):
        if row not in rows or line.brackets or line.quoted or re.search(r"\bimport\b", line.code):
            continue
        names = list(_names(line.code))
        # A bracket that is never closed swallows the lines below, and the error shows only there.
        swallows = any(line.start <= start < line.end for start, _ in lines[-1].brackets)
        if left and any(row in cases or swallows or _is_broken(code, row, found.start()) for found in names):
            left, (head, tail) = left - 1, _frame(lines, row)
            places = (at for found in names for at in range(found.start(), found.end() + 1))
            new = head + "+".join(found[0] for found in names) + tail
            yield Mended(
                code.text[: line.start] + new + code.text[line.end :], row, [*range(len(head)), *places]
            )
