"""A Python file as a tree, which may be unfinished."""

from collections.abc import Iterator
from functools import cached_property, lru_cache

from tree_sitter import Node, Parser, Tree

from caveat.core.syntax.languages import grammar, named
from caveat.core.syntax.tree import encoded, parse, text_of

CLASS, FUNCTION = "class_definition", "function_definition"
_PATTERNS = ("pattern_list", "tuple_pattern", "list_pattern", "tuple", "list", "parenthesized_expression")


def field(node: Node | None, name: str) -> Node | None:
    return node.child_by_field_name(name) if node else None


def ancestors(node: Node) -> Iterator[Node]:
    while node.parent:
        yield (node := node.parent)


def inside(node: Node, outer: Node | None) -> bool:
    return outer is not None and outer.start_byte <= node.start_byte and node.end_byte <= outer.end_byte


def arguments_of(call: Node | None) -> list[Node]:
    given = field(call, "arguments")
    return [part for part in given.named_children if part.type != "comment"] if given else []


def callee_of(call: Node | None) -> str:
    """The last name of what is called."""
    return text_of(field(call, "function")).rpartition(".")[2]


def is_target(node: Node) -> bool:
    """Whether an attribute is assigned here, and not read."""
    while node.parent and node.parent.type in _PATTERNS:
        node = node.parent
    holder = node.parent
    if holder and holder.parent and holder.parent.type == "type_alias_statement":  # `type(self).name = 1`
        return holder == field(holder.parent, "left")
    binds = holder and holder.type in ("assignment", "for_statement") and field(holder, "left") == node
    return bool(binds or (holder and holder.type == "as_pattern_target"))


class Code:
    def __init__(self, text: str) -> None:
        tree: Tree | None = Parser(grammar(named("python"))).parse(encoded(text))
        if tree and tree.root_node.has_error:  # Closing what it leaves open takes ten times as long.
            tree = parse(text, named("python"))
        assert tree
        self.text, self.root, self._lines = text, tree.root_node, text.split("\n")

    def line(self, row: int) -> str:
        return self._lines[row] if row < len(self._lines) else ""

    def place(self, node: Node, end: bool = False) -> tuple[int, int]:
        """Its row, from 0, and its column in characters."""
        row, column = node.end_point if end else node.start_point
        return row, len(encoded(self.line(row))[:column].decode(errors="ignore"))

    def node_at(self, row: int, column: int) -> Node:
        start = len(encoded(self.line(row)[:column]))
        return self.root.descendant_for_point_range((row, start), (row, start + 1)) or self.root

    def nodes(self, kind: str, rows: frozenset[int] | None = None) -> Iterator[Node]:
        """With `rows`, those that end on one of them."""
        stack, first, last = [self.root], min(rows or [0]), max(rows or [len(self._lines)])
        while stack:
            node = stack.pop()
            if node.end_point.row >= first and node.start_point.row <= last:
                stack += reversed(node.named_children)
                if node.type == kind and (rows is None or node.end_point.row in rows):
                    yield node

    @cached_property
    def classes(self) -> list[Node]:
        found, stack = [], [self.root]
        while stack:
            node = stack.pop()
            found += [node] if node.type == CLASS else []
            stack += (child for child in node.named_children if b"class " in (child.text or b""))
        return found


@lru_cache(maxsize=256)
def code_of(text: str) -> Code:
    return Code(text)
