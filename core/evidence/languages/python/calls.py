"""Turn pyrefly's complaints about the number and the names of arguments into findings."""

import keyword
import re
from collections.abc import Iterator

from tree_sitter import Node

from caveat.core.evidence.check_context import CheckContext
from caveat.core.evidence.languages.python.classes import (
    Class,
    class_at,
    server_of,
    source_at,
    with_ancestors,
)
from caveat.core.evidence.languages.python.code import (
    FUNCTION,
    ancestors,
    arguments_of,
    code_of,
    field,
)
from caveat.core.evidence.languages.python.guards import is_expected
from caveat.core.evidence.languages.python.libraries import package_name
from caveat.core.evidence.languages.python.members import is_dynamic, is_supplied, stub_lacks
from caveat.core.evidence.languages.python.uses import Use, has_use, scope_of, uses_in
from caveat.core.evidence.project import text_at
from caveat.core.evidence.providers.base import Diagnostic
from caveat.core.records import BAD_ARGUMENTS, Finding
from caveat.core.syntax.tree import text_of

_KEEPS_THE_SIGNATURE = re.compile(
    r"@(?:\w+\.)?(?:staticmethod|classmethod|abstractmethod|overload|override|final)\b"
)
_IN_ITS_OWN_WORDS = ("bad-keyword-argument", "unexpected-positional-argument")


def _made_by_a_framework(case: CheckContext, word: Node) -> list[Class]:
    """The class that is called, with its ancestors, if code that the checker does not follow may make it."""
    places = server_of(case).definitions(code_of(case.source.text).place(word), of_type=True)
    # The types of a constructor's parameters are among these.
    found = next(
        (one for place in places if (one := class_at(case, place)) and one.name == text_of(word)), None
    )
    lineage = with_ancestors(case, found) if found else []
    return lineage if is_dynamic(lineage) or any(package_name(one.path) for one in lineage) else []


def _may_take(case: CheckContext, diagnostic: Diagnostic, word: Node, key: str = "") -> bool:
    """A constructor that the checker cannot see takes the class's members. One that it derives, aliases."""
    places = server_of(case).definitions(code_of(case.source.text).place(word)) if key else []
    if any(stub_lacks(case, place.path, key) for place in places):
        return True
    # The checker reads a stub, but leads to the package's own code, which may be newer.
    sources = (text_at(place.path).split("\n", place.row)[-1] for place in places if package_name(place.path))
    if any(re.match(rf" *def \w+\([^)]*[ (]{key}[=,:)]", text) for text in sources):
        return True
    lineage = _made_by_a_framework(case, word)
    if "`object.__init__`" in diagnostic.message:
        return bool(lineage) and (not key or is_supplied(case, lineage, key, is_keyword=True))
    own = (one for one in lineage if not package_name(one.path))
    return bool(key) and any(has_use(text_of(one.node), key, Use.ARGUMENT, Use.REGISTERED) for one in own)


def bad_arguments(case: CheckContext, diagnostic: Diagnostic) -> Iterator[Finding]:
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
    if word.type != "identifier":
        return
    if diagnostic.code in _IN_ITS_OWN_WORDS or not _is_plain(case, callee, word):
        is_certain = diagnostic.code in _IN_ITS_OWN_WORDS or case.was_accepted(diagnostic)
        is_certain = is_certain and diagnostic.code != "no-matching-overload" and "*" not in text_of(given)
        yield case.complaint(
            BAD_ARGUMENTS, diagnostic, certain=is_certain and "`object." not in diagnostic.message
        )
        return
    arguments = arguments_of(call)
    inside = code.place(given)
    signatures = server_of(case).parameters((inside[0], inside[1] + 1))
    parameters = {re.split(r"[:= ]", label)[0] for labels in signatures for label in labels}
    if diagnostic.code in ("unexpected-keyword", "no-matching-overload"):
        open_ended = not signatures or any(label.startswith("**") for label in parameters)
        for key in filter(
            None, (field(part, "name") for part in arguments if part.type == "keyword_argument")
        ):
            blamed = code.place(key) == diagnostic.start
            unlisted = (
                diagnostic.code != "unexpected-keyword" and not open_ended and text_of(key) not in parameters
            )
            if (blamed or unlisted) and not _may_take(case, diagnostic, word, text_of(key)):
                real = tuple(
                    sorted(
                        label for label in parameters if label.isidentifier() and not keyword.iskeyword(label)
                    )
                )
                message = f"{name}() has no parameter '{text_of(key)}'"
                yield Finding(BAD_ARGUMENTS, message, *code.place(key), code.place(key, end=True)[1], real)
    if any("splat" in part.type for part in arguments) or diagnostic.code == "unexpected-keyword":
        return
    if _may_take(case, diagnostic, word):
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
    # A framework may give a default to a field that can be None.
    declared = (text_of(one.node) for one in _made_by_a_framework(case, word))
    is_optional = lacks and any(
        re.search(rf"(?m)^ +{lacks[1]}: .*\b(?:None|Optional)\b", one) for one in declared
    )
    is_unsure = is_optional or _may_be_replaced(case, word)
    is_certain = case.was_accepted(diagnostic) or not is_unsure
    yield Finding(BAD_ARGUMENTS, message, row, start, start + len(name), certain=is_certain)


def _may_be_replaced(case: CheckContext, word: Node) -> bool:
    """A decorator may pass arguments of its own, and the project may override a package's method."""
    for place in server_of(case).definitions(code_of(case.source.text).place(word)):
        definition = code_of(source_at(case, place.path)).node_at(place.row, place.column).parent
        if text_of(field(definition, "name")) not in (text_of(word), "__init__", "__new__"):
            return True
        beside = definition.parent.children if definition and definition.parent else []
        decorators = (text_of(part) for part in beside if part.type == "decorator")
        if (
            definition
            and definition.type == FUNCTION
            and not all(map(_KEEPS_THE_SIGNATURE.match, decorators))
        ):
            return True
        owner = (
            text_of(field(definition and scope_of(definition), "name")) if package_name(place.path) else ""
        )
        if owner and any(
            use == Use.MEMBER and owner in text_of(field(scope_of(other), "superclasses"))
            for _, text in case.texts_with(f"def {text_of(word)}(")
            for use, other in uses_in(text, text_of(word))
        ):
            return True
    return False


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
        lines = source_at(case, place.path).split("\n")
        if place.row >= len(lines) or not re.match(r"\s*(?:async def|def|class) ", lines[place.row]):
            return False
    return bool(places) and not (text_of(word).startswith("_") and places[0].path.suffix == ".pyi")
