"""Follow a class to its ancestors, and tell whether any of them can have a member."""

import re
import typing
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from caveat.core.evidence.python.attributes import defines, makes_attributes, makes_attributes_of_others
from caveat.core.evidence.python.code import (
    CLASS,
    Code,
    code_at,
    decorators,
    field,
    last_name,
    text_of,
)
from caveat.core.evidence.python.resolving import Definition, Resolver
from caveat.core.evidence.python.stubs import may_be_left_out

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


def _behind_typing(alias: Definition) -> Definition | None:
    """The class that a name such as `typing.Dict` stands for."""
    origin, stub = typing.get_origin(getattr(typing, text_of(alias.node), None)), alias.code.path
    if not origin or not stub:
        return None
    file = "builtins.pyi" if origin.__module__ == "builtins" else f"{origin.__module__}/__init__.pyi"
    code = code_at(stub.parent / file)
    names = code.bound_in(code.root, origin.__name__) if code else []
    return Definition(code, names[0]) if code and names else None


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
        if text_of(alias) == "_Alias()":
            yield _behind_typing(one)
        elif alias and depth < _MOST_ALIASES:
            yield from _parents(resolver, one.code, field(alias, "value") or alias, depth + 1)
        else:
            yield one if one.holder.type == CLASS else None


def is_protocol(resolver: Resolver, definition: Definition) -> bool:
    return any(_marks_a_protocol(resolver, definition.code, base) for base in bases(definition.holder))


def _adds_nothing(maker: Definition, name: str) -> bool:
    """Of a metaclass or a class decorator."""
    text, defined = text_of(maker.holder), field(maker.holder, "body") is not None
    return defined and not (
        maker.code.is_stub
        or makes_attributes_of_others(maker)
        or re.search(rf"""[."']{name}\b|def {name}\b""", text)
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
        if body.has_error or any(code.bound_in(body, hook) for hook in hooks) or makes_attributes(code, body):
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
