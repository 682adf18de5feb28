"""The classes behind an expression, with their ancestors and subclasses."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from tree_sitter import Node

from caveat.core.checksums import Stamp, stamp_of
from caveat.core.evidence.check_context import CheckContext
from caveat.core.evidence.languages.python.code import callee_of, code_of, field, inside
from caveat.core.evidence.languages.python.libraries import package_name
from caveat.core.evidence.languages.python.uses import Use, computed_stores, scope_of, stored_on, uses_in
from caveat.core.evidence.project import text_at
from caveat.core.evidence.providers.base import Source
from caveat.core.evidence.providers.lsp import LanguageServer, Location
from caveat.core.syntax.tree import rows_of, text_of

_MOST_RELATIVES = 300
_OWN = ("self", "cls", "self.__class__", "type(self)")
# The decorators and metaclasses whose members the checker knows.
_UNDERSTOOD = """dataclass total_ordering final unique runtime_checkable disjoint_base deprecated
s define frozen type_check_only ABCMeta EnumMeta EnumType"""


@lru_cache(maxsize=64)
def _computed_stores(text: str) -> list[tuple[str, Node]]:
    return list(computed_stores(text))


@dataclass(frozen=True)
class Class:
    path: Path
    text: str  # of its file
    node: Node

    @property
    def name(self) -> str:
        return text_of(field(self.node, "name"))

    @property
    def _given(self) -> list[Node]:
        given = field(self.node, "superclasses")
        return [part for part in given.named_children if part.type != "comment"] if given else []

    @property
    def bases(self) -> list[str]:
        return [_last_name(part) for part in self._given if part.type != "keyword_argument"]

    @property
    def is_stub(self) -> bool:
        return self.path.suffix == ".pyi"

    @property
    def is_builtin(self) -> bool:
        return self.path.name == "builtins.pyi"

    def defines(self, name: str) -> bool:
        return any(
            scope_of(word) == self.node
            if use == Use.MEMBER
            else use == Use.STORED_ON_SELF or (use == Use.STORED and stored_on(word) in _OWN)
            for use, word in uses_in(self.text, name)
            if inside(word, field(self.node, "body"))
        )

    def lists(self, name: str) -> bool:
        """As `fields = ["name"]` does, in its body or in a decorator."""
        holder = (
            self.node.parent if self.node.parent and self.node.parent.type == "decorated_definition" else None
        )
        return any(
            use == Use.QUOTED
            and (scope_of(word) == self.node or (inside(word, holder) and not inside(word, self.node)))
            for use, word in uses_in(self.text, name)
        )

    @property
    def stores_computed_names(self) -> bool:
        """In its own methods, or from elsewhere in its file."""
        return any(
            inside(word, self.node) or owner == self.name for owner, word in _computed_stores(self.text)
        )

    @property
    def is_a_mixin(self) -> bool:
        """By its name, or as one of the bases in a call of `type`."""
        holders = (word.parent for _, word in uses_in(self.text, self.name))
        calls = (one.parent.parent for one in holders if one and one.type == "tuple" and one.parent)
        return "mixin" in self.name.lower() or any(callee_of(call) == "type" for call in calls)

    @property
    def makes_other_objects(self) -> bool:
        """Whether a call may give one of another class, by its `__new__` or its metaclass's `__call__`."""
        names = {_last_name(field(part, "value")) for part in self._given}
        others = (Class(self.path, self.text, node) for node in code_of(self.text).classes)
        is_own = not (self.is_stub or package_name(self.path))
        return (is_own and self.defines("__new__")) or any(
            one.name in names and one.defines("__call__") for one in others
        )

    @property
    def file_stores_computed_names(self) -> bool:
        return bool(_computed_stores(self.text))

    @property
    def declares_fields(self) -> bool:
        """Public ones, in its body or on `self`."""
        rows = frozenset(rows_of(self.node))
        return any(
            (scope_of(left) == self.node or text_of(field(left, "object")) == "self")
            and not text_of(left).removeprefix("self.").startswith("_")
            for left in filter(
                None, (field(node, "left") for node in code_of(self.text).nodes("assignment", rows))
            )
        )

    @property
    def _decorators(self) -> list[Node]:
        holder = self.node.parent
        return (
            [part.named_children[0] for part in holder.children if part.type == "decorator"] if holder else []
        )

    @property
    def may_copy_members(self) -> bool:
        """From another class of its file: by computed names, or since that class is its decorator."""
        wrappers = (f"class {text_of(node)}" for node in self._decorators)
        return self.stores_computed_names or any(wrapper in self.text for wrapper in wrappers)

    @property
    def is_dynamic(self) -> bool:
        """Whether other code takes part in making it, or it makes members by computed names."""
        metaclasses = [
            field(part, "value") for part in self._given if text_of(field(part, "name")) == "metaclass"
        ]
        handed_on = (
            word.parent
            and word.parent.type in ("argument_list", "keyword_argument")
            and scope_of(word) is None
            for _, word in uses_in(self.text, self.name)
        )
        return (
            any(_last_name(node) not in _UNDERSTOOD.split() for node in (*self._decorators, *metaclasses))
            or any(map(self.defines, ("__getattr__", "__getattribute__", "__init_subclass__")))
            or self.stores_computed_names
            or (not self.is_stub and (any(handed_on) or self._has_descriptors))
        )

    @property
    def _has_descriptors(self) -> bool:
        """The value of any call in its body may be one, and hear of its owner through `__set_name__`."""
        body = field(self.node, "body")
        statements = (
            part.named_children[0] for part in (body.named_children if body else ()) if part.named_children
        )
        return any((value := field(part, "right")) and value.type == "call" for part in statements)


