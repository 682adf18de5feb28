"""Find names that nothing binds, and attributes that their owner lacks."""

import builtins
import re
from abc import ABCMeta

from tree_sitter import Node

from caveat.core.evidence.python.attributes import defines
from caveat.core.evidence.python.certainty import Certainty
from caveat.core.evidence.python.classes import Lineage
from caveat.core.evidence.python.code import CLASS, Code, ancestors, field, is_target, kind_of, text_of
from caveat.core.evidence.python.guards import is_expected, is_probed, is_tested_otherwise, tested_classes
from caveat.core.evidence.python.members import Members
from caveat.core.evidence.python.namespaces import makes_globals
from caveat.core.evidence.python.resolving import Definition, Resolver
from caveat.core.records import UNDEFINED_NAME, UNKNOWN_ATTRIBUTE, Finding

_ALWAYS_THERE = {*dir(builtins), "WindowsError", "reveal_type", "get_ipython", "_", "PythonFinalizationError"}
_NOT_READ = {"attribute": "attribute", "keyword_argument": "name"}
_CLASS_OF_LITERAL = re.compile(r"[rRuUfF]*[\"']")


def _is_special(name: str) -> bool:
    return name.startswith("__")  # The interpreter supplies many of these, and renames the others.


def _is_private_to_self(code: Code, owner: Node, name: str) -> bool:
    """Python puts the class's name before such a member's, so only this file can define it."""
    return text_of(owner) == "self" and not name.endswith("__") and not re.search(rf"\w{name}\b", code.text)


def undefined_name(resolver: Resolver, members: Members, node: Node) -> Finding | None:
    code, name = resolver.document, text_of(node)
    label = _NOT_READ.get(kind_of(node.parent))
    if name in _ALWAYS_THERE or _is_special(name) or (label and field(node.parent, label) == node):
        return None
    if is_target(node) or code.bindings(name, node) or is_expected(code, node, "NameError"):
        return None
    # A parser that is lost may have put the binding into another scope, or taken it for a keyword argument.
    if code.root.has_error and any(
        is_target(other) or field(other.parent, "name") == other for other in code.mentions(name)
    ):
        return None
    if makes_globals(code) or (code.star_imports and not members.module_lacks(code, name)):
        return None
    if code.path and code.path.stem == "__init__" and not members.module_lacks(code, name):
        return None  # Importing a submodule binds its name in the package.
    return code.finding(UNDEFINED_NAME, f"'{name}' is not defined", node, resolver.names_at(code, node))


def _defined_on_self(code: Code, owner: Node, name: str) -> bool:
    """The commonest case, which needs no jedi."""
    classes = (outer for outer in ancestors(owner) if outer.type == CLASS)
    return text_of(owner) in ("self", "cls") and any(
        defines(Definition(code, field(one, "name") or one), name) for one in classes
    )


def _is_alike_everywhere(resolver: Resolver, members: Members, owner: Node) -> bool:
    """Whether all of it is the project's own source, which holds its members for every system."""
    found = [resolver.definition(value) for value in resolver.values(resolver.document, owner)]
    return all(
        one
        and not one.code.star_imports
        and all(members.is_in_project(part.code) for part in Lineage.of(resolver, one).classes)
        for one in found
    )


def unknown_attribute(resolver: Resolver, members: Members, node: Node) -> Finding | None:
    code, owner, attribute = resolver.document, field(node, "object"), field(node, "attribute")
    name = text_of(attribute)
    if not owner or not attribute or not name or _defined_on_self(code, owner, name):
        return None
    if _is_special(name) and not _is_private_to_self(code, owner, name):
        return None
    if is_target(node) and kind_of(node.parent) != "augmented_assignment":
        return None
    if not Certainty(resolver, narrowed=owner).of(code, owner) or resolver.exists(code, attribute):
        return None
    if is_probed(code.text, name, re.escape(text_of(owner))):
        return None
    if is_expected(
        code, node, "AttributeError", alike_everywhere=_is_alike_everywhere(resolver, members, owner)
    ):
        return None
    if owner.type == "string":
        lacking = ["str"] if _CLASS_OF_LITERAL.match(text_of(owner)) and not hasattr(str, name) else []
    else:
        lacking = _lacking(resolver, members, owner, name)
    real = resolver.names_at(code, attribute) if lacking else set()
    if not real or name in real:
        return None
    return code.finding(
        UNKNOWN_ATTRIBUTE, f"{' | '.join(lacking)} has no attribute '{name}'", attribute, real
    )


def _lacking(resolver: Resolver, members: Members, owner: Node, name: str) -> list[str]:
    """What to call the owner's types, if each of them provably lacks the name."""
    code, called = resolver.document, set()
    for value in resolver.possible_values(code, owner):
        if value.name == "NoneType":
            continue
        definition = resolver.definition(value)
        if definition is None or value.name in ("builtins", "object"):
            return []
        # Only in the project are all the subclasses known that a test may have narrowed it to.
        if is_tested_otherwise(owner) and value.name != "str" and not members.is_in_project(definition.code):
            return []
        if value.type == "class" and hasattr(ABCMeta, name):
            return []
        if value.type == "module" and members.module_lacks(definition.code, name):
            called.add(text_of(owner))
        elif value.type in ("instance", "class") and members.class_lacks(definition, name, owner):
            called.add(value.name)
        else:
            return []
    for tested in tested_classes(code, owner) if called else ():
        classes = resolver.definitions(code, tested) if tested.type in ("identifier", "attribute") else []
        if not classes or not all(members.class_lacks(one, name, owner) for one in classes):
            return []
    return sorted(called)
