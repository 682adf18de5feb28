"""Turn pyrefly's diagnostics into findings, less those that a guard or the veto excuses."""

import builtins
import re
from abc import ABCMeta
from collections.abc import Iterator
from dataclasses import replace

from tree_sitter import Node

from caveat.core.evidence.check_context import CheckContext, RawDiagnostics, Skipped
from caveat.core.evidence.languages.python.calls import bad_arguments
from caveat.core.evidence.languages.python.classes import classes_of, server_of, with_ancestors
from caveat.core.evidence.languages.python.code import ancestors, code_of, field, is_target
from caveat.core.evidence.languages.python.duplicates import duplicates
from caveat.core.evidence.languages.python.guards import is_expected
from caveat.core.evidence.languages.python.hidden_members import hidden_members
from caveat.core.evidence.languages.python.imports import is_optional, unknown_module
from caveat.core.evidence.languages.python.members import may_have, module_may_have
from caveat.core.evidence.languages.python.mismatches import is_about_a_coroutine, mismatch, missing_await
from caveat.core.evidence.languages.python.uses import Use, has_use, uses_in, writes_its_globals
from caveat.core.evidence.project import text_at
from caveat.core.evidence.providers.base import Diagnostic
from caveat.core.records import (
    BAD_ARGUMENTS,
    COMPILE_ERROR,
    UNDEFINED_NAME,
    UNKNOWN_ATTRIBUTE,
    UNKNOWN_MODULE,
    Finding,
)
from caveat.core.syntax.tree import text_of

_OWNER = re.compile(r"(?:class|type|module|Class|from) `([^`]+)`")
_NO_OWNERS = ("NoneType", "object", "type", "Never", "function", "FunctionType", "ModuleType", "Enum")


def _undefined_name(case: CheckContext, diagnostic: Diagnostic) -> Finding | None:
    code, (row, start, name) = code_of(case.source.text), case.last_word(diagnostic)
    node = code.node_at(row, start)
    if case.origin.fragment or node.type != "identifier" or name.startswith("__") or name == "WindowsError":
        return None
    if is_expected(code, node, "NameError") or writes_its_globals(code.text):
        return None
    # The line that binds it may be one that does not parse.
    bound = rf"\b{name}\b[\w, ]*=[^=]|\b(?:for|as|def|class|import)\b.*\b{name}\b"
    broken = any(found.code == "parse-error" for found in case.diagnostics)
    holders = (word.parent for _, word in uses_in(code.text, name))
    if any(one and one.type == "global_statement" for one in holders) or (
        broken and re.search(bound, code.text)
    ):
        return None
    if (
        case.source.path.stem == "__init__" and f"from .{name} import" in code.text
    ):  # That binds the module too.
        return None
    stars = (found.start[0] for found in case.diagnostics if found.code.startswith("missing-"))
    if any(case.lines[above].partition("#")[0].rstrip().endswith("*") for above in stars):
        return None
    sharing = (text for _, text in case.texts_with(name) if "builtins" in text)
    if any(has_use(text, name, Use.STORED, Use.REGISTERED) for text in sharing):
        return None
    if name in ("_", "ngettext") and any(".install(" in text for _, text in case.texts_with("gettext")):
        return None
    used = {text_of(found) for found in code.nodes("identifier") if field(found.parent, "attribute") != found}
    unknown = {case.last_word(found)[2] for found in case.diagnostics if found.code == diagnostic.code}
    names = tuple(sorted((used | {*dir(builtins)}) - unknown))
    return Finding(UNDEFINED_NAME, f"'{name}' is not defined", row, start, start + len(name), names)


def _unknown_import(case: CheckContext, diagnostic: Diagnostic) -> Finding | None:
    """Of `from module import name`."""
    code, (row, start) = code_of(case.source.text), diagnostic.start
    name = re.findall(r"^\w*", case.lines[row][start:])[0]
    statement = next((node for node in ancestors(code.node_at(row, start)) if "import_" in node.type), None)
    source = field(statement, "module_name")
    if not source or name.startswith("__") or is_optional(case, diagnostic.start):
        return None
    last, end = code.place(source, end=True)
    places = server_of(case).definitions((last, end - 1))
    paths = [place.path for place in places] or [case.source.path.with_name("__init__.py")]
    # A module named like the package that it imports is run from where the package comes first.
    is_shadowed = text_of(source) == case.source.path.stem
    if is_shadowed or any(module_may_have(case, path, name) for path in paths):
        return None
    message = f"{text_of(source) if text_of(source).strip('.') else 'the package'} has no attribute '{name}'"
    return case.finding(UNKNOWN_ATTRIBUTE, replace(diagnostic, end=(row, start + len(name))), message)


