"""Edit JSON, which may have comments, at the positions that its parser gives."""

import json
import re
from collections.abc import Sequence
from typing import Any

import tree_sitter_json
from tree_sitter import Language, Node, Parser, Query, QueryCursor

from caveat.cli.agents.splicing import Unsupported, indentation_at, line_start, newline_of, spliced

Keys = Sequence[str | int]  # the way from the root to a value

_JSON = Language(tree_sitter_json.language())
_COMMENTS = Query(_JSON, "(comment) @comment")


def _items(container: Node) -> list[Node]:
    return [child for child in container.named_children if child.type != "comment"]


class JsonDocument:
    """A parsed text. Each edit returns a new document, and `remove` undoes `append` to the byte."""

    def __init__(self, text: str) -> None:
        self.text = text
        # In ASCII a byte is a character. The grammar has no `+` in an exponent, which JSON allows.
        tree = Parser(_JSON).parse(text.encode("ascii", "replace").replace(b"+", b"-"))
        self._top = tree.root_node
        comments = QueryCursor(_COMMENTS).captures(self._top).get("comment", [])
        self.comments = sorted(self._source(node) for node in comments)
        blanks = (
            (node.start_byte, self._end(node), re.sub(r"[^\r\n]", " ", self._source(node)))
            for node in comments
        )
        plain = spliced(text, *blanks)
        self.is_blank = not plain.strip()
        try:
            self.value: Any = {} if self.is_blank else json.loads(plain)
        except ValueError as error:
            raise Unsupported(f"it is not valid JSON ({error})") from error
        if self._top.has_error:
            raise Unsupported("it is not standard JSON")

    def _end(self, node: Node) -> int:
        """The parser counts a carriage return as part of a line comment."""
        return node.end_byte - 1 if self.text[node.end_byte - 1] == "\r" else node.end_byte

    def _source(self, node: Node) -> str:
        return self.text[node.start_byte : self._end(node)]

    def _node(self, keys: Keys) -> Node:
        (node,) = _items(self._top)
        for key in keys:
            if isinstance(key, int):
                node = _items(node)[key]
            else:  # Of two equal keys the last counts.
                pairs = (_items(pair) for pair in reversed(_items(node)))
                node = next(value for name, value in pairs if json.loads(self._source(name)) == key)
        return node

    def _with(self, *edits: tuple[int, int, str]) -> "JsonDocument":
        return JsonDocument(spliced(self.text, *edits))

    def source(self, keys: Keys) -> str:
        return self._source(self._node(keys))

    def size(self, keys: Keys) -> int:
        """How many items and comments an object or a list holds."""
        return self._node(keys).named_child_count

    def replace(self, keys: Keys, source: str) -> "JsonDocument":
        node = self._node(keys)
        return self._with((node.start_byte, node.end_byte, source))

    def _indent_step(self) -> str:
        starts = (item.start_byte for item in _items(self._node(())))
        return next(filter(None, (indentation_at(self.text, start) for start in starts)), "  ")

    def append(self, keys: Keys, value: Any, name: str | None = None) -> "JsonDocument":
        """Add an item to a list, or with a name to an object, in the layout of what is there."""
        container, step, newline = self._node(keys), self._indent_step(), newline_of(self.text)
        items, outer = _items(container), indentation_at(self.text, container.start_byte)
        start, close = self._end(container.children[-2]), container.end_byte - 1
        label, indent = "" if name is None else f"{json.dumps(name)}: ", outer + step
        # An empty container follows the one around it.
        model = container if container.named_child_count else container.parent
        if model and model.type != "document" and not self._spans_lines(model):
            item, closing = (" " if items else "") + label + json.dumps(value), ""
        else:
            if items and line_start(self.text, items[-1].start_byte) > container.start_byte:
                indent = indentation_at(self.text, items[-1].start_byte)
            item = f"\n{label}{json.dumps(value, indent=step)}".replace("\n", newline + indent)
            closing = newline + outer
        if not container.named_child_count:
            return self._with((start, close, item + closing))
        comma = [(last.end_byte, last.end_byte, ",") for last in items[-1:]]
        return self._with(*comma, (start, start, item))

    def _spans_lines(self, node: Node) -> bool:
        whole = node.parent if node.type == "pair" and node.parent else node
        return line_start(self.text, whole.end_byte) > whole.start_byte

    def remove(self, keys: Keys) -> "JsonDocument":
        """Take out an item with its comma and the space before it. Comments around it stay."""
        node = self._node(keys)
        item = node.parent if isinstance(keys[-1], str) else node
        assert item and item.parent and item.prev_sibling and item.next_sibling  # It stands in brackets.
        before, after = item.prev_sibling, item.next_sibling
        commas = [child for child in item.parent.children if child.type == ","]
        following = [comma for comma in commas if comma.start_byte >= item.end_byte]
        edits = [(comma.start_byte, comma.end_byte, "") for comma in following[:1] or commas[-1:]]
        start = self._end(before)
        if self._source(before).startswith("//") and line_start(self.text, after.start_byte) < item.end_byte:
            start = item.start_byte  # What follows on the item's line must not end up in the comment.
        return self._with(*edits, (start, item.end_byte, ""))
