"""Find imports of modules that are not there, and of names that their module lacks."""

import re
from collections.abc import Iterator
from pathlib import Path

from tree_sitter import Node

from caveat.core.evidence.python.code import Code, ancestors, field, text_of
from caveat.core.evidence.python.environment import holds, modules_in
from caveat.core.evidence.python.guards import is_expected
from caveat.core.evidence.python.members import Members
from caveat.core.evidence.python.resolving import Resolver
from caveat.core.records import UNKNOWN_ATTRIBUTE, UNKNOWN_MODULE, Finding

_TOP_LEVEL = re.compile(r"^(?:import|from) (\w+)", re.MULTILINE)


def _package(code: Code, path: Node) -> Path | None:
    """The folder that the dots of a relative import lead to."""
    above = list(code.path.parents) if code.path else []
    return next(iter(above[len(text_of(path.named_children[0])) - 1 :]), None)


def _modules(resolver: Resolver, node: Node) -> list[Code]:
    """Empty unless each has a source."""
    if not text_of(node).strip("."):
        package = _package(resolver.document, node)
        return [code] if package and (code := resolver.code_of(package / "__init__.py")) else []
    found = [resolver.definition(value) for value in resolver.values(resolver.document, node)]
    codes = [one.code for one in found if one and one.node == one.code.root]
    return codes if len(codes) == len(found) else []


def _unknown_top_level(resolver: Resolver, node: Node, reviewed: bool) -> Finding | None:
    code, environment, name = resolver.document, resolver.environment, text_of(node)
    if environment.has(name) or re.search(r"sys\.path\b|addsitedir", code.text):
        return None
    # People import optional packages inside the function that needs them.
    if reviewed and any(outer.type == "function_definition" for outer in ancestors(node)):
        return None
    others = set(_TOP_LEVEL.findall(code.text)) - {name}
    if environment.guessed and not all(map(environment.has, others)):
        return None  # More likely this is the wrong environment.
    return code.finding(
        UNKNOWN_MODULE, f"no module named '{name}' is installed", node, environment.top_level_names()
    )


def _unknown_module(resolver: Resolver, members: Members, path: Node, reviewed: bool) -> Finding | None:
    code, relative = resolver.document, path.type == "relative_import"
    parts = path.named_children[-1].named_children if relative else path.named_children
    for index, part in enumerate(parts):
        name, folders = text_of(part), list[Path]()
        if not index and not relative:
            if finding := _unknown_top_level(resolver, part, reviewed):
                return finding
            continue
        if resolver.values(code, part):
            continue
        if index:
            parents = _modules(resolver, parts[index - 1])
            if all(members.module_lacks(parent, name) for parent in parents):
                folders = [
                    parent.path.parent if parent.path.stem == "__init__" else parent.path
                    for parent in parents
                    if parent.path
                ]
        elif (package := _package(code, path)) and package.is_dir():
            folders = [package]
        if not folders or any(holds(folder, name) for folder in folders):
            return None
        written = text_of(path)[: part.end_byte - path.start_byte]
        return code.finding(
            UNKNOWN_MODULE, f"there is no module named '{written}'", part, modules_in(folders[0])
        )
    return None


def unknown_imports(
    resolver: Resolver, members: Members, statement: Node, reviewed: bool
) -> Iterator[Finding]:
    code = resolver.document
    if is_expected(code, statement, "ImportError") or any(
        outer.type in ("try_statement", "if_statement") for outer in ancestors(statement)
    ):
        return
    names = [field(one, "name") or one for one in statement.children_by_field_name("name")]
    source = field(statement, "module_name")
    for path in [source] if source else names:
        if finding := _unknown_module(resolver, members, path, reviewed):
            yield finding
    for node in names if source else ():
        name = text_of(node)
        if name.startswith("__") or not source or resolver.values(code, node):
            continue
        modules = _modules(resolver, source)
        if modules and all(members.module_lacks(module, name) for module in modules):
            real = resolver.names_at(code, node)
            if name not in real:
                yield code.finding(
                    UNKNOWN_ATTRIBUTE, f"{text_of(source)} has no attribute '{name}'", node, real
                )
