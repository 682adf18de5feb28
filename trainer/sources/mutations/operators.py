"""Find the small changes that turn working code into wrong code which still parses."""

import random
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from tree_sitter import Node, Tree

from caveat.core.syntax.bindings import TOP_LEVEL, Scope, leaves
from caveat.core.syntax.languages import Language
from caveat.core.syntax.tree import encoded, parse

WRONG_VARIABLE, SWAPPED_ARGUMENTS, FLIPPED_COMPARISON, OFF_BY_ONE = KINDS = (
    "wrong variable",
    "swapped arguments",
    "flipped comparison",
    "off by one",
)


def _both_ways(*pairs: tuple[bytes, bytes]) -> dict[bytes, bytes]:
    return dict(pairs) | {right: left for left, right in pairs}


_OPERATORS = {
    FLIPPED_COMPARISON: _both_ways(
        (b"<", b">"), (b"<=", b">="), (b"==", b"!="), (b"===", b"!=="), (b"is", b"is not"), (b"in", b"not in")
    ),
    OFF_BY_ONE: _both_ways((b"<", b"<="), (b">", b">=")),
}
_BINARY = {"binary_expression", "binary_operator", "comparison_operator"}
_INDEXING = {"subscript", "slice", "subscript_expression", "array_access", "index_expression"}
_NOT_POSITIONAL = {"keyword_argument", "list_splat", "dictionary_splat", "spread_element", "comment"}
_NEIGHBOURS = {b"0": [b"1"], b"1": [b"0", b"2"], b"2": [b"1", b"3"]}
_RECEIVERS = (b"self", b"cls", b"_")

_Change = tuple[str, int, int, bytes]  # its kind, the bytes that it replaces, and with what


@dataclass(frozen=True)
class Mutation:
    kind: str
    row: int  # from 0
    column: int  # of the first character that differs
    line: str  # with the mutation in it


def _nodes(tree: Tree, rows: Container[int]) -> Iterator[Node]:
    stack = [tree.root_node]
    while stack:
        node = stack.pop()
        stack += node.children
        if node.start_point.row == node.end_point.row and node.start_point.row in rows:
            yield node


def _in_expression(node: Node, data: bytes) -> Iterator[_Change]:
    def text(part: Node) -> bytes:
        return data[part.start_byte : part.end_byte]

    if node.type in ("argument_list", "arguments"):
        for argument, other in pairwise(node.named_children):
            if not {argument.type, other.type} & _NOT_POSITIONAL and text(argument) != text(other):
                swapped = text(other) + data[argument.end_byte : other.start_byte] + text(argument)
                yield SWAPPED_ARGUMENTS, argument.start_byte, other.end_byte, swapped
    if node.type in _BINARY and node.child_count == 3:
        left, operator, right = node.children
        for kind, table in _OPERATORS.items():
            if text(operator) in table and (text(operator) != b"in" or node.type == "comparison_operator"):
                yield kind, operator.start_byte, operator.end_byte, table[text(operator)]
        if text(operator) in (b"+", b"-") and text(right) == b"1":
            yield OFF_BY_ONE, left.end_byte, right.end_byte, b""
            return
    for child in node.named_children if node.type in _BINARY | _INDEXING else ():
        for number in _NEIGHBOURS.get(text(child), ()):
            yield OFF_BY_ONE, child.start_byte, child.end_byte, number


def _of_variables(tree: Tree, data: bytes, rng: random.Random) -> Iterator[_Change]:
    """A use of a local name, as another that its function has bound on a line above."""
    bound: dict[Scope, dict[bytes, int]] = defaultdict(dict)
    for leaf in leaves(tree):
        name, known = data[leaf.start : leaf.end], bound[leaf.scope]
        if not leaf.variable or leaf.scope == TOP_LEVEL or name in _RECEIVERS:
            continue
        if leaf.binds:
            known.setdefault(name, leaf.start)
        elif name in known:
            line = data.rfind(b"\n", 0, leaf.start)
            if others := [other for other, place in known.items() if other != name and place < line]:
                yield WRONG_VARIABLE, leaf.start, leaf.end, rng.choice(others)


def possible_mutations(
    text: str, language: Language, rows: Container[int], rng: random.Random
) -> list[Mutation]:
    tree, data = parse(text, language), encoded(text)
    if tree is None:
        return []
    changes = [change for node in _nodes(tree, rows) for change in _in_expression(node, data)]
    mutations = []
    for kind, start, end, new in (*changes, *_of_variables(tree, data, rng)):
        if (row := data.count(b"\n", 0, start)) in rows:
            left, right = data[data.rfind(b"\n", 0, start) + 1 : start], data[end:].partition(b"\n")[0]
            old, line = ((left + middle + right).decode() for middle in (data[start:end], new))
            differs = (
                column for column, pair in enumerate(zip(old, line, strict=False)) if len(set(pair)) > 1
            )
            mutations.append(Mutation(kind, row, next(differs, min(len(old), len(line))), line))
    return mutations


def pick(mutations: Sequence[Mutation], rng: random.Random) -> Mutation:
    """First a kind, since wrong variables far outnumber the others."""
    kind = rng.choice(sorted({mutation.kind for mutation in mutations}))
    return rng.choice([mutation for mutation in mutations if mutation.kind == kind])


def planted(text: str, mutations: Sequence[Mutation]) -> str:
    lines = text.split("\n")
    for mutation in mutations:
        lines[mutation.row] = mutation.line
    return "\n".join(lines)
