"""A file's text, and the part that each place plays in its syntax tree."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar, cast

from tree_sitter import Node, Parser

from caveat.core.syntax.languages import Language, grammar
from caveat.core.syntax.tree import FUNCTIONS, encoded, rows_of, text_of

ARGUMENTS = ("argument_list", "arguments")
PARAMETERS = ("parameters", "formal_parameters", "parameter_list")
VARIABLE = "variable"
_DEFINING = re.compile(
    r"(?:\w*(?:_definition|_declaration|_declarator|_parameter|_signature|_spec|_item)|import_\w+)\.(?:name|pattern)"
    r"|(?:assignment|for_\w+|short_var_declaration)\.left|\w+\.alias|arrow_function\.parameter"
    r"|(?:\w*parameters?|\w+_pattern|pattern_list|as_pattern_target|import_clause|namespace_import)\.None"
)
_DEFINITION = r"(?:def|class|function|interface|type|enum|const|func) {0}\b|^\s*(?:self\.)?{0}\s*[:=]"
_MOST_KEPT = 512  # files. Few of them are ever parsed.
_MOST_USES = 200  # of a name, that are looked at
_MOST_CHILDREN = 40  # of a node, whose fields are told apart

Given = ParamSpec("Given")
Answer = TypeVar("Answer")


class Role(NamedTuple):
    kinds: tuple[str, ...] = ()  # of the node and its ancestors, each with its field
    defines: bool = False
    in_prose: bool = False  # a string or a comment
    in_import: bool = False
    owner: str = ""  # the function, or the tag, whose arguments it is among
    receiver: str = ""  # what it is a member of
    function: range = range(0)  # the rows of the outermost one around it

    @property
    def use(self) -> str:
        """Of a word there. A keyword argument and an object's key count as members."""
        is_member = self.receiver or {"property_identifier", "keyword_argument.name"} & {*self.kinds[:2]}
        return "prose" if self.in_prose else "member" if is_member else VARIABLE


def lineage(node: Node | None) -> Iterator[Node]:
    """The node, and then its ancestors."""
    while node is not None:
        yield node
        node = node.parent


def _place(node: Node) -> str:
    """As `parent.field`."""
    if (parent := node.parent) is None:
        return ""
    if parent.child_count > _MOST_CHILDREN:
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


def _kept(
    method: Callable[Concatenate["Code", Given], Answer],
) -> Callable[Concatenate["Code", Given], Answer]:
    """Unlike `functools.cache`, it lets a file's answers go with the file, and costs a new one nothing."""

    def kept(code: "Code", /, *given: Given.args, **named: Given.kwargs) -> Answer:
        if (key := (method, *given, *named.items())) not in code.answers:
            code.answers[key] = method(code, *given, **named)
        return cast("Answer", code.answers[key])

    return kept


class Code:
    def __init__(self, path: str, text: str, language: Language) -> None:
        self.path, self.text, self.language = path, text, language
        self.found: dict[object, Any] = {}  # what others have worked out about it, and that is to go with it
        self.answers: dict[object, Any] = {}  # of its own methods

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def usual_width(self) -> int:
        """That few of its lines exceed. A formatter would break a much wider one."""
        return sorted(map(len, self.lines))[len(self.lines) * 98 // 100]

    @cached_property
    def root(self) -> Node | None:
        """None without a grammar."""
        rules = grammar(self.language)
        return Parser(rules).parse(encoded(self.text)).root_node if rules else None

    def line(self, row: int) -> str:
        return self.lines[row] if 0 <= row < len(self.lines) else ""

    @_kept
    def rows_with(self, text: str) -> list[int]:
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

    @_kept
    def role_at(self, row: int, column: int) -> Role:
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
            rows_of(function) if function else range(0),
        )

    @_kept
    def seems_to_define(self, word: str) -> bool:
        """By a look at its lines, which spares parsing it."""
        return any(
            re.search(_DEFINITION.format(re.escape(word)), self.lines[row]) for row in self.rows_with(word)
        )

    def defines_at(self, row: int, column: int) -> bool:
        return bool((node := self.node_at(row, column)) and _defines(node))

    @_kept
    def definitions(self, word: str) -> list[tuple[int, int]]:
        """The places that define, import or assign it."""
        return [place for place in islice(self.places_of(word), _MOST_USES) if self.defines_at(*place)]

    @_kept
    def _scopes(self, word: str) -> list[range]:
        """For each definition of a variable, the rows of the innermost function around it, or all rows."""
        found = []
        for place in (one for one in self.definitions(word) if self.role_at(*one).use == VARIABLE):
            node = self.node_at(*place)
            around = (one for one in lineage(node) if one.type in FUNCTIONS)
            function = next((one for one in around if one.child_by_field_name("name") != node), None)
            found.append(rows_of(function) if function else range(len(self.lines)))
        return found

    def is_bound(self, word: str, row: int) -> bool:
        """Whether the file gives that row a variable of this name."""
        return any(row in scope for scope in self._scopes(word))


@lru_cache(maxsize=_MOST_KEPT)
def _latest(path: str, language: Language) -> list[Code]:
    return [Code(path, "", language)]


def code_of(path: str, text: str, language: Language) -> Code:
    """Only the latest text of a file is kept, since a syntax tree takes much memory."""
    kept = _latest(path, language)
    code = kept[0] = kept[0] if kept[0].text == text else Code(path, text, language)
    return code
