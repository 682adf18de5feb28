"""Find a definition that replaces an earlier one which nothing has used, as when a file is pasted twice."""

from collections.abc import Iterator

from tree_sitter import Node

from caveat.core.evidence.check_context import CheckContext
from caveat.core.evidence.languages.python.code import CLASS, FUNCTION, code_of, field
from caveat.core.evidence.languages.python.guards import is_expected
from caveat.core.evidence.languages.python.uses import uses_in
from caveat.core.records import DUPLICATE, Finding
from caveat.core.syntax.tree import text_of


def _definitions(block: Node) -> Iterator[tuple[Node, list[str]]]:
    """Each with its decorators."""
    for statement in block.named_children:
        node = field(statement, "definition") or statement
        if node.type in (CLASS, FUNCTION):
            yield node, [text_of(part) for part in statement.children if part.type == "decorator"]


def duplicates(case: CheckContext) -> Iterator[Finding]:
    code = code_of(case.source.text)
    for block in filter(None, (code.root, *(field(node, "body") for node in code.classes))):
        latest: dict[str, tuple[Node, list[str]]] = {}
        for node, decorators in _definitions(block):
            name = text_of(field(node, "name"))
            (earlier, its_decorators), latest[name] = latest.get(name, (None, [])), (node, decorators)
            # A decorator may keep the earlier one, as those of overloads, properties and routes do.
            if (
                not earlier
                or name == "_"
                or decorators != its_decorators
                or "overload" in "".join(decorators)
            ):
                continue
            if any(
                earlier.end_byte <= word.start_byte < node.start_byte for _, word in uses_in(code.text, name)
            ):
                continue
            if name in text_of(field(node, "superclasses")) or (
                decorators and text_of(node) != text_of(earlier)
            ):
                continue
            asked = [one for one in (node, earlier) if one.start_point.row in case.rows]
            if asked and (word := field(asked[0], "name")) and not is_expected(code, word, "redefinition"):
                row, start = code.place(word)
                message = f"'{name}' is defined twice, and the second replaces the first"
                yield Finding(DUPLICATE, message, row, start, start + len(name))
