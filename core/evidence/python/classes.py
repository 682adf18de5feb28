"""What a class's source says: its bases, its members, and whether it makes more of them as it runs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tree_sitter import Node

from caveat.core.evidence.python.code import CLASS, FUNCTION, Code, decorators, field, last_name, text_of
from caveat.core.evidence.python.guards import is_probed
from caveat.core.evidence.python.resolving import Definition, Resolver

_COMPUTED_NAME = r"""(?!\s*(?:\w+\s*,\s*)?["']\w+["'])"""
_MAKES_ATTRIBUTES = re.compile(
    rf"\bsetattr\(\s*(?:self|cls|type\(self\))[\w.]*\s*,{_COMPUTED_NAME}|\.__setattr__\({_COMPUTED_NAME}"
    r"|(?:\b(?:self|cls)\.__dict__|\bvars\(self\))\s*(?:\.update|\.setdefault|\[[^\n]*\]\s*=[^=]|=[^=])"
)
_PASS_NAMES_ON = {"__setstate__", "__setattr__", "__copy__", "__deepcopy__"}  # They think of none themselves.
_MAKES_ON_OTHERS = re.compile(r"\bsetattr\(|__getattr__|__dict__|\btype\(\w+[\w.]*,")
_ADD_NOTHING = {
    *("object", "Generic", "ABC", "ABCMeta", "EnumMeta", "EnumType", "NamedTuple"),
    *("dataclass", "define", "frozen", "total_ordering", "unique", "final", "disjoint_base"),
    *("runtime_checkable", "type_check_only", "deprecated"),
}
_MOST_CLASSES = 60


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


def is_protocol(resolver: Resolver, definition: Definition) -> bool:
    return any(_marks_a_protocol(resolver, definition.code, base) for base in bases(definition.holder))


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
        or is_probed(text_of(body), name, "|".join(map(re.escape, own)))
    )


def _own_names(body: Node) -> set[str]:
    """What its methods may call an instance, or the class."""
    text, name = text_of(body), text_of(field(body, "name"))
    firsts = re.findall(r"\bdef \w+\(\s*(\w+)", text)
    made = re.findall(rf"(\w+)(?::[^=\n]+)? = [^\n]*\b(?:__new__|__class__|copy|cls|type|{name})\(", text)
    return {"self", "cls", "type(self)", "self.__class__", name, *firsts, *made}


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
    paths = (one.with_suffix(".py") for one in modules)
    sources = [path.read_text(errors="replace") for path in paths if path.is_file()]
    bound = rf"(?m)\b(?:def|class|import|as) {name}\b|(?:^\s*|self\.|cls\.){name}\s*[:=,]"
    return any(re.search(bound, source) for source in sources) if sources else name.startswith("_")


def _adds_nothing(maker: Definition, name: str) -> bool:
    """Of a metaclass or a class decorator."""
    text, defined = text_of(maker.holder), field(maker.holder, "body") is not None
    return defined and not (
        maker.code.is_stub
        or _MAKES_ON_OTHERS.search(text)
        or re.search(rf"""[."']{name}\b|def {name}\b""", text)
    )


def _makes_attributes(body: Node) -> bool:
    block = field(body, "body")
    return any(
        _MAKES_ATTRIBUTES.search(text_of(part))
        for part in (block.named_children if block else ())
        if not (part.type == FUNCTION and text_of(field(part, "name")) in _PASS_NAMES_ON)
    )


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
            for base in bases(one.holder):
                plain = last_name(base) in _ADD_NOTHING or _marks_a_protocol(resolver, one.code, base)
                if base.type == "keyword_argument" or plain:
                    continue
                named = _named(resolver, one.code, base)
                found = [parent for parent in named if parent.holder.type == CLASS]
                if not found or found != named or len(classes) > _MOST_CLASSES:
                    whole = False
                else:
                    classes += [parent for parent in found if parent not in classes]
        return cls(resolver, classes, whole and definition.holder.type == CLASS)

    def defines(self, name: str) -> bool:
        return any(defines(one, name) for one in self.classes)

    def lacks(self, name: str) -> bool:
        return (
            self.whole and not self.defines(name) and all(self._is_closed(one, name) for one in self.classes)
        )

    def _is_closed(self, definition: Definition, name: str) -> bool:
        """Whether it can have that member only by defining it."""
        code, body = definition.code, definition.holder
        built_in = code.path is not None and code.path.name == "builtins.pyi"
        # A descriptor stands for some other value.
        hooks = ["__getattr__", "__get__", "__set__", *["__getattribute__"] * (not built_in)]
        if body.has_error or any(code.bound_in(body, hook) for hook in hooks) or _makes_attributes(body):
            return False
        if re.search(rf"\bsetattr\(\s*{text_of(definition.node)}\s*,{_COMPUTED_NAME}", code.text):
            return False
        if text_of(definition.node) in ("Any", "type", "TypeVar") or may_be_left_out(
            self.resolver, code, name
        ):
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
