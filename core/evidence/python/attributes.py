"""The attributes that one class's own source gives it: by name, or by names that it computes."""

import re

from tree_sitter import Node

from caveat.core.evidence.python.code import (
    CLASS,
    FUNCTION,
    Code,
    ancestors,
    field,
    inside,
    kind_of,
    scope_of,
    text_of,
)
from caveat.core.evidence.python.guards import is_probed
from caveat.core.evidence.python.resolving import Definition

_ITSELF = {"self", "cls", "type(self)", "self.__class__"}
_IS_WRITTEN = r"\s*(?:\.update|\.setdefault|\[[^\n]*\]\s*=[^=]|=[^=])"
_WRITES_ITS_DICT = re.compile(r"(?:(?:self|cls)\.__dict__|vars\(self\))" + _IS_WRITTEN)
_BUILDS_CLASSES = re.compile(r"__getattr__|\btype\(\w+[\w.]*,|__dict__" + _IS_WRITTEN)
_KNOWN_NAMES = re.compile(
    r"(?:list\()?(?:(?:self|cls)\.__(?:dict|slots)__|(?:vars|dir)\((?:self|cls)\))"
    r"""|[(\[{](?:\s*["']\w+["']\s*,?)+\s*[)\]}]$"""
)
_TARGET_LISTS = ("pattern_list", "tuple_pattern")
_PASS_NAMES_ON = {"__setstate__", "__setattr__", "__copy__", "__deepcopy__"}  # They think of none themselves.
_FIRST_PARAMETER = re.compile(r"(?:@(?!staticmethod).*\s+)*(?:async )?def \w+\(\s*(\w+)")


def _spellings(code: Code, name: Node) -> list[str]:
    """Of a plain string, or a variable that is only ever given one. Empty if it is computed."""
    bound = code.bindings(text_of(name), name) if name.type == "identifier" else []
    values = [field(one.parent, "right") if kind_of(one.parent) == "assignment" else None for one in bound]
    found = [re.fullmatch(r"""["'](\w+)["']""", text_of(one)) for one in values or [name]]
    return [one[1] for one in found if one] if all(found) else []


def _sets_by_a_variable(code: Code, body: Node, name: str) -> bool:
    """Whether a call of setattr, in the class or on it, may get that name from a string in the file."""
    return re.search(rf"""["']{name}["']""", code.text) is not None and any(
        variable.type == "identifier"
        and (name in _spellings(code, variable) or _spelt_in_a_loop(code, variable))
        for owner, variable in code.setattr_calls
        if inside(owner, body) or text_of(owner) == text_of(field(body, "name"))
    )


def defines(definition: Definition, name: str) -> bool:
    code, body = definition.code, definition.holder
    if _sets_by_a_variable(code, body, name):
        return True
    if name not in text_of(body):
        return False
    own = _own_names(body)
    slots = (text_of(one.parent) for one in code.bound_in(body, "__slots__"))
    return bool(
        code.bound_in(body, name)
        or any(text_of(field(one, "object")) in own for one in code.stores(name, body))
        or any(re.search(rf"\b{name}\b", listed) for listed in slots)
        or is_probed(text_of(body), name, "|".join(map(re.escape, own)))
    )


def _own_names(body: Node) -> set[str]:
    """What its methods may call an instance, or the class."""
    text, name = text_of(body), text_of(field(body, "name"))
    block = field(body, "body")
    methods = (text_of(part) for part in block.named_children) if block else ()
    firsts = [found[1] for one in methods if (found := _FIRST_PARAMETER.match(one))]
    makers = rf"__new__\(|(?:__class__|cls|type\(self\)|{name}|self\.\w+)\(|copy\(self\)"
    made = re.findall(rf"(\w+)(?::[^=\n]+)? = [\w.()]*?\b(?:{makers})", text)
    return {*_ITSELF, "(self)", name, *firsts, *made}


def _spelt_in_a_loop(code: Code, name: Node) -> bool:
    """Whether it runs through plain strings, or through the members that the object has already."""

    def is_known(node: Node | None) -> bool:
        aliases = code.bindings(text_of(node), node) if node and node.type == "identifier" else []
        sources = [field(one.parent, "right") for one in aliases] or [node]
        return all(_KNOWN_NAMES.match(text_of(one)) for one in sources)

    bound = code.bindings(text_of(name), name) if name.type == "identifier" else []
    loops = [next((one for one in ancestors(node) if one.type not in _TARGET_LISTS), None) for node in bound]
    return bool(loops) and all(
        kind_of(one) == "for_statement" and is_known(field(one, "right")) for one in loops
    )


def _is_new_and_computed(code: Code, owner: Node, name: Node) -> bool:
    """Of a call of setattr. One that wraps a member reads it first."""
    read = rf"\bgetattr\(\s*{re.escape(text_of(owner))}\s*,\s*{re.escape(text_of(name))}\s*\)"
    wraps = text_of(owner) != "self" and re.search(read, text_of(scope_of(owner)))
    return not (wraps or _spellings(code, name) or _spelt_in_a_loop(code, name))


def makes_attributes_of_others(maker: Definition) -> bool:
    """Of a metaclass or a class decorator."""
    code, body = maker.code, maker.holder
    calls = ((owner, name) for owner, name in code.setattr_calls if inside(owner, body))
    return bool(_BUILDS_CLASSES.search(text_of(body))) or any(
        _is_new_and_computed(code, *call) for call in calls
    )


def makes_attributes(code: Code, body: Node) -> bool:
    """Whether it, or its file, gives it attributes whose names are computed."""

    def is_own_doing(node: Node) -> bool:
        names = {text_of(field(outer, "name")) for outer in ancestors(node) if outer.type == FUNCTION}
        nearest = next((outer for outer in ancestors(node) if outer.type == CLASS), None)
        return nearest == body and not names & _PASS_NAMES_ON

    own = {*_own_names(body), "super()"} if code.setattr_calls else ()
    for owner, name in code.setattr_calls:
        is_it = text_of(owner) in own and is_own_doing(owner)
        if (is_it or text_of(owner) == text_of(field(body, "name"))) and _is_new_and_computed(
            code, owner, name
        ):
            return True
    uses = (one.parent for word in ("__dict__", "vars") for one in code.mentions(word, body) if one.parent)
    return any(is_own_doing(one) and _WRITES_ITS_DICT.search(code.line(one.start_point.row)) for one in uses)
