"""What a class's source says: its bases, its members, and whether it makes more of them as it runs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tree_sitter import Node

from caveat.core.evidence.python.code import (
    CLASS,
    FUNCTION,
    Code,
    ancestors,
    decorators,
    field,
    inside,
    kind_of,
    last_name,
    text_of,
)
from caveat.core.evidence.python.guards import is_probed
from caveat.core.evidence.python.resolving import Definition, Resolver

_ITSELF = {"self", "cls", "type(self)", "self.__class__"}
_WRITES_ITS_DICT = re.compile(
    r"(?:(?:self|cls)\.__dict__|vars\(self\))\s*(?:\.update|\.setdefault|\[[^\n]*\]\s*=[^=]|=[^=])"
)
_ITS_MEMBERS = re.compile(r"(?:list\()?(?:(?:self|cls)\.__(?:dict|slots)__|(?:vars|dir)\((?:self|cls)\))")
_TARGET_LISTS = ("pattern_list", "tuple_pattern")
_PASS_NAMES_ON = {"__setstate__", "__setattr__", "__copy__", "__deepcopy__"}  # They think of none themselves.
_MAKES_ON_OTHERS = re.compile(r"\bsetattr\(|__getattr__|__dict__|\btype\(\w+[\w.]*,")
_ADD_NOTHING = {
    *("object", "Generic", "ABC", "ABCMeta", "EnumMeta", "EnumType", "NamedTuple", "TypedDict"),
    *("dataclass", "define", "frozen", "total_ordering", "unique", "final", "disjoint_base"),
    *("runtime_checkable", "type_check_only", "deprecated"),
}
_MOST_CLASSES, _MOST_ALIASES = 60, 3


def bases(definition: Node) -> list[Node]:
    """Each without its type arguments. Keywords such as `metaclass` are among them."""
    listed = field(definition, "superclasses")
    parts = [part for part in listed.named_children if part.type != "comment"] if listed else []
    return [field(part, "value") or part if part.type == "subscript" else part for part in parts]


def _named(resolver: Resolver, code: Code, node: Node) -> list[Definition]:
    return resolver.definitions(code, node) if node.type in ("identifier", "attribute") else []


def _marks_a_protocol(resolver: Resolver, code: Code, base: Node) -> bool:
    """asyncio and others have ordinary classes of that name."""
    return last_name(base) == "Protocol" and all(
        one.code.path and one.code.path.stem.startswith("typing") for one in _named(resolver, code, base)
    )


def _parents(resolver: Resolver, code: Code, base: Node, depth: int = 0) -> Iterator[Definition | None]:
    """The classes that a base stands for, past any alias; None for one that is unknown."""
    if (
        base.type == "keyword_argument"
        or last_name(base) in _ADD_NOTHING
        or _marks_a_protocol(resolver, code, base)
    ):
        return
    found = _named(resolver, code, base)
    if not found:
        yield None
    for one in found:
        alias = field(one.holder, "right") if one.holder.type == "assignment" else None
        if alias and depth < _MOST_ALIASES:
            yield from _parents(resolver, one.code, field(alias, "value") or alias, depth + 1)
        else:
            yield one if one.holder.type == CLASS else None


def is_protocol(resolver: Resolver, definition: Definition) -> bool:
    return any(_marks_a_protocol(resolver, definition.code, base) for base in bases(definition.holder))


def _spellings(code: Code, name: Node) -> list[str]:
    """Of a plain string, or a variable that is only ever given one. Empty if it is computed."""
    bound = code.bindings(text_of(name), name) if name.type == "identifier" else []
    values = [field(one.parent, "right") if kind_of(one.parent) == "assignment" else None for one in bound]
    found = [re.fullmatch(r"""["'](\w+)["']""", text_of(one)) for one in values or [name]]
    return [one[1] for one in found if one] if all(found) else []


def defines(definition: Definition, name: str) -> bool:
    code, body = definition.code, definition.holder
    if name not in text_of(body):
        return False
    own = _own_names(body)
    slots = (text_of(one.parent) for one in code.bound_in(body, "__slots__"))
    return bool(
        code.bound_in(body, name)
        or any(text_of(field(one, "object")) in own for one in code.stores(name, body))
        or any(re.search(rf"\b{name}\b", listed) for listed in slots)
        or any(
            name in _spellings(code, one)
            for _, one in code.setattr_calls
            if inside(one, body) and one.type != "string"
        )
        or is_probed(text_of(body), name, "|".join(map(re.escape, own)))
    )


def _own_names(body: Node) -> set[str]:
    """What its methods may call an instance, or the class."""
    text, name = text_of(body), text_of(field(body, "name"))
    firsts = re.findall(rf"(?<!staticmethod)\n {{{body.start_point.column + 4}}}def \w+\(\s*(\w+)", text)
    makers = rf"__new__\(|(?:__class__|cls|type\(self\)|{name}|self\.\w+)\(|copy\(self\)"
    made = re.findall(rf"(\w+)(?::[^=\n]+)? = [\w.()]*?\b(?:{makers})", text)
    return {*_ITSELF, "(self)", name, *firsts, *made}


def may_be_left_out(resolver: Resolver, code: Code, name: str) -> bool:
    """Stubs leave out what is private, and those of packages may be of another version. The source tells."""
    if not code.is_stub or not code.path or code.path.stem == "builtins":
        return False
    parts, environment = code.path.with_suffix("").parts, resolver.environment
    if "typeshed" not in parts:
        modules = [Path(*parts)]
    elif (inner := parts[parts.index("typeshed") + 1 :])[0] != "stdlib":
        modules = [folder.joinpath(*inner[2:]) for folder in environment.installed]
    elif name.startswith("_"):
        stems = inner[-1], inner[-1].lstrip("_"), "_py" + inner[-1].lstrip("_")
        modules = [folder.joinpath(*inner[1:-1], stem) for folder in environment.library for stem in stems]
    else:
        return False
    modules += [one.parent for one in modules if one.name == "__init__"]
    paths = (path for one in modules for path in (one.with_suffix(".py"), one / "__init__.py"))
    sources = [path.read_text(errors="replace") for path in paths if path.is_file()]
    bound = rf"(?m)\b(?:def|class|import|as) {name}\b|(?:^\s*|self\.|cls\.){name}\s*[:=,]"
    if sources:
        return any(re.search(bound, source) for source in sources)
    # The standard library's compiled modules have few private names, but programs add theirs to `sys`.
    return name.startswith("_") and ("stdlib" not in parts or "sys" in parts[-2:])


def _adds_nothing(maker: Definition, name: str) -> bool:
    """Of a metaclass or a class decorator."""
    text, defined = text_of(maker.holder), field(maker.holder, "body") is not None
    return defined and not (
        maker.code.is_stub
        or _MAKES_ON_OTHERS.search(text)
        or re.search(rf"""[."']{name}\b|def {name}\b""", text)
    )


def _is_there_already(code: Code, name: Node) -> bool:
    """Whether it runs through the members that the object has, as it does to wrap them."""

    def lists_members(node: Node | None) -> bool:
        aliases = code.bindings(text_of(node), node) if node and node.type == "identifier" else []
        sources = [field(one.parent, "right") for one in aliases] or [node]
        return all(_ITS_MEMBERS.match(text_of(one)) for one in sources)

    bound = code.bindings(text_of(name), name) if name.type == "identifier" else []
    loops = [next((one for one in ancestors(node) if one.type not in _TARGET_LISTS), None) for node in bound]
    return bool(loops) and all(
        kind_of(one) == "for_statement" and lists_members(field(one, "right")) for one in loops
    )


def _makes_attributes(code: Code, body: Node) -> bool:
    """Whether it, or its file, gives it attributes whose names are computed."""

    def is_own_doing(node: Node) -> bool:
        names = {text_of(field(outer, "name")) for outer in ancestors(node) if outer.type == FUNCTION}
        nearest = next((outer for outer in ancestors(node) if outer.type == CLASS), None)
        return nearest == body and not names & _PASS_NAMES_ON

    for owner, name in code.setattr_calls:
        is_it = text_of(owner) in (*_ITSELF, "super()") and is_own_doing(owner)
        if (is_it or text_of(owner) == text_of(field(body, "name"))) and not (
            _spellings(code, name) or _is_there_already(code, name)
        ):
            return True
    uses = (one.parent for word in ("__dict__", "vars") for one in code.mentions(word, body) if one.parent)
    return any(is_own_doing(one) and _WRITES_ITS_DICT.search(code.line(one.start_point.row)) for one in uses)


@dataclass(frozen=True)
class Lineage:
    """A class and its ancestors."""

    resolver: Resolver
    classes: list[Definition]
    whole: bool  # no base is unknown

    @classmethod
    def of(cls, resolver: Resolver, definition: Definition) -> "Lineage":
        classes, whole = [definition], True
        for one in classes:
            for parent in (
                found for base in bases(one.holder) for found in _parents(resolver, one.code, base)
            ):
                if parent is None or len(classes) > _MOST_CLASSES:
                    whole = False
                elif parent not in classes:
                    classes.append(parent)
        return cls(resolver, classes, whole and definition.holder.type == CLASS)

    def defines(self, name: str) -> bool:
        return any(defines(one, name) for one in self.classes)

    @property
    def is_descriptor(self) -> bool:
        """As an attribute, it stands for some other value."""
        return any(
            one.code.bound_in(one.holder, hook) for one in self.classes for hook in ("__get__", "__set__")
        )

    def lacks(self, name: str) -> bool:
        return (
            self.whole and not self.defines(name) and all(self._is_closed(one, name) for one in self.classes)
        )

    def _is_closed(self, definition: Definition, name: str) -> bool:
        """Whether it can have that member only by defining it."""
        code, body = definition.code, definition.holder
        built_in = code.path is not None and code.path.name == "builtins.pyi"
        hooks = ["__getattr__", *["__getattribute__"] * (not built_in)]
        if (
            body.has_error
            or any(code.bound_in(body, hook) for hook in hooks)
            or _makes_attributes(code, body)
        ):
            return False
        if text_of(definition.node) in ("Any", "type", "TypeVar") or may_be_left_out(
            self.resolver, code, name
        ):
            return False
        if "TypedDict" in map(last_name, bases(body)) and hasattr(dict, name):
            return False
        return all(
            (found := _named(self.resolver, code, maker)) and all(_adds_nothing(one, name) for one in found)
            for maker in _makers(body)
            if last_name(maker) not in _ADD_NOTHING
        )


def _makers(body: Node) -> Iterator[Node]:
    yield from decorators(body)
    for base in bases(body):
        if base.type == "keyword_argument" and text_of(field(base, "name")) == "metaclass":
            yield base.named_children[-1]