def _attribute(case: CheckContext, diagnostic: Diagnostic) -> tuple[Node, Node | None] | None:
    """The expression and its receiver, unless the member is only assigned or is expected to be missing."""
    code, (row, start, name) = code_of(case.source.text), case.last_word(diagnostic)
    if (name.startswith("__") and name.endswith("__")) or not case.lines[row][:start].rstrip().endswith("."):
        return None
    if not name or (diagnostic.message.startswith("Class ") and hasattr(ABCMeta, name)):
        return None
    word = code.node_at(row, start)
    node = word.parent if word.parent and field(word.parent, "attribute") == word else word
    if is_target(node) or is_expected(code, node, "AttributeError"):
        return None
    # On a broken line, or in a pattern, the parser gives the dotted name no node.
    return node, field(node, "object") or code.node_at(row, max(start - 2, 0))


def _unknown_attribute(case: CheckContext, diagnostic: Diagnostic) -> Finding | None:
    name, found = case.last_word(diagnostic)[2], _attribute(case, diagnostic)
    owners = [owner for owner in _OWNER.findall(diagnostic.message) if "|" not in owner]
    owners = [owner for owner in owners if owner != "NoneType"] or owners
    if not found or not found[1] or not owners or any(owner in _NO_OWNERS for owner in owners):
        return None
    message = f"{' or '.join(dict.fromkeys(owners))} has no attribute '{name}'"
    finding = case.finding(UNKNOWN_ATTRIBUTE, diagnostic, message)
    excused = name in finding.names or may_have(
        case, found[1], name, owners, " module `" in diagnostic.message, case.was_removed(diagnostic)
    )
    return None if excused else finding


def _not_callable(case: CheckContext, diagnostic: Diagnostic) -> Finding | None:
    """What only a `__getattr__` gives does not exist, if that declares a type that cannot be called."""
    (row, start, name), found = case.last_word(diagnostic), _attribute(case, diagnostic)
    if not found or not found[1] or "None" in diagnostic.message or server_of(case).definitions((row, start)):
        return mismatch(case, diagnostic)
    classes = classes_of(case, found[1])
    lineage = (text_of(one.node) for own in classes for one in with_ancestors(case, own))
    if not any(re.search(r"def __getattr__\([^)]*\) *->", text) for text in lineage):
        return None
    owner = " or ".join(one.name for one in classes)
    finding = case.finding(UNKNOWN_ATTRIBUTE, diagnostic, f"{owner} has no attribute '{name}'")
    return None if name in finding.names else finding


def _cannot_compile(case: CheckContext, diagnostic: Diagnostic) -> Finding | None:
    """IPython allows `await` anywhere, and the version of Python may be a guess."""
    is_excused = (
        case.origin.notebook or case.origin.fragment or re.search(r"Python 3|`await`", diagnostic.message)
    )
    return None if is_excused else case.complaint(COMPILE_ERROR, diagnostic)


_RULES = {
    "unknown-name": _undefined_name,
    "missing-attribute": _unknown_attribute,
    "missing-module-attribute": _unknown_import,
    "not-callable": _not_callable,
    "invalid-syntax": _cannot_compile,
    "parse-error": _cannot_compile,
}


def _judged(case: CheckContext, suspects: RawDiagnostics) -> Iterator[Finding | Skipped | None]:
    for kind, diagnostic in suspects:
        if is_about_a_coroutine(diagnostic):
            yield missing_await(case, diagnostic)
        elif kind == BAD_ARGUMENTS:
            yield from bad_arguments(case, diagnostic)
        elif kind == UNKNOWN_MODULE:
            yield unknown_module(case, diagnostic)
        else:
            yield _RULES.get(diagnostic.code, mismatch)(case, diagnostic)
    yield from hidden_members(case)
    yield from () if case.origin.notebook else duplicates(case)


def _is_unsaved(case: CheckContext, finding: Finding) -> bool:
    """Whether a text that is not on disk yet brings the name."""
    name = case.lines[finding.row][finding.start : finding.end]
    word = re.compile(rf"\b{re.escape(name)}\b")
    return any(
        len(word.findall(other.text)) > len(word.findall(text_at(other.path)))
        or (name in other.path.with_suffix("").parts[-2:] and not other.path.exists())
        for other in case.others
    )


def judge(case: CheckContext, suspects: RawDiagnostics) -> Iterator[Finding | Skipped]:
    for found in filter(None, _judged(case, suspects)):
        if isinstance(found, Skipped) or found.kind == UNDEFINED_NAME or not _is_unsaved(case, found):
            yield found
