"""Edit the top level of a YAML mapping, at the positions that its parser gives."""

import json
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.nodes import CollectionNode, MappingNode, Node, SequenceNode
from ruamel.yaml.tokens import BlockEntryToken, DocumentEndToken, FlowEntryToken, Token, ValueToken

from caveat.cli.agents.splicing import Unsupported, indentation_at, line_start, newline_of, spliced

_LINE_END = re.compile(r"\r\n?|\n|\Z")


def quoted(text: str) -> str:
    """A YAML string in ASCII, which reads the same in whatever encoding the file has."""
    return json.dumps(text, ensure_ascii=False).encode("ascii", "backslashreplace").decode()


@lru_cache(maxsize=32)  # Checking a change reads the same few texts many times.
def _parsed(text: str) -> tuple[Any, Any, list[Token]]:
    """The value, the root node and the tokens."""
    parser = YAML(typ="safe", pure=True)
    parser.allow_duplicate_keys = True  # as aider does
    return parser.load(text), parser.compose(text), list(parser.scan(text))


def _start(part: Node | Token) -> int:
    return int(part.start_mark.index)


def _end(part: Node | Token) -> int:
    return int(part.end_mark.index)


class YamlDocument:
    """A parsed text. Each edit returns a new document, and each removal undoes its addition to the byte."""

    def __init__(self, text: str) -> None:
        self.text = text
        try:
            value, self._root, self._tokens = _parsed(text.encode(errors="replace").decode())
        except (YAMLError, ValueError) as error:
            raise Unsupported(f"it is not valid YAML ({' '.join(str(error).split())[:200]})") from error
        if not isinstance(value, dict | None):
            raise Unsupported("it does not hold a YAML mapping")
        self.value: dict[Any, Any] = value or {}

    def _pair(self, key: str) -> tuple[Node, Node]:
        pairs = [(name, value) for name, value in self._root.value if name.value == key]
        if len(pairs) != 1 or _start(pairs[0][1]) < _end(pairs[0][0]):
            raise Unsupported(f"its {key} is given twice, or through an alias")
        return pairs[0]

    def _next(self, position: int, kind: type[Token] = Token) -> Token:
        return next(token for token in self._tokens if _start(token) >= position and isinstance(token, kind))

    def _previous(self, position: int, kind: type[Token] = Token) -> Token:
        return [token for token in self._tokens if _start(token) < position and isinstance(token, kind)][-1]

    def _with(self, *edits: tuple[int, int, str]) -> "YamlDocument":
        return YamlDocument(spliced(self.text, *edits))

    def _value_range(self, key: str) -> tuple[int, int]:
        name, value = self._pair(key)
        start = _end(self._next(_end(name), ValueToken))
        return start, start if _start(value) == _end(value) else _end(value)

    def source(self, key: str) -> str:
        """All that follows the key's colon, up to the end of its value."""
        return self.text[slice(*self._value_range(key))]

    def replace(self, key: str, source: str) -> "YamlDocument":
        return self._with((*self._value_range(key), source))

    def _item(self, key: str, index: int) -> Node:
        """A single value counts as a list of one."""
        value = self._pair(key)[1]
        item: Node = value.value[index] if isinstance(value, SequenceNode) else value
        if _start(item) < _start(value):
            raise Unsupported(f"its {key} is given through an alias")
        return item

    def replace_item(self, key: str, index: int, text: str) -> "YamlDocument":
        item = self._item(key, index)
        end = len(self.text[: _end(item)].rstrip())  # A block scalar includes its line end.
        return self._with((_start(item), end, quoted(text)))

    def _with_line(self, position: int, line: str) -> "YamlDocument":
        """The position is a line's start, or else the end of a text that has no final newline."""
        newline = newline_of(self.text)
        is_start = line_start(self.text, position) == position
        return self._with((position, position, line + newline if is_start else newline + line))

    def _with_first(self, collection: CollectionNode, item: str) -> "YamlDocument":
        position = _start(self._next(_start(collection) + 1))
        return self._with((position, position, item + (", " if collection.value else "")))

    def add(self, key: str, text: str) -> "YamlDocument":
        pair, is_mapping = f"{key}: {quoted(text)}", isinstance(self._root, MappingNode)
        if is_mapping and self._root.flow_style:
            return self._with_first(self._root, pair)
        ends = (_start(token) for token in self._tokens if isinstance(token, DocumentEndToken))
        indent = indentation_at(self.text, _start(self._root.value[0][0])) if is_mapping else ""
        return self._with_line(next(ends, len(self.text)), indent + pair)

    def add_items(self, key: str, texts: Sequence[str]) -> "YamlDocument":
        items = self._pair(key)[1]
        assert isinstance(items, SequenceNode)
        if items.flow_style:
            return self._with_first(items, ", ".join(map(quoted, texts)))
        last = self._item(key, -1)
        indent = indentation_at(self.text, _start(self._previous(_start(last), BlockEntryToken)))
        lines = newline_of(self.text).join(f"{indent}- {quoted(text)}" for text in texts)
        return self._with_line(self._line_end(_end(last) - 1).end(), lines)

    def add_brackets(self, key: str) -> "YamlDocument":
        value = self._pair(key)[1]
        return self._with((_start(value), _start(value), "["), (_end(value), _end(value), "]"))

    def remove_brackets(self, key: str) -> "YamlDocument":
        value = self._pair(key)[1]
        if not (isinstance(value, SequenceNode) and value.flow_style):
            return self
        return self._with((_start(value), _start(value) + 1, ""), (_end(value) - 1, _end(value), ""))

    def _line_end(self, position: int) -> re.Match[str]:
        found = _LINE_END.search(self.text, position)
        assert found  # The text's end matches.
        return found

    def _without_line(self, start: int, end: int) -> "YamlDocument":
        """A comment at the end of the line stays."""
        line_end = self._line_end(len(self.text[:end].rstrip()))
        if rest := self.text[end : line_end.start()].lstrip():
            return self._with((start, line_end.start(), rest))
        above = self.text[: line_start(self.text, start)]
        if not line_end[0]:
            above = above.removesuffix("\n").removesuffix("\r")
        return self._with((len(above), line_end.end(), ""))

    def _without_flow_item(self, start: int, end: int) -> "YamlDocument":
        before, after = self._previous(start), self._next(end)
        if isinstance(after, FlowEntryToken):
            space = 1 if self.text.startswith(" ", _end(after)) else 0
            return self._with((start, end, ""), (_start(after), _end(after) + space, ""))
        if isinstance(before, FlowEntryToken):
            start = len(self.text[:start].rstrip(" "))
            return self._with((_start(before), _end(before), ""), (start, end, ""))
        return self._with((start, end, ""))

    def remove(self, key: str) -> "YamlDocument":
        name, value = self._pair(key)
        if isinstance(value, SequenceNode) and not value.flow_style:
            return self.remove_item(key, 0).remove(key)
        without = self._without_flow_item if self._root.flow_style else self._without_line
        return without(_start(name), self._value_range(key)[1])

    def remove_item(self, key: str, index: int) -> "YamlDocument":
        items, item = self._pair(key)[1], self._item(key, index)
        assert isinstance(items, SequenceNode)
        if items.flow_style:
            return self._without_flow_item(_start(item), _end(item))
        return self._without_line(_start(self._previous(_start(item), BlockEntryToken)), _end(item))
