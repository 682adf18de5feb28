"""What the editors of JSON and of YAML share. They replace ranges of a text, and never write it anew."""

import re


class Unsupported(Exception):
    """The settings cannot be changed safely. The message says why, of the file: "it has ..."."""


def spliced(text: str, *edits: tuple[int, int, str]) -> str:
    """Each edit is a start, an end and a new text. Edits at one position come out in the given order."""
    for start, end, new in sorted(edits, key=lambda edit: edit[0])[::-1]:
        text = text[:start] + new + text[end:]
    return text


def newline_of(text: str) -> str:
    found = re.search(r"\r\n?|\n", text)
    return found[0] if found else "\n"


def line_start(text: str, position: int) -> int:
    return max(text.rfind("\n", 0, position), text.rfind("\r", 0, position)) + 1


def indentation_at(text: str, position: int) -> str:
    line = text[line_start(text, position) : position]
    return line.removesuffix(line.lstrip(" \t"))