def _last_name(node: Node | None) -> str:
    """Of `a.b[c]` or `a.b(c)`, that is `b`."""
    return re.split(r"[\[(]", text_of(node))[0].rpartition(".")[2]


def server_of(case: CheckContext) -> LanguageServer:
    assert isinstance(case.provider, LanguageServer)
    return case.provider


def type_in(hover: str) -> str:
    """The line of it that gives a name's type."""
    return next((line for line in hover.splitlines() if not line.startswith("```")), "")


@lru_cache(maxsize=256)
def _saved(path: Path, stamp: Stamp | None) -> str:
    return text_at(path)


def source_at(case: CheckContext, path: Path) -> str:
    return case.source.text if path == case.source.path else _saved(path, stamp_of(path))


def builtin(name: str) -> Class:
    """The stub of the builtins is long, and its classes hide nothing."""
    text = f"class {name}: ..."
    return Class(Path("builtins.pyi"), text, code_of(text).classes[0])


def class_at(case: CheckContext, place: Location) -> Class | None:
    text = source_at(case, place.path)
    if place.path.name == "builtins.pyi":
        heading = re.match(r"\s*class (\w+)", text.split("\n")[place.row])
        return heading and builtin(heading[1])
    nodes = (
        node for node in code_of(text).classes if (field(node, "name") or node).start_point.row == place.row
    )
    return next((Class(place.path, text, node) for node in nodes), None)


def with_ancestors(case: CheckContext, found: Class) -> list[Class]:
    if found.is_builtin or not found.bases:
        return [found]
    row, column = code_of(found.text).place(field(found.node, "name") or found.node)
    source = Source(found.path, found.text, "python")
    places = server_of(case).supertypes(found.name, Location(found.path, row, column), source)
    parents = filter(None, (class_at(case, place) for place in places))
    return [found, *(parent for parent in parents if parent.name not in ("object", "Generic", "ABC"))]


def subclasses(case: CheckContext, found: Class) -> list[Class]:
    """In the project and in the class's own file. They are known by their bases' names alone."""
    family, seen = [found], {(found.path, found.node.start_byte)}
    for parent in family:
        heading = re.compile(rf"\bclass \w+(?:\[.*\])?\([^)]*\b{parent.name}\b")
        for path, text in {found.path: found.text, **dict(case.texts_with(parent.name))}.items():
            for child in (
                (Class(path, text, node) for node in code_of(text).classes) if heading.search(text) else ()
            ):
                if parent.name in child.bases and (path, child.node.start_byte) not in seen:
                    seen.add((path, child.node.start_byte))
                    family.append(child)
        if len(family) > _MOST_RELATIVES:
            break
    return family[1:]


@contextmanager
def place_of(case: CheckContext, receiver: Node) -> Iterator[tuple[int, int]]:
    """The server tells the types of names only, so another expression is given one for a moment."""
    code = code_of(case.source.text)
    if receiver.type in ("identifier", "attribute"):
        yield code.place(field(receiver, "attribute") or receiver)
        return
    (row, start), (last, end) = code.place(receiver), code.place(receiver, end=True)
    lines = list(case.lines)
    lines[last] = f"{lines[last][:end]}){lines[last][end:]}"
    lines[row] = f"{lines[row][:start]}(_receiver := {lines[row][start:]}"
    case.provider.show(replace(case.source, text="\n".join(lines)), case.others)
    yield row, start + 1
    case.provider.show(case.source, case.others)


def types_of(case: CheckContext, receiver: Node) -> list[Location]:
    """Where its classes are defined, or its module."""
    with place_of(case, receiver) as place:
        return server_of(case).definitions(place, of_type=True)


def classes_of(case: CheckContext, receiver: Node) -> list[Class]:
    return list(filter(None, (class_at(case, place) for place in types_of(case, receiver))))
