"""Turn pyrefly's diagnostics into findings, less those that a guard or the veto excuses."""

import builtins
import keyword
import re
from abc import ABCMeta
from collections.abc import Iterator
from dataclasses import replace

from tree_sitter import Node

from caveat.core.evidence.check_context import CheckContext, RawDiagnostics, Skipped
from caveat.core.evidence.languages.python.code import ancestors, code_of, field, is_target, text_of
from caveat.core.evidence.languages.python.guards import is_expected
from caveat.core.evidence.languages.python.imports import is_optional, unknown_module
from caveat.core.evidence.languages.python.members import (
    MAKES_GLOBALS,
    hidden_by_getattr,
    may_have,
    module_may_have,
    server_of,
    type_name,
)
from caveat.core.evidence.project import text_at
from caveat.core.evidence.providers.base import Diagnostic
from caveat.core.records import BAD_ARGUMENTS, UNDEFINED_NAME, UNKNOWN_ATTRIBUTE, Finding

_OWNER = re.compile(r"(?:class|type|module|Class|from) `([^`]+)`")
_COMMON = {name for kind in (str, list, dict, set) for name in dir(kind)}
_NO_OWNERS = ("NoneType", "object", "type", "Never", "function", "FunctionType", "ModuleType", "Enum")


def _undefined_name(case: CheckContext, diagnostic: Diagnostic) -> Finding | None:
    code, (row, start, name) = code_of(case.source.text), case.last_word(diagnostic)
    node = code.node_at(row, start)
    if case.origin.fragment or node.type != "identifier" or name.startswith("__") or name == "WindowsError":
        return None
    if is_expected(code, node, "NameError") or MAKES_GLOBALS.search(code.text):
        return None
    # The line that binds it may be one that does not parse.
    bound = rf"\b{name}\b[\w, ]*=[^=]|\b(?:for|as|def|class|import)\b.*\b{name}\b"
    broken = any(found.code == "parse-error" for found in case.diagnostics)
    if re.search(rf"(?m)^\s*global\b.*\b{name}\b", code.text) or (broken and re.search(bound, code.text)):
        return None
    if (
        case.source.path.stem == "__init__" and f"from .{name} import" in code.text
    ):  # That binds the module too.
        return None
    stars = (found.start[0] for found in case.diagnostics if found.code.startswith("missing-"))
    if any(case.lines[above].partition("#")[0].rstrip().endswith("*") for above in stars):
        return None
    into_builtins = re.compile(
        rf"""builtins_*(?:\.{name} *=[^=]|(?:\.__dict__)?\[["']{name}["']\]|, *["']{name}["'])"""
    )
    if any(into_builtins.search(text) for _, text in case.texts_with("builtins")):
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
    if any(module_may_have(case, path, name) for path in paths):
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
        case, found[1], name, owners, " module `" in diagnostic.message
    )
    return None if excused else finding


def _called_column(case: CheckContext, diagnostic: Diagnostic) -> Finding | None:
    """A call of what only `__getattr__` could give, which gives nothing callable, as a DataFrame's does."""
    (row, start, name), found = case.last_word(diagnostic), _attribute(case, diagnostic)
    if not found or not found[1] or "None" in diagnostic.message or server_of(case).definitions((row, start)):
        return None
    finding = case.finding(
        UNKNOWN_ATTRIBUTE, diagnostic, f"{type_name(case, found[1])} has no attribute '{name}'"
    )
    return None if name in finding.names else finding


