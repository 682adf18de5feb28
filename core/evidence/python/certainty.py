"""Decide whether jedi's answer for an expression is the whole truth.

Of a value that is one of several things, jedi names those that it can work out and is silent on the rest.
So only what follows from literals, constructors, imports and plain annotations is relied on.
"""

import builtins
from collections.abc import Sequence

from tree_sitter import Node

from caveat.core.evidence.python.code import (
    CLASS,
    FUNCTION,
    IMPORTS,
    Code,
    ancestors,
    decorators,
    field,
    kind_of,
    last_name,
    scope_of,
    text_of,
)
from caveat.core.evidence.python.guards import is_narrowed
from caveat.core.evidence.python.resolving import Definition, Resolver

PLAIN_DECORATORS = {
    "staticmethod",
    "classmethod",
    "overload",
    "override",
    "final",
    "abstractmethod",
    "deprecated",
}
_PROPERTIES = {"property", "cached_property"}
_LITERALS = {
    *("string", "concatenated_string", "integer", "float", "none", "list", "dictionary", "set", "tuple"),
    *("list_comprehension", "dictionary_comprehension", "set_comprehension"),
}
# Not Self, which jedi takes for the class that defines the method.
_ALIASES = {"List", "Dict", "Set", "FrozenSet", "Tuple", "Deque", "DefaultDict", "LiteralString"}
_WRAPPERS = {"Optional", "Union", "Final", "ClassVar"}
_ANYTHING = {"Any", "object", "type", "Callable"}
_MAKE_OTHERS = {"type", "super", "object", "Enum", "IntEnum", "StrEnum", "Flag", "IntFlag", "NamedTuple"}
_DEEPEST = 8


def overloads(function: Definition) -> list[Node]:
    """Every function of that name in the same scope."""
    names = function.code.bound_in(scope_of(function.node), text_of(function.node))
    return [name.parent for name in names if name.parent]


def is_method(function: Node) -> bool:
    name = field(function, "name")
    return name is not None and scope_of(name).type == CLASS


def decorator_names(definition: Node) -> set[str]:
    return set(map(last_name, decorators(definition)))


class Certainty:
    def __init__(self, resolver: Resolver, narrowed: Node | None = None) -> None:
        """The caller answers for what `narrowed` may be narrowed to."""
        self._resolver, self._narrowed = resolver, narrowed

    def of(self, code: Code, node: Node | None, depth: int = 0) -> bool:
        if node is None or depth > _DEEPEST or node.has_error:
            return False
        if node.type == "call":
            return self._of_call(code, node, depth + 1)
        if node.type not in ("identifier", "attribute"):
            return node.type in _LITERALS
        if node != self._narrowed and is_narrowed(code, node) and text_of(node) != "cls":
            return False
        if node.type == "attribute":
            known = self.of(code, field(node, "object"), depth + 1)
            return known and self._of_all(self._resolver.definitions(code, node), depth + 1)
        bindings = code.bindings(text_of(node), node)
        if not bindings:
            return hasattr(builtins, text_of(node)) and not code.star_imports
        return self._of_all([Definition(code, one) for one in bindings], depth + 1)

    def _of_all(self, definitions: Sequence[Definition], depth: int) -> bool:
        return (
            bool(definitions)
            and depth <= _DEEPEST
            and all(self._of_definition(one, depth) for one in definitions)
        )

    def _of_definition(self, definition: Definition, depth: int) -> bool:
        code, node, holder = definition.code, definition.node, definition.holder
        if node == code.root or holder.type == CLASS:
            return True
        if any(outer.type in IMPORTS for outer in ancestors(node)):
            targets = self._resolver.definitions(code, node)
            return definition not in targets and self._of_all(targets, depth + 1)
        if holder.type == FUNCTION:
            names = decorator_names(holder)
            if names & _PROPERTIES:
                return self._is_plain(code, field(holder, "return_type"))
            return names <= PLAIN_DECORATORS | {"setter"}
        if holder.type == "parameters":
            function = holder.parent
            assert function
            return (
                next(one for one in holder.named_children if one.type != "comment") == node
                and is_method(function)
                and text_of(node) in ("self", "cls")
            )
        if holder.type == "attribute" and holder.parent:
            holder = holder.parent
        if holder.type in ("assignment", "typed_parameter", "typed_default_parameter"):
            if annotation := field(holder, "type"):
                return self._is_plain(code, annotation)
            return code.is_stub or self.of(code, field(holder, "right"), depth + 1)
        return holder.type == "augmented_assignment" and kind_of(field(holder, "right")) in _LITERALS

    def _of_call(self, code: Code, call: Node, depth: int) -> bool:
        callee = field(call, "function")
        if (
            callee is None
            or callee.type not in ("identifier", "attribute")
            or not self.of(code, callee, depth)
        ):
            return False
        definitions = self._resolver.definitions(code, callee)
        return bool(definitions) and all(map(self._returns_plainly, definitions))

    def _returns_plainly(self, callee: Definition) -> bool:
        if callee.holder.type == CLASS:
            own_new = callee.code.bound_in(callee.holder, "__new__") and not callee.code.is_stub
            return text_of(callee.node) not in _MAKE_OTHERS and not own_new
        return callee.holder.type == FUNCTION and all(
            function.children[0].type == "def"
            and not decorator_names(function) & _PROPERTIES
            and self._is_plain(callee.code, field(function, "return_type"))
            for function in overloads(callee)
        )

    def _is_plain(self, code: Code, annotation: Node | None, depth: int = 0) -> bool:
        """Whether it names classes that are all known, or aliases of them."""
        if annotation is None or last_name(annotation) in _ANYTHING or depth > _DEEPEST:
            return False
        parts = annotation.named_children
        if annotation.type in ("type", "type_parameter", "union_type", "binary_operator"):
            return all(self._is_plain(code, part, depth) for part in parts)
        if annotation.type in ("generic_type", "subscript"):
            chosen = parts[1:] if last_name(parts[0]) in _WRAPPERS else parts[:1]
            return all(self._is_plain(code, part, depth) for part in chosen)
        if annotation.type == "string":
            names = code.bindings(text_of(annotation).strip("\"'").removesuffix(" | None"), annotation)
            return bool(names) and all(self._is_plain(code, name, depth + 1) for name in names)
        if annotation.type == "none" or last_name(annotation) in _ALIASES:
            return True
        named = annotation.type in ("identifier", "attribute")
        classes = self._resolver.definitions(code, annotation) if named else []
        return bool(classes) and all(
            one.holder.type == CLASS
            or (
                one.holder.type == "assignment"
                and self._is_plain(one.code, field(one.holder, "right"), depth + 2)
            )
            for one in classes
        )
