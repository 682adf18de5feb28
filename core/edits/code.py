"""A file's text, and the part that each place plays in its syntax tree."""

import re
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple

from tree_sitter import Node, Parser

from caveat.core.syntax.languages import Language, grammar
from caveat.core.syntax.tree import FUNCTIONS, encoded, text_of

ARGUMENTS = ("argument_list", "arguments")
PARAMETERS = ("parameters", "formal_parameters", "parameter_list")
_DEFINING = re.compile(
    r"(?:\w*(?:_definition|_declaration|_declarator|_parameter|_signature|_spec|_item)|import_\w+)\.(?:name|pattern)"
    r"|(?:assignment|for_\w+|short_var_declaration)\.left|\w+\.alias|arrow_function\.parameter"
    r"|(?:\w*parameters?|\w+_pattern|pattern_list|as_pattern_target|import_clause|namespace_import)\.None"
)
_DEFINITION = r"(?:def|class|function|interface|type|enum|const|func) {0}\b|^\s*(?:self\.)?{0}\s*[:=]"
_MOST_KEPT = 512  # files. Few of them are ever parsed.
_MOST_USES = 40  # of a name, that are looked at


class Role(NamedTuple):
    kinds: tuple[str, ...] = ()  # of the node and its ancestors, each with its field
    defines: bool = False
    in_prose: bool = False  # a string or a comment
    in_import: bool = False
    owner: str = ""  # the function, or the tag, whose arguments it is among
    receiver: str = ""  # what it is a member of
    function: range = range(0)  # the rows of the outermost one around it


def lineage(node: Node | None) -> Iterator[Node]:
    """The node, and then its ancestors."""
    while node is not None:
        yield node
        node = node.parent


def _place(node: Node) -> str:
    """As `parent.field`."""
    if (parent := node.parent) is None:
        return ""
    if parent.child_count > _MOST_USES:
        return f"{parent.type}.None"
    return f"{parent.type}.{parent.field_name_for_child(parent.children.index(node))}"


def _defines(node: Node) -> bool:
    parent = node.parent
    if parent and (
        parent.type == "dotted_name"
        or text_of(parent) in (f"{own}.{text_of(node)}" for own in ("self", "this"))
    ):
        node = parent
    return bool(_DEFINING.fullmatch(_place(node)))


def name_of(owner: Node | None) -> str:
    """The last word of what a call calls, or the name of a definition or a tag."""
    if owner and owner.type in ("arrow_function", "function_expression"):
        owner = owner.parent
    names = (
        owner and owner.child_by_field_name(field) for field in ("function", "constructor", "name", "type")
    )
    return "".join(re.findall(r"[\w$]+$", text_of(next(filter(None, names), None))[-100:]))


class Code:
    def __init__(self, path: str, text: str, language: Language) -> None:
        self.path, self.text, self.language = path, text, language
        self.found: dict[object, Any] = {}  # what others have worked out about it, and that is to go with it
        self.role_at, self.rows_with = cache(self._role_at), cache(self._rows_with)
        self.definitions, self.seems_to_define = cache(self._definitions), cache(self._seems_to_define)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def root(self) -> Node | None:
        """None without a grammar."""
        rules = grammar(self.language)
        return Parser(rules).parse(encoded(self.text)).root_node if rules else None

    def line(self, row: int) -> str:
        return self.lines[row] if 0 <= row < len(self.lines) else ""

    def _rows_with(self, text: str) -> list[int]:
        return [row for row, line in enumerate(self.lines) if text in line] if text in self.text else []

    def places_of(self, word: str) -> Iterator[tuple[int, int]]:
        whole = re.compile(rf"(?<![\w$]){re.escape(word)}(?![\w$])")
        return (
            (row, found.start()) for row in self.rows_with(word) for found in whole.finditer(self.lines[row])
        )

    def node_at(self, row: int, column: int) -> Node | None:
        start = len(encoded(self.line(row)[:column]))
        return self.root.descendant_for_point_range((row, start), (row, start + 1)) if self.root else None

    def place_of(self, point: tuple[int, int]) -> tuple[int, int]:
        """The parser's columns count bytes."""
        return point[0], len(encoded(self.line(point[0]))[: point[1]].decode(errors="replace"))

    def _role_at(self, row: int, column: int) -> Role:
        if not (nodes := list(lineage(self.node_at(row, column)))):
            return Role()
        lists = (
            one
            for one in nodes
            if one.type in (*ARGUMENTS, *PARAMETERS)
            or "opening_element" in one.type
            or "self_closing" in one.type
        )
        among, function = (
            next(lists, None),
            next((one for one in reversed(nodes) if one.type in FUNCTIONS), None),
        )
        is_member = self.line(row)[:column].endswith(".")
        return Role(
            (nodes[0].type, *map(_place, nodes[:3])),
            _defines(nodes[0]),
            any(word in nodes[0].type for word in ("string", "comment", "jsx_text")),
            any("import" in one.type for one in nodes),
            name_of(among and (among if "element" in among.type else among.parent)),
            "".join(re.findall(r"[\w$]+(?=\??\.$)", self.line(row)[:column])) or "." * is_member,
            range(function.start_point[0], function.end_point[0] + 1) if function else range(0),
        )

    def _seems_to_define(self, word: str) -> bool:
        """By a look at its lines, which spares parsing it."""
        return any(
            re.search(_DEFINITION.format(re.escape(word)), self.lines[row]) for row in self.rows_with(word)
        )

    def _definitions(self, word: str) -> list[int]:
        """The rows that define, import or assign it."""
        places = zip(self.places_of(word), range(_MOST_USES), strict=False)
        return [row for (row, column), _ in places if (node := self.node_at(row, column)) and _defines(node)]


@lru_cache(maxsize=_MOST_KEPT)
def _latest(path: str, language: Language) -> list[Code]:
    return [Code(path, "", language)]


def code_of(path: str, text: str, language: Language) -> Code:
    """Only the latest text of a file is kept, since a syntax tree takes much memory."""
    kept = _latest(path, language)
    code = kept[0] = kept[0] if kept[0].text == text else Code(path, text, language)
    return code
