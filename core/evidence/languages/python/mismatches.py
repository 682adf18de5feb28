"""Weigh pyrefly's complaints about types. Most of those in working code are about what a value may be.

A complaint is a finding where the value is certainly of a plain type that cannot serve. Others are suspects.
"""

import re
import sys

from tree_sitter import Node

from caveat.core.evidence.check_context import CheckContext
from caveat.core.evidence.languages.python.classes import server_of, type_in
from caveat.core.evidence.languages.python.code import ancestors, code_of, field
from caveat.core.evidence.languages.python.guards import is_expected
from caveat.core.evidence.languages.python.members import is_rebound
from caveat.core.evidence.providers.base import Diagnostic
from caveat.core.records import MISSING_AWAIT, TYPE_ERROR, Finding

_QUOTED = re.compile(r"`([^`]*)`")
_LITERALS = {"'": "str", '"': "str", "b": "bytes", "T": "bool", "F": "bool"}
_SCALARS, _CONTAINERS = {"int", "float", "bool"}, {"list", "tuple", "set", "frozenset"}
_TEXTS = {"str", "bytes"}
_PLAIN = _SCALARS | _CONTAINERS | _TEXTS | {"dict"}
# What else each accepts in practice, or may accept for the sake of its items.
_ABSTRACT = r"Iterable|Sequence|Collection|Mapping|Set|Container|Sized|Iterator|Supports(?:Keys|Get|Len|Rich)"
_ABOUT_A_VALUE = ("bad-index", "not-iterable", "not-callable", "not-async", "bad-context-manager")
_WRONG_KEY = ("does not have key", "is not defined in", "Missing required key")


def _alternatives(written: str) -> set[str]:
    """The outermost names of a type or a union."""
    literals = re.sub(r"Literal\[(?:(['\"]|b(?=['\"])|T(?=rue)|F(?=alse))|-?\d)", _as_its_class, written)
    while (shorter := re.sub(r"\[[^\[\]]*\]|\([^()]*\)", "", literals)) != literals:
        literals = shorter
    return {part.strip().replace("LiteralString", "str") for part in literals.split("|")}


def _as_its_class(literal: re.Match[str]) -> str:
    return f"{_LITERALS.get(literal[1] or '', 'int')}["


def _plain_type(written: str) -> str | None:
    (first, *others) = _alternatives(written)
    return first if first in _PLAIN and not others else None


def _cannot_serve(given: str, wanted: str) -> bool:
    own, accepted = _plain_type(given), _alternatives(wanted)
    if own is None or own in accepted or "bool" in accepted:
        return False
    if any(own in kin and kin & accepted for kin in (_SCALARS, _CONTAINERS)):
        return False
    if own not in _SCALARS and any(re.search(_ABSTRACT, name) for name in accepted):
        return False
    # Any other class may take a plain value in its place, as a model takes a dictionary and an enum a string.
    return all(
        name in _PLAIN or re.fullmatch(r"None|bytearray|Supports\w+|PathLike", name) for name in accepted
    )


def is_about_a_coroutine(diagnostic: Diagnostic) -> bool:
    heading = diagnostic.message.partition("\n")[0]
    subjects = _QUOTED.findall(heading)[: 3 if diagnostic.code == "unsupported-operation" else 1]
    return diagnostic.code == "unused-coroutine" or any(
        _alternatives(subject) <= {"Coroutine", "CoroutineType"} for subject in subjects
    )


def missing_await(case: CheckContext, diagnostic: Diagnostic) -> Finding | None:
    code = code_of(case.source.text)
    # As a condition, a proxy that merely can be awaited draws this complaint too.
    is_a_call = case.lines[diagnostic.end[0]][: diagnostic.end[1]].endswith(")")
    if is_expected(code, code.node_at(*diagnostic.start), "TypeError") or (
        diagnostic.code == "unused-coroutine" and not is_a_call
    ):
        return None
    is_unused = diagnostic.message.startswith("Result")
    message = "this coroutine never runs" if is_unused else "this is a coroutine, and not its result"
    return case.complaint(MISSING_AWAIT, diagnostic, f"{message}: 'await' is missing")


def _is_certain(diagnostic: Diagnostic) -> bool:
    heading = diagnostic.message.partition("\n")[0]
    types = _QUOTED.findall(heading)
    if diagnostic.code == "bad-typed-dict-key":
        return any(phrase in heading for phrase in _WRONG_KEY)
    if diagnostic.code == "bad-argument-type" and (wanted := re.search(r"with type `([^`]*)`", heading)):
        # The methods of containers want what the checker has inferred from their first items.
        inferred = re.search(r"in function `(?:list|set|dict|typing\.|collections\.)", heading)
        # Outside the standard library, many a function takes both, whichever it declares.
        is_text = _plain_type(types[0]) in _TEXTS and not _TEXTS.isdisjoint(_alternatives(wanted[1]))
        # Its constructors mostly store what they are given, so a wrong annotation there breaks nothing.
        is_constructor = bool(re.search(r"\.(?:__init__|[A-Z]\w*)$", f".{types[-1]}"))
        is_standard = types[-1].partition(".")[0] in (*sys.stdlib_module_names, *_PLAIN)
        is_lenient = heading.startswith("Unpacked") or ((is_text or is_constructor) and not is_standard)
        return not (inferred or is_lenient or "aises" in types[-1]) and _cannot_serve(types[0], wanted[1])
    if diagnostic.code == "unsupported-operation" and " between " in heading and len(types) == 3:
        # Between two variables, one's type is too often inferred from only some of its values.
        sides = set(map(_plain_type, types[1:]))
        are_kin = any(sides <= kin for kin in (_SCALARS, _TEXTS))
        return "Literal" in heading and "=` " not in heading and len(sides - {None}) == 2 and not are_kin
    if diagnostic.code in _ABOUT_A_VALUE and types:
        return _plain_type(types[0]) not in (None, "bool") and (
            diagnostic.code != "bad-index" or "\n  Object" in diagnostic.message
        )
    if diagnostic.code == "bad-unpacking":
        return heading.startswith("Cannot unpack tuple[") and " | " not in heading and "(of size" in heading
    return diagnostic.code == "bad-instantiation"


def _is_a_union(case: CheckContext, value: Node) -> bool:
    """pyrefly blames one part of it, which the value may never be."""
    if value.type != "identifier":
        return False
    heading = type_in(server_of(case).hover(code_of(case.source.text).place(value)))
    return len(_alternatives(heading.partition(": ")[2]) - {"None"}) > 1


def mismatch(case: CheckContext, diagnostic: Diagnostic) -> Finding | None:
    code = code_of(case.source.text)
    word = code.node_at(*diagnostic.start)
    if is_expected(code, word, "TypeError"):
        return None
    value = next(
        (node for node in (word, *ancestors(word)) if code.place(node, end=True) >= diagnostic.end), word
    )
    # The type of a container's item is mostly inferred from another item.
    blamed = field(value, "value") or value if diagnostic.code == "bad-index" else value
    operands = blamed.named_children if blamed.type == "binary_operator" else [blamed]
    is_an_item = any(one.type == "subscript" for one in operands) and diagnostic.code != "bad-typed-dict-key"
    is_known = not (is_an_item or is_rebound(code.text, value))
    is_certain = is_known and _is_certain(diagnostic) and not any(_is_a_union(case, one) for one in operands)
    is_certain = is_certain or case.was_removed(diagnostic)
    return case.complaint(TYPE_ERROR, diagnostic, certain=is_certain)
