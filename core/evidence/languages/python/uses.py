"""How a text uses a name. The rules for dynamic code ask this, and know no framework."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache

from tree_sitter import Node

from caveat.core.evidence.languages.python.code import (
    CLASS,
    FUNCTION,
    ancestors,
    arguments_of,
    callee_of,
    code_of,
    field,
    inside,
    is_target,
)
from caveat.core.syntax.tree import text_of

_BY_NAME = ("getattr", "hasattr", "setattr", "__setattr__")
_NAMESPACES = ("globals", "vars", "locals")
# These copy what an object has already.
_COPYING = (
    "__setstate__",
    "__getstate__",
    "__copy__",
    "__deepcopy__",
    "__reduce__",
    "__setattr__",
    "__init_subclass__",
)
# A string with one gap, in any of Python's ways to fill one.
_TEMPLATE = re.compile(
    r"""["'](\w*)(?:%s|%\(\w+\)s|\{[^{}\n]*\})(\w*)["']|["'](\w*_)["'] \+|\+ ["'](_\w*)["']"""
)


class Use(Enum):
    READ = auto()  # x.name
    STORED_ON_SELF = auto()  # self.name = 1
    STORED = auto()  # x.name = 1, setattr(x, "name", 1), hasattr(x, "name")
    MEMBER = auto()  # bound in a class's body
    GLOBAL = auto()  # bound at the top of a module, imported, or declared global
    REGISTERED = auto()  # add("name", value), table["name"] = value
    ARGUMENT = auto()  # f("name"), f(key="name")
    KEYWORD = auto()  # f(name=1)
    QUOTED = auto()  # any other string that is just the name
    OTHER = auto()


def scope_of(node: Node) -> Node | None:
    """The innermost function or class around it. A definition's own name belongs outside."""
    around = (outer for outer in ancestors(node) if outer.type in (CLASS, FUNCTION))
    return next((outer for outer in around if field(outer, "name") != node), None)


def _use_of_string(string: Node) -> Use:
    holder = string.parent
    if holder and holder.type == "argument_list":
        if callee_of(holder.parent) in _BY_NAME:
            return Use.STORED_ON_SELF if text_of(holder.named_children[0]) == "self" else Use.STORED
        following = string.next_named_sibling
        return Use.REGISTERED if following and following.type != "keyword_argument" else Use.ARGUMENT
    if holder and holder.type == "subscript" and is_target(holder):
        return Use.REGISTERED
    return Use.ARGUMENT if holder and holder.type == "keyword_argument" else Use.QUOTED


def _use_of(word: Node) -> Use:
    holder = word.parent
    if holder is None:
        return Use.OTHER
    if word.type == "string_content":
        return _use_of_string(holder)
    if field(holder, "attribute") == word:
        if not is_target(holder):
            return Use.READ
        return Use.STORED_ON_SELF if text_of(field(holder, "object")) == "self" else Use.STORED
    if holder.type == "keyword_argument" and field(holder, "name") == word:
        return Use.KEYWORD
    if holder.type == "global_statement":
        return Use.GLOBAL
    statement = next((outer for outer in ancestors(word) if outer.type.startswith("import_")), None)
    is_imported = statement is not None and not inside(word, field(statement, "module_name"))
    if is_target(word) or is_imported or (holder.type in (CLASS, FUNCTION) and field(holder, "name") == word):
        scope = scope_of(word)
        return Use.GLOBAL if scope is None else Use.MEMBER if scope.type == CLASS else Use.OTHER
    return Use.OTHER


def uses_in(text: str, name: str) -> Iterator[tuple[Use, Node]]:
    """Comments and longer strings do not count. Nor does a plain read, which spares most parsing."""
    word, data = re.escape(name.encode(errors="replace")), text.encode(errors="replace")
    for found in re.finditer(rb"%b\b(?<!\w%b)" % (word, word), data):
        start, end = found.span()
        if (
            data[start - 1 : start] == b"."
            and data[end : end + 1] in (b".", b"(", b"[")
            and not name.startswith("__")
        ):
            continue
        node = code_of(text).root.descendant_for_byte_range(start, end)
        if node and node.byte_range == (start, end):
            yield _use_of(node), node


@lru_cache(maxsize=4096)
def _kinds_of_use(text: str, name: str) -> frozenset[Use]:
    return frozenset(use for use, _ in uses_in(text, name))


def has_use(text: str, name: str, *wanted: Use) -> bool:
    return name in text and not _kinds_of_use(text, name).isdisjoint(wanted)


def stored_on(word: Node) -> str:
    """The object, as it is written, for a use that is a store."""
    if word.type == "identifier":
        return text_of(field(word.parent, "object"))
    given = word.parent and word.parent.parent
    return text_of(arguments_of(given and given.parent)[0])


@lru_cache(maxsize=256)
def templates_in(text: str) -> set[tuple[str, str]]:
    """The two ends of each string from which a name may be built, such as `get_%s_display`."""
    found = ((start + head, end + tail) for start, end, head, tail in _TEMPLATE.findall(text))
    return {ends for ends in found if any(ends)}


def _is_written(namespace: Node) -> bool:
    """Whether a dictionary of names is changed here, or handed to code that may change it."""
    holder = namespace.parent
    if holder is None:
        return False
    if holder.type == "subscript":
        return is_target(holder)
    if holder.type == "attribute":
        return text_of(field(holder, "attribute")) in ("update", "setdefault")
    if holder.type == "argument_list":
        return callee_of(holder.parent) not in ("dict", "list", "set", "sorted", "print", "eval", "len")
    return holder.type == "assignment"


@lru_cache(maxsize=64)
def writes_its_globals(text: str, but_in: str | None = None) -> bool:
    """Whether a module may bind names that it does not spell. One function may be left out."""
    if "sys.modules[__name__]" in text:
        return True
    for name in (*_NAMESPACES, "exec"):
        for _, word in uses_in(text, name):
            is_left_out = text_of(field(scope_of(word), "name")) == but_in
            if (call := word.parent) and field(call, "function") == word and not is_left_out:
                count = len(arguments_of(call))
                if name == "exec" and count == 1:
                    return True
                is_global = name == "globals" or (name != "exec" and not count and scope_of(call) is None)
                is_handed_on = call.parent is not None and call.parent.type == "argument_list"
                if is_global and _is_written(call) and (name == "globals" or not is_handed_on):
                    return True
    return False


def computed_stores(text: str) -> Iterator[tuple[str, Node]]:
    """Each place that gives an object members by computed names, with that object as it is written."""
    for name in ("setattr", "__setattr__", "__dict__", *_NAMESPACES[1:]):
        for _, word in uses_in(text, name):
            node = word.parent if word.parent and field(word.parent, "attribute") == word else word
            call = node.parent if field(node.parent, "function") == node else None
            given = arguments_of(call)
            if text_of(field(scope_of(word), "name")) in _COPYING:
                continue
            if name == "__dict__" and (is_target(node) or _is_written(node)):
                yield text_of(field(node, "object")), word
            elif call and name in _NAMESPACES and _is_written(call):
                if given or ((scope := scope_of(call)) and scope.type == CLASS):
                    yield text_of(given[0]) if given else "cls", word
            elif (
                "setattr" in name
                and len(given) == 3
                and not re.fullmatch(r"""["']\w+["']""", text_of(given[1]))
            ):
                yield text_of(given[0]), word
