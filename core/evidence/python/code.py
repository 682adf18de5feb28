"""A Python file as a tree, which may be unfinished, and the places where its names are bound."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache
from pathlib import Path

from tree_sitter import Node

from caveat.core.errors import CaveatError
from caveat.core.files.source import read_source
from caveat.core.records import Finding
from caveat.core.syntax.languages import named
from caveat.core.syntax.tree import encoded, parse

IMPORTS = ("import_statement", "import_from_statement", "future_import_statement")
FUNCTION, CLASS = "function_definition", "class_definition"
_PATTERNS = {
    *("pattern_list", "tuple_pattern", "list_pattern", "list_splat_pattern", "dictionary_splat_pattern"),
    *("tuple", "list", "parenthesized_expression", "list_splat"),
}
_BINDERS = {
    **dict.fromkeys(("assignment", "augmented_assignment", "for_statement", "for_in_clause"), "left"),
    **dict.fromkeys(
        ("named_expression", "default_parameter", "typed_default_parameter", FUNCTION, CLASS), "name"
    ),
    **dict.fromkeys(("as_pattern_target", "parameters", "lambda_parameters", "typed_parameter"), None),
}
# A name in one of these is taken to be bound in its scope, and for the whole file.
_OPAQUE = ("ERROR", "global_statement", "case_pattern")


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def field(node: Node | None, name: str) -> Node | None:
    return node.child_by_field_name(name) if node else None


def kind_of(node: Node | None) -> str:
    return node.type if node else ""


def ancestors(node: Node) -> Iterator[Node]:
    while node.parent:
        yield (node := node.parent)


def inside(node: Node, outer: Node | None) -> bool:
    return outer is not None and outer.start_byte <= node.start_byte and node.end_byte <= outer.end_byte


def decorators(definition: Node) -> list[Node]:
    """Each without its arguments."""
    holder = definition.parent
    parts = holder.named_children if holder and holder.type == "decorated_definition" else []
    written = [part.named_children[0] for part in parts if part.type == "decorator"]
    return [field(one, "function") or one for one in written]


def last_name(node: Node | None) -> str:
    return text_of(node).rpartition(".")[2]


def _is_a_store(statement: Node | None) -> bool:
    """The grammar takes `type(self).name = value` for a type's alias."""
    return kind_of(statement) == "type_alias_statement" and text_of(statement).startswith("type(")


def is_target(node: Node) -> bool:
    """Whether a name or an attribute is assigned here, and not read."""
    if node.parent and _is_a_store(node.parent.parent):
        return node.parent == field(node.parent.parent, "left")
    while node.parent and node.parent.type in _PATTERNS:
        node = node.parent
    if kind_of(node.parent) not in _BINDERS:
        return False
    name = _BINDERS[kind_of(node.parent)]
    return name is None or field(node.parent, name) == node


def scope_of(node: Node) -> Node:
    """A comprehension counts as part of what holds it, and a definition's name stands outside it."""
    for outer in ancestors(node):
        if outer.type == "lambda" or (outer.type in (FUNCTION, CLASS) and field(outer, "name") != node):
            return outer
        last = outer
    return last if node.parent else node


def _is_opaque(node: Node) -> bool:
    holder = node.parent
    if (
        holder
        and holder.type == "dotted_name"
        and (holder.child_count > 1 or kind_of(holder.parent) == "class_pattern")
    ):
        return any(outer.is_error for outer in ancestors(node))  # In a pattern, it is read and not bound.
    return any(
        outer.type in _OPAQUE
        or inside(node, field(outer, "type_parameters"))
        or (
            outer.type == "type_alias_statement"
            and inside(node, outer.named_children[0])
            and not _is_a_store(outer)
        )
        for outer in ancestors(node)
    )


def _imported(statement: Node) -> Iterator[Node]:
    for name in statement.children_by_field_name("name"):
        yield field(name, "alias") or name.named_children[0]


