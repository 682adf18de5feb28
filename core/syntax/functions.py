"""Divide a text into what the large model judges at one time: a function, or the code between two."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from math import ceil

from tree_sitter import Node

from caveat.core.syntax.chatter import is_placeholder
from caveat.core.syntax.languages import Language
from caveat.core.syntax.scan import Line, scan_lines
from caveat.core.syntax.tree import FUNCTIONS, TYPES, parse, rows_of
from caveat.core.text import indentation

MOST_LINES = 40  # of code in one piece
# In characters.
_MOST_CODE, _MOST_DOCUMENTATION, _WIDEST_LINE, _MOST_LEAD = 2400, 1200, 500, 500
_LINES_OF_LEAD = 6
_GAP = "..."


@dataclass(frozen=True)
class ShownLine:
    row: int
    text: str  # without a comment at its end
    code: str  # blank in a line of documentation


@dataclass(frozen=True)
class Function:
    """A function, a part of a long one, or a run of code between functions.

    Blank lines and the comments in its body are left out. They tell who wrote it, and not whether it works.
    """

    name: str  # empty between functions
    start: int  # the offsets of all its text
    end: int
    lead: tuple[str, ...]  # shown above it: the headings around it, and the end of its previous part
    heading: tuple[ShownLine, ...]  # with the documentation. Code that computes nothing is all heading.
    body: tuple[ShownLine, ...]
    tail: tuple[str, ...] = ()  # shown below it, where another part follows
    whole: bool = True

    @property
    def rows(self) -> list[int]:
        """Those of its code."""
        return [line.row for line in (*self.heading, *self.body) if line.code.strip()]


@dataclass(frozen=True)
class _Extent:
    rows: range
    name: str
    body: int  # the row of its first statement


def _outermost(node: Node) -> Iterator[Node]:
    """The types and functions within a node. A callback of one line is none."""
    waiting = node.named_children[::-1]
    while waiting:
        child = waiting.pop()
        is_function = child.type in FUNCTIONS and child.child_by_field_name("body") is not None
        if child.type in TYPES or (
            is_function and (len(rows_of(child)) > 1 or child.child_by_field_name("name"))
        ):
            yield child
        else:
            waiting += child.named_children[::-1]


def _holds_functions(node: Node) -> bool:
    """As a class does, or the callback around a suite of tests."""
    size = len(rows_of(node))
    return node.type in TYPES or (
        size > MOST_LINES and 2 * sum(len(rows_of(inner)) for inner in _outermost(node)) > size
    )


def _extent(node: Node, lines: Sequence[Line]) -> _Extent:
    outer = node.parent if node.parent and node.parent.type == "decorated_definition" else node
    first, last = outer.start_point.row, min(node.end_point.row, len(lines) - 1)
    while first and lines[first - 1].code.lstrip().startswith("@"):
        first -= 1
    body = node.child_by_field_name("body") or node
    # In Python, the parser may leave a first statement that it cannot read between the colon and the body.
    unread = [after for one, after in pairwise(node.children) if one.type == ":" and after.is_error]
    starts = (child.start_point.row for child in (*unread, *body.named_children))
    statement = next((row for row in starts if row <= last and lines[row].code.strip()), last + 1)
    names = (part.child_by_field_name("name") for part in (node, node.parent or node))
    name = next((found.text.decode(errors="replace") for found in names if found and found.text), "function")
    return _Extent(range(first, last + 1), name, statement)


def _outline(text: str, lines: Sequence[Line], language: Language) -> tuple[list[_Extent], list[range]]:
    """The functions in order, and the rows of whatever holds them."""
    tree = parse(text, language)
    functions, holders = list[_Extent](), list[range]()
    waiting = list(_outermost(tree.root_node))[::-1] if tree else []
    while waiting:
        node = waiting.pop()
        if _holds_functions(node):
            holders.append(
                range((node.child_by_field_name("name") or node).start_point.row, rows_of(node).stop)
            )
            waiting += list(_outermost(node))[::-1]
        else:
            functions.append(_extent(node, lines))
    return functions, holders


def _is_code(line: Line) -> bool:
    return bool(line.code.strip())


def _shown(row: int, line: Line) -> ShownLine:
    end = min(len(line.code.rstrip()) or len(line.text.rstrip()), _WIDEST_LINE)
    return ShownLine(row, line.text[:end], line.code[:end])


def _shortened(documentation: list[ShownLine]) -> list[ShownLine]:
    """Its last line closes it, so that one stays."""
    room = _MOST_DOCUMENTATION
    kept = [line for line in documentation[:-1] if (room := room - len(line.text.strip()) - 4) >= 0]
    return kept + documentation[-1:]


def _comment_above(lines: Sequence[Line], row: int) -> list[ShownLine]:
    first = row
    while first and not _is_code(above := lines[first - 1]) and (above.text.strip() or above.quoted):
        first -= 1
    return _shortened([_shown(n, lines[n]) for n in range(first, row) if lines[n].text.strip()])


def _heading(lines: Sequence[Line], rows: range, language: Language) -> list[ShownLine]:
    """The comment above, the signature, and the docstring."""
    code = [_shown(row, lines[row]) for row in rows if _is_code(lines[row])]
    below = (
        row for row in range(code[-1].row + 1 if code else rows.stop, rows.stop) if lines[row].text.strip()
    )
    comment = language.line_comment or "\n"
    docstring = (
        row for row in below if lines[row].quoted or not lines[row].text.lstrip().startswith(comment)
    )
    return _comment_above(lines, rows.start) + code + _shortened([_shown(n, lines[n]) for n in docstring])


def _parts(body: list[ShownLine], lines: Sequence[Line]) -> Iterator[list[ShownLine]]:
    """Of about equal size, each cut where the code is least deeply nested."""

    def depth(line: ShownLine) -> tuple[bool, int, bool]:
        goes_on = bool(re.match(r"\s*(?:[.)\]}]|(?:else|elif|except|finally|catch)\b)", line.code))
        return lines[line.row].quoted, len(indentation(line.text)) + 4 * goes_on, goes_on

    start, left = 0, sum(len(line.text.strip()) for line in body)
    while start < len(body):
        room, fit = _MOST_CODE, start + 1
        while fit < min(start + MOST_LINES, len(body)) and (room := room - len(body[fit].text.strip())) > 0:
            fit += 1
        if fit < len(body):
            even = ceil(
                (len(body) - start) / max(ceil((len(body) - start) / MOST_LINES), ceil(left / _MOST_CODE), 2)
            )
            cuts = range(min(start + max(2 * even // 3, 1), fit), min(start + 4 * even // 3, fit) + 1)
            fit = min(cuts, key=lambda cut: (depth(body[cut]), abs(cut - start - even)), default=fit)
        yield body[start:fit]
        left -= sum(len(line.text.strip()) for line in body[start:fit])
        start = fit


def _last(texts: Sequence[str]) -> list[str]:
    room = _MOST_LEAD
    return [text for text in reversed(texts) if (room := room - len(text.strip())) >= 0][::-1]


def _pieces(
    name: str, around: list[str], heading: list[ShownLine], body: list[ShownLine], lines: Sequence[Line]
) -> Iterator[Function]:
    signature = [line for line in heading if line.code.strip()]
    if len(signature) > MOST_LINES:  # Hundreds of imports are no heading.
        for part in _parts(signature, lines):
            yield from _pieces(name, around, part, [], lines)
        heading, signature = [], []
    parts, lead = list(_parts(body, lines)) or ([[]] if signature else []), around
    for number, part in enumerate(parts):
        own, is_last = (*heading, *part), number == len(parts) - 1
        gap = indentation(parts[0][0].text if part else "") + _GAP
        yield Function(
            name,
            lines[own[0].row].start,
            lines[own[-1].row].end,
            tuple(lead),
            tuple(heading),
            tuple(part),
            () if is_last else (gap,),
            len(parts) == 1,
        )
        opening = _last([line.text for line in signature]) if name else []
        heading, lead = [], [*around, *opening, gap, *_last([line.text for line in part[-_LINES_OF_LEAD:]])]


def _declares(line: Line, language: Language) -> bool:
    """Whether a line between functions computes nothing."""
    is_import = language.imports and re.match(language.imports, line.code)
    return bool(is_import) or not re.search(r"\w", line.code) or line.code.lstrip().startswith("@")


def _between_functions(
    code: list[ShownLine], around: list[str], openings: set[int], lines: Sequence[Line], language: Language
) -> Iterator[Function]:
    """Imports are its heading. A class that opens at its end would seem empty, so that stands apart."""
    start, end = 0, len(code)
    for line in code:
        in_an_import = start and lines[line.row].brackets and not around
        if not (line.row in openings or in_an_import or _declares(lines[line.row], language)):
            break
        start += 1
    while end > start and (
        code[end - 1].row in openings or code[end - 1].code.lstrip().startswith(("@", "{"))
    ):
        end -= 1
    comment = _comment_above(lines, code[0].row) if start < end else []
    yield from _pieces("", around, comment + code[:start], code[start:end], lines)
    yield from _pieces("", around, code[end:], [], lines)


@lru_cache(maxsize=4)
def functions_in(text: str, language: Language) -> tuple[Function, ...]:
    """Each line of code is in exactly one. The text has LF line ends."""
    lines = scan_lines(text, language)
    extents, holders = _outline(text, lines, language)
    openings, found, done = {rows.start for rows in holders}, list[Function](), 0

    unopened, opened = holders[::-1], list[range]()

    def around(row: int) -> list[str]:
        """It is asked of ever later rows."""
        while unopened and unopened[-1].start < row:
            opened.append(unopened.pop())
        opened[:] = (rows for rows in opened if row < rows.stop)
        texts = (_shown(rows.start, lines[rows.start]).text for rows in opened)
        return _last([text if language.offside or "{" in text else f"{text} {{" for text in texts])

    def code(rows: range) -> list[ShownLine]:
        return [_shown(row, lines[row]) for row in rows if _is_code(lines[row])]

    for extent in (*extents, _Extent(range(len(lines), len(lines)), "", 0)):
        if between := code(range(done, extent.rows.start)):
            found += _between_functions(between, around(between[0].row), openings, lines, language)
        if rows := range(max(extent.rows.start, done), extent.rows.stop):
            split = min(max(extent.body, rows.start), rows.stop)
            heading = _heading(lines, range(rows.start, split), language)
            body = code(range(split, rows.stop))
            if is_placeholder("\n".join(line.code for line in body)):
                heading, body = heading + body, []
            found += _pieces(extent.name, around(rows.start), heading, body, lines)
        done = max(done, extent.rows.stop)
    return tuple(found)
