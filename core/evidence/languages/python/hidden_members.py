"""Find invented members that the checker lets pass: behind a `__getattr__`, or on a value of unknown type."""

from collections.abc import Iterator

from tree_sitter import Node

from caveat.core.evidence.check_context import CheckContext
from caveat.core.evidence.languages.python.classes import class_at, server_of, source_at, subclasses, types_of
from caveat.core.evidence.languages.python.code import ancestors, code_of, field, inside, is_target
from caveat.core.evidence.languages.python.guards import is_expected
from caveat.core.evidence.languages.python.members import is_unheard_of
from caveat.core.evidence.languages.python.uses import Use, has_use, uses_in, writes_its_globals
from caveat.core.evidence.providers.base import Diagnostic
from caveat.core.records import UNKNOWN_ATTRIBUTE, Finding
from caveat.core.syntax.tree import text_of

_COMMON = {name for kind in (str, list, dict, set) for name in dir(kind)}
_LITERALS = ("string", "tuple", "list", "set", "dictionary")


def _listed(text: str, test: Node | None, asked: str) -> str | None:
    """The literal with which a condition compares the name that was asked for."""
    parts = test.children if test and test.type == "comparison_operator" else []
    if len(parts) != 3 or text_of(parts[0]) != asked or parts[1].type not in ("==", "in"):
        return None
    tables = (
        field(word.parent, "right") for use, word in uses_in(text, text_of(parts[2])) if use == Use.GLOBAL
    )
    value = next(tables, None) if parts[2].type == "identifier" else parts[2]
    return (
        text_of(value)
        if value and value.type in _LITERALS and '"' in text_of(value).replace("'", '"')
        else None
    )


def _cannot_supply(text: str, name: str, within: Node) -> bool:
    """Whether the `__getattr__` of a module or a class visibly serves other names only."""
    members = (field(within, "body") or within).named_children
    function = next((node for node in members if text_of(field(node, "name")) == "__getattr__"), None)
    body, parameters = field(function, "body"), field(function, "parameters")
    if not (
        body
        and parameters
        and parameters.named_children
        and body.named_children[-1].type == "raise_statement"
    ):
        return False
    asked = text_of(parameters.named_children[-1]).partition(":")[0]
    for exit in (node for node in code_of(text).nodes("return_statement") if inside(node, body)):
        tests = (
            field(outer, "condition")
            for outer in ancestors(exit)
            if inside(exit, field(outer, "consequence"))
        )
        listed = next(filter(None, (_listed(text, test, asked) for test in tests)), None)
        if listed is None or f'"{name}"' in listed.replace("'", '"'):
            return False
    return True


def _owner_behind_getattr(case: CheckContext, receiver: Node, word: Node, plain: set[str]) -> str | None:
    """`plain` collects the receivers that have no `__getattr__`, so that each is asked about once."""
    name = text_of(word)
    if receiver.type not in ("identifier", "attribute") or text_of(receiver) in plain:
        return None
    places = types_of(case, receiver)
    text = source_at(case, places[0].path) if len(places) == 1 and places[0].path.suffix == ".py" else ""
    if "def __getattr__" not in text:
        plain.add(text_of(receiver))
        return None
    if server_of(case).definitions(code_of(case.source.text).place(word)) or any(
        has_use(other, name, Use.STORED) for _, other in case.texts_with(name)
    ):
        return None
    if (places[0].row, places[0].column) == (0, 0):
        is_open = has_use(text, name, Use.GLOBAL) or any(places[0].path.parent.glob(f"{name}*"))
        is_open = is_open or writes_its_globals(text, but_in="__getattr__")
        return None if is_open or not _cannot_supply(text, name, code_of(text).root) else text_of(receiver)
    found = class_at(case, places[0])
    if not found or found.bases or found.stores_computed_names or not _cannot_supply(text, name, found.node):
        return None
    return None if any(one.defines(name) for one in (found, *subclasses(case, found))) else found.name


def hidden_members(case: CheckContext) -> Iterator[Finding]:
    code, plain = code_of(case.source.text), set[str]()
    unknown = {found.end for found in case.diagnostics if found.code == "missing-attribute"}
    for node in code.nodes("attribute", case.rows):
        receiver, word = field(node, "object"), field(node, "attribute")
        name = text_of(word)
        if not (receiver and word) or name.startswith("_") or name in _COMMON or is_target(node):
            continue
        if code.place(receiver, end=True) in unknown and (inner := field(receiver, "object")):
            attached = text_of(field(receiver, "attribute"))
            owner = text_of(receiver) if is_unheard_of(case, inner, attached, name) else None
        else:
            owner = _owner_behind_getattr(case, receiver, word, plain)
        if owner and not is_expected(code, node, "AttributeError"):
            place = Diagnostic("", "", code.place(node), code.place(node, end=True))
            yield case.finding(UNKNOWN_ATTRIBUTE, place, f"{owner} has no attribute '{name}'")
