"""Recognise code that expects a name to be missing, or a value to be of another type than it seems."""

import re

from tree_sitter import Node

from caveat.core.evidence.python.code import Code, ancestors, field, inside, scope_of, text_of

_EXCUSED = re.compile(r"#\s*(?:type:\s*ignore|noqa|pyright:|ty:|pylint:)")
_BY_SYSTEM = re.compile(r"version_info|_version__|VERSION|platform|os\.name|hasattr|\bPY\d|WIN|TYPE_CHECKING")
_TESTS = ("if_statement", "elif_clause", "while_statement")


def is_expected(code: Code, node: Node, exception: str) -> bool:
    """Whether the author has excused the line, catches that exception, or runs it on some systems only."""
    rows = {node.start_point.row, node.end_point.row}
    for outer in ancestors(node):
        if outer.type == "expression_statement":
            rows |= {outer.start_point.row, outer.end_point.row}
        handlers = [part for part in outer.children if part.type in ("except_clause", "with_clause")]
        handled = any(exception in text_of(part).partition(":")[0] for part in handlers)
        if handled and inside(node, field(outer, "body")):
            return True
        test = field(outer, "condition") if outer.type in _TESTS else None
        if not inside(node, test) and _BY_SYSTEM.search(text_of(test)):
            return True
    return any(_EXCUSED.search(code.line(row)) for row in rows)


def is_probed(code: Code, attribute: str) -> bool:
    """Whether the file looks it up, or sets it, by its name as a string."""
    return re.search(rf"""(?:has|get|set)attr(?:__)?\([^\n]*["']{attribute}["']""", code.text) is not None


def is_narrowed(expression: Node) -> bool:
    """Whether its function tests its type, so that it may be known to be of a subclass."""
    name, scope = re.escape(text_of(expression)), scope_of(expression)
    while scope.type == "lambda":
        scope = scope_of(scope)
    tests = (
        rf"\b_?is\w*\(\s*{name}\s*[,)]",
        rf"\bmatch \(?{name}\b",
        rf"(?:\btype\({name}\)|\b{name}\.__class__)\s+(?:is|in|not|==|!=)\s",
    )
    return any(re.search(test, text_of(scope)) for test in tests)
