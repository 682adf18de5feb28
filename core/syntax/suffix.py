"""What the text after the cursor already holds, so that a completion does not write it again."""

import re

from caveat.core.syntax.indent import IndentStyle
from caveat.core.syntax.languages import Language
from caveat.core.syntax.scan import CLOSER, Line, State, pieces, track
from caveat.core.text import squeezed

_CLOSERS_ONLY = re.compile(r"""[\s)\]}>"'`;:,]*\{?\s*""")
_LINES_COMPARED = 4


def only_closers(right: str) -> bool:
    """Whether the rest of the cursor's line is what an editor adds by itself, or nothing."""
    return bool(_CLOSERS_ONLY.fullmatch(right))


def closed_below(
    before: str, after: str, lines: list[Line], state: State, language: Language, style: IndentStyle
) -> set[int]:
    """The offsets of the brackets open at the cursor that lines below the cursor's line close.

    Counting alone cannot tell whose `}` is whose when one is missing, so indentation decides.
    """
    text = before + after
    line_end = len(before) + len(after.partition("\n")[0])
    waiting = list(state.brackets)
    opened: list[tuple[int, str]] = []
    closed: set[int] = set()

    def depth(offset: int) -> int:
        index = before.count("\n", 0, offset)
        while index and any(
            mark != "{" and (at, mark) not in state.brackets for at, mark in lines[index].brackets
        ):
            index -= 1  # `b) {` is as deep as the line where its statement began
        return style.width(lines[index].text)

    for piece in pieces(text, language):
        if piece.start < len(before):
            continue
        if piece.kind != "close" or opened:
            track(opened, text, piece)
            continue
        width = style.width(text[text.rfind("\n", 0, piece.start) + 1 : piece.end])
        while waiting:
            offset, mark = waiting.pop()
            if CLOSER[mark] == text[piece.start] and (piece.start < line_end or width >= depth(offset)):
                if piece.start >= line_end:
                    closed.add(offset)
                break
    # A block can be longer than the window. Lines still inside it show that it goes on, to its closer.
    below = next((line for line in after.split("\n")[1:] if line.strip()), "")
    return closed | {offset for offset, _ in waiting if style.width(below) > depth(offset)}


def lines_below(after: str, style: IndentStyle) -> set[tuple[int, str]]:
    """The next few lines of the cursor's block, each as its indentation and its text without spaces."""
    below = [line for line in after.split("\n")[1:] if line.strip()][:_LINES_COMPARED]
    found = set()
    for line in below:
        if style.width(line) < style.width(below[0]):
            break
        found.add(line_key(line, style))
    return found


def line_key(line: str, style: IndentStyle) -> tuple[int, str]:
    return style.width(line), squeezed(line)


def meeting_point(written: str, closings: list[int], right: str) -> int | None:
    """Where a written line runs into the text right of the cursor.

    `closings` are the columns at which the line closes a string or bracket that was open at the cursor.
    """
    wanted = squeezed(right)
    for column in closings:
        if squeezed(written[column:]) == wanted:
            return column
    first_closer = next((char for char in wanted if char in ")]}\"'`"), None)
    column_of_closer = next((column for column in closings if written[column] == first_closer), None)
    if wanted[0] == first_closer:
        return column_of_closer
    written, start = written[:column_of_closer].rstrip(), right.strip()
    if len(start) > 3 and start in written:
        return written.index(start)
    for column in range(max(len(written) - len(start), 0), len(written)):
        if start.startswith(written[column:]) and (len(written) - column > 2 or not written[-1].isalnum()):
            return column
    return column_of_closer
