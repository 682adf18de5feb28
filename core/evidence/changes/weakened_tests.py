"""Find a test that the change skips, or leaves with nothing to check."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from caveat.core.evidence.changes.change import FileChange
from caveat.core.records import WEAKENED_TEST, Finding
from caveat.core.syntax.languages import Language
from caveat.core.syntax.tree import FUNCTIONS, TYPES, parse, text_of

_MAY_HAVE_TESTS = re.compile(r"\b(?:def test|func Test|x?(?:it|test)(?:\.\w+)?\()|@Test")
_CALLED = re.compile(r"(x?)(it|test|describe)(?:\.(?:only|concurrent|serial))?(\.skip|\.todo|\.fixme)?")
# With no condition. A test that is skipped on some systems still runs on the others.
_SKIPPING = re.compile(
    r"@(?:\w+\.)*(?:skip|Disabled|Ignore|expectedFailure)\b|@(?:\w+\.)*xfail(?:\((?:reason|\))|$)"
)
_LEAVING = re.compile(
    r"(?:pytest\.skip|self\.skipTest|raise (?:\w+\.)?SkipTest|\w+\.Skip(?:f|Now)?|this\.skip)\(|return;?$"
)
_CHECK = re.compile(
    r"(?i)assert|expect(?:\.\w+)?[(<]|\.should\b|\.(?:Error|Fatal|Fail)\w*\(|raises|warns|verify\(|require\."
)
_ALWAYS_TRUE = re.compile(
    r"(?i)(?:\w+\.)?assert(?:True|\.ok)?[ (]*(?:true|1)\W*$|expect\((?:true|1)\)|pass$|\.\.\.$|return;?$"
)


@dataclass(frozen=True)
class _Test:
    name: Node
    skipped_by: Node | None
    statements: list[str]


def _statements(function: Node | None) -> list[Node]:
    body = function and function.child_by_field_name("body")
    if not body or "block" not in body.type:
        return [body] if body else []
    parts = (
        inner
        for part in body.named_children
        for inner in (part.named_children if part.type == "statement_list" else [part])
    )
    return [part for part in parts if "comment" not in part.type and not text_of(part).startswith(('"', "'"))]


def _test_at(node: Node) -> _Test | None:
    """A class or a group of tests has no statements of its own."""
    if node.type == "call_expression":
        callee, given = (node.child_by_field_name(name) for name in ("function", "arguments"))
        if not ((called := _CALLED.fullmatch(text_of(callee))) and given and given.named_children):
            return None
        name, skipped_by = given.named_children[0], callee if called[1] or called[3] else None
        if "string" not in name.type:
            return None
        body = (
            []
            if called[2] == "describe"
            else _statements(next((one for one in given.named_children if one.type in FUNCTIONS), None))
        )
    elif node.type in FUNCTIONS | TYPES and (own := node.child_by_field_name("name")):
        beside = node.parent.children if node.parent and node.parent.type == "decorated_definition" else []
        modifiers = (part for child in node.children if child.type == "modifiers" for part in child.children)
        marks = [part for part in (*beside, *modifiers) if text_of(part).startswith("@")]
        if not re.search("^[Tt]est|Tests?$|TestCase$", text_of(own)) and not any(
            "Test" in text_of(mark) for mark in marks
        ):
            return None
        name, skipped_by = own, next((mark for mark in marks if _SKIPPING.match(text_of(mark))), None)
        body = _statements(node) if node.type in FUNCTIONS else []
    else:
        return None
    leaving = (part for part in body[:1] if _LEAVING.match(text_of(part)))
    return _Test(name, skipped_by or next(leaving, None), list(map(text_of, body)))


def _tests(text: str, language: Language) -> dict[tuple[str, ...], _Test]:
    """By their names, with those of the classes or groups around them."""
    tree, found = parse(text, language), {}
    stack = [(tree.root_node, tuple[str, ...]())] if tree else []
    while stack:
        node, names = stack.pop()
        if test := _test_at(node):
            found[names := (*names, text_of(test.name).strip("'\"`"))] = test
        if not (test and test.statements):
            stack += ((child, names) for child in node.named_children)
    return found


def _is_emptied(old: _Test, new: _Test) -> bool:
    """Any new statement may call a helper that does the checking."""
    left = [statement for statement in new.statements if not _ALWAYS_TRUE.match(statement)]
    checked = any(_CHECK.search(one) and not _ALWAYS_TRUE.match(one) for one in old.statements)
    return checked and not any(map(_CHECK.search, left)) and {*left} <= {*old.statements}


def weakened_tests(file: FileChange) -> Iterator[Finding]:
    if not (file.path and file.language.grammar and _MAY_HAVE_TESTS.search(file.before)):
        return
    earlier = _tests(file.before, file.language)
    for key, test in _tests("\n".join(file.lines), file.language).items():
        old = earlier.get(key)
        if old and not old.skipped_by and (test.skipped_by or _is_emptied(old, test)):
            node = test.skipped_by or test.name
            row, column = node.start_point
            start = len(file.lines[row].encode(errors="replace")[:column].decode(errors="ignore"))
            message = (
                f"the change skips the test '{key[-1]}'"
                if test.skipped_by
                else f"the test '{key[-1]}' no longer checks anything"
            )
            yield Finding(WEAKENED_TEST, message, row, start, start + len(text_of(node).partition("\n")[0]))
