"""Prove that a module or a class lacks a member: nothing defines it, and nothing makes members as it runs."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

from tree_sitter import Node

from caveat.core.evidence.python.attributes import defines
from caveat.core.evidence.python.certainty import Certainty
from caveat.core.evidence.python.classes import Lineage, bases, is_protocol
from caveat.core.evidence.python.code import (
    CLASS,
    Code,
    field,
    last_name,
    text_of,
)
from caveat.core.evidence.python.environment import holds, top_package
from caveat.core.evidence.python.namespaces import makes_globals
from caveat.core.evidence.python.resolving import Definition, Resolver
from caveat.core.evidence.python.stubs import may_be_left_out

_FINDS_MODULES = re.compile(r"\b__path__\s*(?:\+?=[^=]|\.(?:append|extend|insert))|sys\.meta_path")
_MOST_FILES = 3000
_DEEPEST = 12


def _given(code: Code, attribute: str) -> Iterator[Node]:
    """The expressions whose values the file gives that attribute."""
    yield from filter(None, (field(one, "object") for one in code.stores(attribute)))
    yield from (owner for owner, name in code.setattr_calls if text_of(name).strip("\"'") == attribute)


class Members:
    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver

    @cached_property
    def _project(self) -> dict[Path | None, str]:
        """The text of each file in the document's package, or beside it."""
        document = self._resolver.document
        paths: Iterator[Path] = iter(())
        if document.path:
            package = top_package(document.path)
            paths = package.rglob("*.py") if package else document.path.parent.glob("*.py")
        texts: dict[Path | None, str] = {
            path: path.read_text(errors="replace") for path in islice(paths, _MOST_FILES) if path.is_file()
        }
        return texts | {document.path: document.text}

    def _files_with(self, *patterns: str) -> Iterator[Code]:
        for path, text in self._project.items():
            if all(re.search(pattern, text) for pattern in patterns) and (
                code := self._resolver.code_of(path)
            ):
                yield code

    def is_in_project(self, code: Code) -> bool:
        return code.path in self._project

    def _set_from_outside(self, owner: str, name: str, may_be_it: Callable[[Code, Node], bool]) -> bool:
        """In a file that mentions the owner; in any, if the document reads it in several places."""
        document = self._resolver.document
        is_relied_on = len(re.findall(rf"\.{name}\b", document.text)) > 2
        for code in (document, *self._files_with(name, "" if is_relied_on else rf"\b{re.escape(owner)}\b")):
            if any(may_be_it(code, one) for one in _given(code, name)):
                return True
        return False

    def module_lacks(self, module: Code, name: str, depth: int = 0) -> bool:
        if (
            module.bound_in(module.root, name)
            or module.bound_in(module.root, "__getattr__")
            or depth > _DEEPEST
        ):
            return False
        if module.path and module.path.stem == "__init__" and holds(module.path.parent, name):
            return False
        dynamic = makes_globals(module) or _FINDS_MODULES.search(module.text)
        if may_be_left_out(self._resolver, module, name) if module.is_stub else dynamic:
            return False
        for statement in module.star_imports:
            source = field(statement, "module_name")
            values = self._resolver.values(module, source) if source else []
            found = [self._resolver.definition(value) for value in values]
            if not found or not all(one and self.module_lacks(one.code, name, depth + 3) for one in found):
                return False
        path = module.path or Path()
        own = path.parent.name if path.stem == "__init__" else path.stem
        return bool(depth) or not self._set_from_outside(
            own, name, lambda code, node: last_name(node) == own or f" as {text_of(node)}" in code.text
        )

    def class_lacks(self, definition: Definition, name: str, value: Node) -> bool:
        """Its subclasses in the project count too, since the value may be of any of them."""
        owner, lineage = text_of(definition.node), Lineage.of(self._resolver, definition)
        if not lineage.lacks(name) or is_protocol(self._resolver, definition):
            return False
        if lineage.is_descriptor and text_of(value) != "self":
            return False
        subclasses = list(self._subclasses(owner))
        # One with a single base inherits nothing but what is looked at anyway.
        if any(defines(one, name) for one in subclasses):
            return False
        mixed = [Lineage.of(self._resolver, one) for one in subclasses if len(bases(one.holder)) > 1]
        if any(one.defines(name) for one in mixed):
            return False
        # A mixin may rely on what all its hosts have. What only some of them make as they run, it may not.
        is_mixin = "mixin" in owner.lower() or (mixed and not lineage.defines("__init__"))
        hosts = chain(
            mixed, (Lineage.of(self._resolver, one) for one in subclasses if defines(one, "__init__"))
        )
        if is_mixin and not any(one.lacks(name) for one in hosts):
            return False
        classes = (*subclasses, *(one for line in (lineage, *mixed) for one in line.classes))
        family = {text_of(one.node) for one in classes}

        read = rf"\b{re.escape(text_of(value))}\.{name}\b"
        is_read_again = len(re.findall(read, self._resolver.document.text)) > 1

        def may_be_of_it(code: Code, node: Node) -> bool:
            if text_of(node) in ("self", "cls"):
                return False
            values = self._resolver.values(code, node) if Certainty(self._resolver).of(code, node) else []
            if values:
                return any(one.name in family for one in values)
            # Of an unknown object, only a like name, or another such read, suggests this class.
            own = last_name(node).strip("_").lower()
            return is_read_again or text_of(node) == text_of(value) or (len(own) > 2 and own in owner.lower())

        return not self._set_from_outside(owner, name, may_be_of_it)

    def _subclasses(self, owner: str) -> Iterator[Definition]:
        waiting, seen = [owner], {owner}
        for parent in waiting:
            for code in self._files_with(parent, rf"class \w+[^\n(]*\([^:]*\b{parent}\b"):
                for node in code.mentions(parent):
                    outer = node
                    while outer.parent and outer.type in (
                        "identifier",
                        "attribute",
                        "subscript",
                        "argument_list",
                    ):
                        outer = outer.parent
                    name = field(outer, "name") if outer.type == CLASS else None
                    if name and name != node and parent in map(last_name, bases(outer)):
                        yield Definition(code, name)
                        waiting += {text_of(name)} - seen
                        seen.add(text_of(name))
