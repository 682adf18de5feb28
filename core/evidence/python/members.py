"""Prove that a module or a class lacks a member: nothing defines it, and nothing makes members as it runs."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

from tree_sitter import Node

from caveat.core.evidence.python.code import CLASS, Code, decorators, field, last_name, text_of
from caveat.core.evidence.python.environment import holds, top_package
from caveat.core.evidence.python.guards import is_probed
from caveat.core.evidence.python.resolving import Definition, Resolver

_MAKES_GLOBALS = re.compile(r"\bexec\(|sys\.modules\[|\bglobal_enum\b|\._convert_\(")
_NAMESPACE = r"\b(?:globals|locals|vars)\(\)"
_MAKES_ATTRIBUTES = re.compile(
    r"""\bsetattr\(\s*(?:self|cls|type\(self\))[\w.]*\s*,(?!\s*["']\w+["'])|__setattr__\((?!self\b[^)]*\)\s*(?:->|:))"""
    r"""|(?:\b(?:self|cls)\.__dict__|\bvars\(self\))\s*(?:\.update|\.setdefault|\[[^\n]*\]\s*=[^=]|=[^=])"""
)
_MAKES_ON_OTHERS = re.compile(r"\bsetattr\(|__getattr__|__dict__|\btype\(\w+[\w.]*,")
_ADD_NOTHING = {
    *("object", "Generic", "Protocol", "ABC", "ABCMeta", "EnumMeta", "EnumType", "NamedTuple"),
    *("dataclass", "define", "frozen", "total_ordering", "unique", "final", "disjoint_base"),
    *("runtime_checkable", "type_check_only", "deprecated"),
}
_MOST_FILES = 3000
_DEEPEST = 12


def makes_globals(text: str) -> bool:
    """Whether the file may bind names as it runs: it writes to its namespace, or hands that to a function."""
    aliases = re.findall(rf"(\w+) = {_NAMESPACE}", text)
    namespace = "(?:" + "|".join([_NAMESPACE, *(rf"\b{alias}\b" for alias in aliases)]) + ")"
    writes = rf"{namespace}(?:\[[^\n]*\]\s*=[^=]|\.(?:update|setdefault)|\s*\|=)"
    writes += rf"|[(,]\s*(?:\w+=)?{namespace}\s*[,)]"
    return bool(_MAKES_GLOBALS.search(text) or re.search(writes, text))


def bases(definition: Node) -> list[Node]:
    """Each without its type arguments. Keywords such as `metaclass` are among them."""
    listed = field(definition, "superclasses")
    parts = [part for part in listed.named_children if part.type != "comment"] if listed else []
    return [field(part, "value") or part if part.type == "subscript" else part for part in parts]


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

    def _set_from_outside(self, owner: str, name: str, module: bool = False) -> bool:
        """In the document, or in a file that mentions the owner."""

        def may_be_the_owner(code: Code, node: Node | None) -> bool:
            if module:
                return last_name(node) == owner or f" as {text_of(node)}" in code.text
            return text_of(node) not in ("self", "cls")

        return any(
            is_probed(code, name)
            or any(may_be_the_owner(code, field(one, "object")) for one in code.stores(name))
            for code in (self._resolver.document, *self._files_with(name, rf"\b{re.escape(owner)}\b"))
        )

    def _may_be_left_out(self, code: Code, name: str) -> bool:
        """Stubs leave out what is private. For the standard library's classes, its source can tell."""
        if not (code.is_stub and code.path and name.startswith("_")):
            return False
        module = code.path.stem.lstrip("_") if code.path.parent.name == "stdlib" else ""
        paths = [
            folder / f"{prefix}{module}.py"
            for folder in self._resolver.environment.library
            for prefix in ("", "_py")
        ]
        sources = [path.read_text(errors="replace") for path in paths if path.is_file()]
        return not sources or any(re.search(rf"\b{name}\b", source) for source in sources)

    def module_lacks(self, module: Code, name: str, depth: int = 0) -> bool:
        if (
            module.bound_in(module.root, name)
            or module.bound_in(module.root, "__getattr__")
            or depth > _DEEPEST
        ):
            return False
        if module.path and module.path.stem == "__init__" and holds(module.path.parent, name):
            return False
        dynamic = makes_globals(module.text) or re.search(r"\b__path__\b|sys\.meta_path", module.text)
        if name.startswith("_") if module.is_stub else dynamic:
            return False
        for statement in module.star_imports:
            source = field(statement, "module_name")
            values = self._resolver.values(module, source) if source else []
            found = [self._resolver.definition(value) for value in values]
            if not found or not all(one and self.module_lacks(one.code, name, depth + 3) for one in found):
                return False
        path = module.path or Path()
        own = path.parent.name if path.stem == "__init__" else path.stem
        return bool(depth) or not self._set_from_outside(own, name, module=True)

    def class_lacks(self, definition: Definition, name: str) -> bool:
        """Its subclasses in the project count too, since a value may be of any of them."""
        owner = text_of(definition.node)
        if "mixin" in owner.lower() or "Protocol" in map(last_name, bases(definition.holder)):
            return False
        if not self._ancestry_lacks(definition, name, 0) or self._set_from_outside(owner, name):
            return False
        return all(
            self._ancestry_lacks(one, name, 0, own=False)
            if len(bases(one.holder)) > 1
            else not self._defines(one, name)
            for one in self._subclasses(owner)
        )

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

    @staticmethod
    def _defines(definition: Definition, name: str) -> bool:
        code, body = definition.code, definition.holder
        slots = (text_of(one.parent) for one in code.bound_in(body, "__slots__"))
        return bool(
            code.bound_in(body, name)
            or code.stores(name, body)
            or any(name in listed for listed in slots)
            or is_probed(code, name)
        )

    def _ancestry_lacks(self, definition: Definition, name: str, depth: int, own: bool = True) -> bool:
        """What a subclass sets by a name that it is given is not for its base to rely on."""
        code, body = definition.code, definition.holder
        if body.type != CLASS or body.has_error or depth > _DEEPEST or self._defines(definition, name):
            return False
        built_in = code.path is not None and code.path.name == "builtins.pyi"
        # A descriptor stands for some other value.
        hooks = ["__getattr__", "__get__", "__set__", *["__getattribute__"] * (not built_in)]
        if any(code.bound_in(body, hook) for hook in hooks) or (
            own and _MAKES_ATTRIBUTES.search(text_of(body))
        ):
            return False
        if text_of(definition.node) in ("Any", "type", "TypeVar") or (
            not built_in and self._may_be_left_out(code, name)
        ):
            return False
        makers, parents = decorators(body), []
        for base in bases(body):
            if base.type != "keyword_argument":
                parents.append(base)
            elif text_of(field(base, "name")) == "metaclass":
                makers.append(base.named_children[-1])
        for node in (*makers, *parents):
            if last_name(node) in _ADD_NOTHING:
                continue
            found = self._resolver.definitions(code, node) if node.type in ("identifier", "attribute") else []
            if not found or not all(
                self._ancestry_lacks(one, name, depth + 1, own)
                if node in parents
                else self._adds_nothing(one, name)
                for one in found
            ):
                return False
        return True

    @staticmethod
    def _adds_nothing(maker: Definition, name: str) -> bool:
        """Of a metaclass or a class decorator."""
        text, defined = text_of(maker.holder), field(maker.holder, "body") is not None
        return defined and not (
            maker.code.is_stub
            or _MAKES_ON_OTHERS.search(text)
            or re.search(rf"""[."']{name}\b|def {name}\b""", text)
        )
