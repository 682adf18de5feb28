"""Find where text stops being the beginning of a valid program."""

import re

import tree_sitter

from caveat.core.syntax.languages import Language
from caveat.core.syntax.scan import scan_lines, state_at_end
from caveat.core.syntax.tree import encoded, parse

_POSITION = re.compile(r"row:(\d+), col:(\d+)")


def first_error(text: str, language: Language) -> int | None:
    """The offset of the first token that no valid program could have there. Stopping early is no error.

    A tree shows only how the parser recovered, which may blame code far from the fault. The parser's log
    says where every reading of the text got stuck.
    """
    tree = parse(text, language)
    if tree is None or not tree.root_node.has_error:
        return None
    inside = state_at_end(text, language).inside
    position, stuck = "", False

    def listen(kind: tree_sitter.LogType, message: str) -> None:
        nonlocal position, stuck
        if not stuck and message.startswith("process "):
            position = message
        stuck = stuck or message.startswith("resume ")

    closed = text + (inside.missing if inside else "") + "\n"
    tree_sitter.Parser(tree.language, logger=listen).parse(encoded(closed))
    found = _POSITION.search(position)
    if not stuck or not found:
        return None
    row, column = int(found[1]), int(found[2])
    # The position is the end of the last good token. If only space and comments follow, the text ran out.
    for line in scan_lines(text, language)[row:]:
        rest = line.code[len(encoded(line.text)[:column].decode(errors="ignore")) :]
        if rest.strip():
            return line.end - len(rest.lstrip())
        column = 0
    return None


def breaking_line(before: str, completion: str, language: Language) -> int | None:
    """The index of the completion's line that breaks the syntax. An error before it proves nothing."""
    error = first_error(before + completion, language) if completion else None
    if error is None or error < len(before):
        return None
    return completion.count("\n", 0, error - len(before))