class Code:
    def __init__(self, text: str, path: Path | None) -> None:
        self.text, self.path, self._data = text, path, encoded(text)
        tree = parse(text, named("python"))
        assert tree
        self.root = tree.root_node
        self.size = len(self._data)  # The tree goes on, to close what the text leaves open.
        self._lines = self._data.split(b"\n")

    @property
    def is_stub(self) -> bool:
        return self.path is not None and self.path.suffix == ".pyi"

    def place(self, node: Node, end: bool = False) -> tuple[int, int]:
        """Its row, from 0, and its column in characters."""
        row, column = node.end_point if end else node.start_point
        return row, len(self.line(row).encode()[:column].decode(errors="ignore"))

    def line(self, row: int) -> str:
        return self._lines[row].decode() if row < len(self._lines) else ""

    def name_at(self, row: int, column: int) -> Node | None:
        point = row, len(self.line(row)[:column].encode())
        node = self.root.descendant_for_point_range(point, (row, point[1] + 1))
        return node if kind_of(node) == "identifier" else None

    def finding(self, kind: str, message: str, node: Node, names: set[str]) -> Finding:
        (row, start), (_, end) = self.place(node), self.place(node, end=True)
        return Finding(kind, message, row, start, end, tuple(sorted(names)))

    def mentions(self, name: str, within: Node | None = None) -> Iterator[Node]:
        """The identifiers that spell it."""
        outer = within or self.root
        pattern = re.compile(rb"(?<!\w)" + re.escape(encoded(name)) + rb"(?!\w)")
        for match in pattern.finditer(self._data, outer.start_byte, outer.end_byte):
            node = self.root.descendant_for_byte_range(*match.span())
            if node and node.type == "identifier" and node.byte_range == match.span():
                yield node

    def _is_before_a_dot(self, name: Node) -> bool:
        """Then it is read, however broken its line is, unless the line imports it."""
        imports = re.search(r"\bimport\b", self.line(name.start_point.row))
        return self._data.startswith(b".", name.end_byte) and not imports

    @cached_property
    def _bindings(self) -> dict[str, dict[int, list[Node]]]:
        return {}

    def bound_in(self, scope: Node, name: str) -> list[Node]:
        if name not in self._bindings:
            found = self._bindings[name] = defaultdict(list)
            for node in self.mentions(name):
                statement = next((outer for outer in ancestors(node) if outer.type in IMPORTS), None)
                if _is_opaque(node) and not self._is_before_a_dot(node):
                    for outer in {self.root, scope_of(node)}:
                        found[outer.id].append(node)
                elif node in _imported(statement) if statement else is_target(node):
                    found[scope_of(node).id].append(node)
        return self._bindings[name].get(scope.id, [])

    def bindings(self, name: str, at: Node) -> list[Node]:
        """Where the name is bound, in the nearest scope that binds it and is seen from `at`."""
        in_body = False
        for outer in ancestors(at):
            visible = outer.type in (FUNCTION, "lambda", "module") or (outer.type == CLASS and not in_body)
            if (visible or outer == self.root) and (found := self.bound_in(outer, name)):
                return found
            in_body |= outer.type == FUNCTION and inside(at, field(outer, "body"))
        return []

    def stores(self, attribute: str, within: Node | None = None) -> list[Node]:
        """The attribute expressions that assign it."""
        holders = (
            node.parent
            for node in self.mentions(attribute, within)
            if field(node.parent, "attribute") == node
        )
        return [holder for holder in holders if holder and is_target(holder)]

    @cached_property
    def setattr_calls(self) -> list[tuple[Node, Node]]:
        """The object and the name in each call of `setattr` or `__setattr__`."""
        found = []
        for word in (*self.mentions("setattr"), *self.mentions("__setattr__")):
            callee = word.parent if field(word.parent, "attribute") == word else word
            arguments = field(callee and callee.parent, "arguments")
            parts = [one for one in arguments.named_children if one.type != "comment"] if arguments else []
            if len(parts) == 2 and (owner := field(callee, "object")):
                parts.insert(0, owner)
            if len(parts) > 1:
                found.append((parts[0], parts[1]))
        return found

    @cached_property
    def star_imports(self) -> list[Node]:
        places = (match.end() for match in re.finditer(rb"\bimport\s+\*", self._data))
        stars = (self.root.descendant_for_byte_range(end - 1, end) for end in places)
        return [outer for star in stars if star for outer in ancestors(star) if outer.type in IMPORTS]


@lru_cache(maxsize=64)
def _read(path: Path, stamp: int) -> Code:
    return Code(read_source(path), path)


def code_at(path: Path) -> Code | None:
    try:
        return _read(path, path.stat().st_mtime_ns) if path.suffix in (".py", ".pyi") else None
    except (OSError, CaveatError):
        return None