def _bad_arguments(case: CheckContext, diagnostic: Diagnostic) -> Iterator[Finding]:
    code = code_of(case.source.text)
    node = code.node_at(*diagnostic.start)
    # A complaint about an argument begins at that argument, and one about the whole call at its bracket.
    given = next((outer for outer in ancestors(node) if outer.type == "argument_list"), None)
    call = given.parent if given else None
    callee = field(call, "function")
    if not given or not call or not callee or call.has_error or is_expected(code, call, "TypeError"):
        return
    word = field(callee, "attribute") or callee
    name, (row, start) = text_of(word), code.place(word)
    if word.type != "identifier" or not _is_plain(case, callee, word):
        return
    arguments = [part for part in given.named_children if part.type != "comment"]
    inside = code.place(given)
    signatures = server_of(case).parameters((inside[0], inside[1] + 1))
    parameters = {re.split(r"[:= ]", label)[0] for labels in signatures for label in labels}
    if diagnostic.code in ("unexpected-keyword", "no-matching-overload"):
        open_ended = not signatures or any(label.startswith("**") for label in parameters)
        for key in filter(
            None, (field(part, "name") for part in arguments if part.type == "keyword_argument")
        ):
            blamed = code.place(key) == diagnostic.start
            if blamed or (
                diagnostic.code != "unexpected-keyword" and not open_ended and text_of(key) not in parameters
            ):
                real = tuple(
                    sorted(
                        label for label in parameters if label.isidentifier() and not keyword.iskeyword(label)
                    )
                )
                message = f"{name}() has no parameter '{text_of(key)}'"
                yield Finding(BAD_ARGUMENTS, message, *code.place(key), code.place(key, end=True)[1], real)
    if any("splat" in part.type for part in arguments) or diagnostic.code == "unexpected-keyword":
        return
    if diagnostic.code == "no-matching-overload":
        if not signatures or "*" in "".join(parameters) or len(arguments) <= max(map(len, signatures)):
            return
    elif diagnostic.code == "missing-argument" and any(
        other.code == "unexpected-keyword" and inside <= other.start < code.place(given, end=True)
        for other in case.diagnostics
    ):
        return  # The keyword that is wrong was meant for it.
    lacks = re.match(r"Missing (?:positional )?argument `(\w+)`", diagnostic.message)
    message = (
        f"{name}() needs the argument '{lacks[1]}'"
        if lacks
        else f"{name}() does not take {len(arguments)} argument{'s' * (len(arguments) != 1)}"
    )
    yield Finding(BAD_ARGUMENTS, message, row, start, start + len(name))


def _is_plain(case: CheckContext, callee: Node, word: Node) -> bool:
    """Whether the name leads to one `def` or `class`, and not to a variable that may hold others too."""
    code = code_of(case.source.text)
    if text_of(callee).startswith(("super(", "cls", "self.__class__")) or text_of(word).startswith("__"):
        return False
    places = server_of(case).definitions(code.place(word))
    if any(
        place.path == other.path and text_at(other.path) != other.text
        for place in places
        for other in case.others
    ):
        return False
    for place in places:
        lines = (case.source.text if place.path == case.source.path else text_at(place.path)).split("\n")
        if place.row >= len(lines) or not re.match(r"\s*(?:async def|def|class) ", lines[place.row]):
            return False
    return bool(places) and not (text_of(word).startswith("_") and places[0].path.suffix == ".pyi")


def _behind_getattr(case: CheckContext) -> Iterator[Finding]:
    code, plain = code_of(case.source.text), set[str]()
    own = {*re.findall(r"\bdef (\w+)", code.text), *re.findall(r"\.(\w+) =", code.text), *_COMMON}
    for node in code.nodes("attribute", case.rows):
        diagnostic = Diagnostic("", "", code.place(node), code.place(node, end=True))
        name = case.last_word(diagnostic)[2]
        if (
            not (name.startswith("_") or name in own)
            and (owner := hidden_by_getattr(case, node, plain))
            and _attribute(case, diagnostic)
        ):
            yield case.finding(UNKNOWN_ATTRIBUTE, diagnostic, f"{owner} has no attribute '{name}'")


_RULES = {
    "unknown-name": _undefined_name,
    "missing-attribute": _unknown_attribute,
    "missing-module-attribute": _unknown_import,
    "not-callable": _called_column,
}


def _judged(case: CheckContext, suspects: RawDiagnostics) -> Iterator[Finding | Skipped]:
    for kind, diagnostic in suspects:
        if kind == BAD_ARGUMENTS:
            yield from _bad_arguments(case, diagnostic)
        elif found := _RULES.get(diagnostic.code, unknown_module)(case, diagnostic):
            yield found
    yield from _behind_getattr(case)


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
    for found in _judged(case, suspects):
        if isinstance(found, Skipped) or found.kind == UNDEFINED_NAME or not _is_unsaved(case, found):
            yield found
