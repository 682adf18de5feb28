"""Tell a module that does not exist from one that is not installed, and find missing imports."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from caveat.core.evidence.check_context import CheckContext, Skipped
from caveat.core.evidence.languages.python.classes import server_of
from caveat.core.evidence.languages.python.code import ancestors, code_of
from caveat.core.evidence.languages.python.declarations import is_declared
from caveat.core.evidence.languages.python.environment import environment_of, holds, modules_in, top_package
from caveat.core.evidence.languages.python.guards import is_expected
from caveat.core.evidence.project import text_at
from caveat.core.evidence.providers.base import Diagnostic
from caveat.core.records import IMPORTS, UNKNOWN_MODULE, Finding
from caveat.core.syntax.tree import text_of

_WITHOUT_STUBS = ("test", "idlelib", "turtledemo")  # of the standard library
_MAKES_MODULES = re.compile(r"sys\.(?:modules|meta_path)|__path__")


def is_optional(case: CheckContext, place: tuple[int, int]) -> bool:
    code = code_of(case.source.text)
    node = code.node_at(*place)
    guarded = any(
        outer.type in ("try_statement", "if_statement", "with_statement") for outer in ancestors(node)
    )
    return guarded or is_expected(code, node, "ImportError")


def _missing_part(folders: list[Path], parts: list[str]) -> tuple[int, Path] | None:
    """The first part of a dotted name that its package lacks, and that package. None if it may be there."""
    for index, part in enumerate(parts):
        if any(_MAKES_MODULES.search(text_at(folder / "__init__.py")) for folder in folders):
            return None
        inner = [folder / part for folder in folders if (folder / part).is_dir()]
        if not any(holds(folder, part) for folder in folders):
            return (index, folders[0]) if folders else None
        folders = inner
    return None


def unknown_module(case: CheckContext, diagnostic: Diagnostic) -> Finding | Skipped | None:
    row, path, root = diagnostic.start[0], case.source.path, case.project.root
    name = next(iter(re.findall(r"`([\w.]+)`", diagnostic.message)), "")
    written = re.search(r"(?<![\w.])\.*" + re.escape(name) + r"(?![\w.])", case.lines[row])
    written = written or re.search(r"(?<=from )\.[\w.]*", case.lines[row])
    if not written or re.search(r"\w\.$", written[0]) or is_optional(case, (row, written.start())):
        return None
    parts, dots = written[0].lstrip(".").split("."), len(written[0]) - len(written[0].lstrip("."))
    environment, top = environment_of(case.origin, root), parts[0]

    def finding(index: int, message: str, names: set[str]) -> Finding:
        start = written.start() + dots + sum(len(part) + 1 for part in parts[:index])
        return Finding(UNKNOWN_MODULE, message, row, start, start + len(parts[index]), tuple(sorted(names)))

    if dots or environment.has(top):
        folders = list(path.parents[dots - 1 : dots]) if dots else [*environment.own, *environment.installed]
        missing = _missing_part(folders, parts) if top and case.origin.path else None
        if missing is None or not (dots or missing[0]):
            return None
        if not dots and not (missing[1] / "__init__.py").exists():  # Packages share a namespace.
            return Skipped(IMPORTS, f"{written[0]} is not installed")
        whole = "." * dots + ".".join(parts[: missing[0] + 1])
        return finding(missing[0], f"there is no module named '{whole}'", modules_in(missing[1]))
    if case.was_accepted(diagnostic) and top in case.comparison.removed:
        return finding(0, f"there is no module named '{top}'", environment.top_level_names())
    if top.startswith("_") or top in _WITHOUT_STUBS or re.search(r"sys\.path\b|addsitedir", case.source.text):
        return None
    if len(parts) > 1 and server_of(case).definitions((row, written.start())):
        names = case.provider.names(diagnostic, (row, written.end() - len(parts[-1])))
        return finding(len(parts) - 1, f"there is no module named '{written[0]}'", set(names))
    if is_declared(top, case.source.text, root, environment.installed):
        return Skipped(IMPORTS, f"{top} is declared as a dependency but not installed")
    statement = re.compile(rf"^\s*(?:import|from) {top}\b", re.MULTILINE)
    if any(statement.search(text) for other, text in case.texts_with(top) if other != path):
        return Skipped(IMPORTS, f"{top} is imported elsewhere in the project but not installed")
    unresolved = {
        found.message.split("`")[1].split(".")[0]
        for found in case.diagnostics
        if found.code == "missing-import"
    }
    if environment.guessed and len(unresolved) > 1:
        return Skipped(IMPORTS, "several modules are missing: name its Python with --python or pythonPath")
    return finding(0, f"no module named '{top}' is installed", environment.top_level_names())


def _statements(case: CheckContext, name: str) -> Iterator[str]:
    """As the project imports it already, then as a module, then from a file that defines it."""
    imported, defined = Counter[str](), []
    bound = rf"(?:[\w.]+ as )?{name}"
    for path, text in case.texts_with(name):
        imported.update(re.findall(rf"(?m)^import {bound}$", text))
        for source, names in re.findall(r"(?m)^from ([\w.]+) import (\([^)]*\)|.*)", text):
            found = re.search(rf"(?:^|[(,\n])\s*({bound})\s*(?:[,)#]|$)", names)
            if found and (source[0] != "." or path.parent == case.source.path.parent):
                imported[f"from {source} import {found[1]}"] += 1
        if path != case.source.path and re.search(
            rf"(?m)^(?:(?:async )?def |class ){name}\b|^{name} = ", text
        ):
            module = path.relative_to((top_package(path) or path).parent).with_suffix("").parts
            defined.append(f"from {'.'.join(module).removesuffix('.__init__')} import {name}")
    yield from (statement for statement, _ in imported.most_common())
    if name in environment_of(case.origin, case.project.root).top_level_names():
        yield f"import {name}"
    yield from defined
    yield from (
        f"from {module} import {name}" for module, names in _STANDARD.items() if name in names.split()
    )


_STANDARD = {
    "collections": "Counter OrderedDict defaultdict deque namedtuple",
    "collections.abc": "Callable Iterable Iterator Mapping Sequence",
    "contextlib": "contextmanager suppress",
    "dataclasses": "asdict dataclass field",
    "datetime": "date datetime timedelta timezone",
    "decimal": "Decimal",
    "enum": "Enum",
    "functools": "cache cached_property lru_cache partial reduce wraps",
    "itertools": "chain combinations groupby islice permutations product",
    "pathlib": "Path",
    "typing": "Any Dict List Literal Optional Protocol Tuple TypeVar Union",
}


def _joined(case: CheckContext, statement: str) -> str | None:
    """The text with the statement's name added to an import from the same module, if there is one."""
    source, _, name = statement.partition(" import ")
    for node in code_of(case.source.text).root.named_children:
        names = node.children_by_field_name("name") if node.type == "import_from_statement" else []
        if names and f"from {text_of(node.child_by_field_name('module_name'))}" == source:
            lines, (row, end) = [*case.lines], names[-1].end_point
            line = lines[row].encode(errors="replace")
            lines[row] = f"{line[:end].decode()}, {name}{line[end:].decode()}"
            return "\n".join(lines)
    return None


def with_import(case: CheckContext, name: str) -> Iterator[str]:
    """Below the imports at the top, or else below the docstring."""
    row = 0
    for node in code_of(case.source.text).root.named_children:
        docstring = node.type == "expression_statement" and node.named_children[0].type == "string"
        if "import" in node.type or docstring or (node.type == "comment" and node.start_point.row == row < 2):
            row = node.end_point.row + 1
        elif node.type != "comment":
            break
    for statement in dict.fromkeys(_statements(case, name)):
        yield _joined(case, statement) or "\n".join([*case.lines[:row], statement, *case.lines[row:]])
