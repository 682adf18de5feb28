"""The functions that the typist writes: the same ones on every machine."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from caveat.core.files.source import read_source
from caveat.core.syntax.languages import Language, of_file
from caveat.core.syntax.scan import scan_lines
from caveat.core.syntax.tree import FUNCTIONS, parse
from caveat.core.text import indentation, word_starts
from caveat.trainer.data.splits import in_turn
from caveat.trainer.sources.code.folder import source_names

_LINES = range(4, 15)  # of code


@dataclass(frozen=True)
class Function:
    project: Path
    path: Path
    before: str  # up to its first statement; its heading and its docstring are given
    body: str
    after: str
    pauses: frozenset[int]  # in the body. There are none in comments and long strings.
    uncounted: int  # the keystrokes of those

    @property
    def language(self) -> Language:
        return of_file(self.path)


def _bodies(text: str, language: Language) -> Iterator[range]:
    tree = parse(text, language)
    nodes = [tree.root_node] if tree else []
    while nodes:
        node = nodes.pop()
        body = node.child_by_field_name("body") if node.type in FUNCTIONS else None
        if body is None:
            nodes += node.children
        elif body.named_children and body.named_children[0].start_point.row > node.start_point.row:
            yield range(body.named_children[0].start_point.row, body.named_children[-1].end_point.row + 1)


def _functions_in(project: Path, path: Path) -> Iterator[Function]:
    text, language = read_source(path), of_file(path)
    lines = scan_lines(text, language)
    for rows in _bodies(text, language):
        typed = [line for line in lines[rows.start : rows.stop] if line.code.strip() and not line.quoted]
        if len(typed) in _LINES:
            start, end = typed[0].start + len(indentation(typed[0].text)), lines[rows.stop - 1].end
            pauses = {line.start + column - start for line in typed for column in word_starts(line.code)}
            others = [
                line for line in lines[rows.start : rows.stop] if line.start > start and line not in typed
            ]
            uncounted = sum(len(line.text.strip()) + 1 for line in others if line.text.strip())
            yield Function(
                project, path, text[:start], text[start:end], text[end:], frozenset(pauses), uncounted
            )


def functions(packages: Path, count: int) -> list[Function]:
    """From the packages in turn, each drawn evenly from its functions of a few lines."""
    of_each = []
    for project in sorted(packages.resolve().glob("[!.]*/")):
        found = [
            function for name in source_names(project) for function in _functions_in(project, project / name)
        ]
        random.Random(0).shuffle(found)
        of_each.append(iter(found))
    return list(islice(in_turn(of_each), count))
