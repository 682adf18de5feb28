"""Recognise code that expects a name to be missing, or a value to be of another type than it seems."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from caveat.core.evidence.python.code import Code, ancestors, field, inside, kind_of, scope_of, text_of
from caveat.core.syntax.languages import named
from caveat.core.syntax.scan import pieces

_EXCUSE = re.compile(r"#\s*(?:(?:type|pyright|ty):\s*ignore|noqa|pylint:\s*disable)(\s*[\[:=][^#]*)?")
# The checkers' codes for what each exception stands for.
_CODES = {
    "AttributeError": r"attr|member|E1101",
    "NameError": r"name-defined|undefined|unresolved|F821|F405|E0602",
    "ImportError": r"import|attr|module|F401|E0401",
    "TypeError": r"call|arg|param|overload|E112",
}
_BY_SYSTEM = re.compile(
    r"version_info|_version__|VERSION|platform|os\.name|(?i:(?:\b|_)py(?:thon)?_?[23])|WIN(?!DOW_)|TYPE_CHECKING"
    r"|\b(?:str|bytes) (?:is|is not|==|!=) (?:str|bytes)\b"
)
_TESTS = ("if_statement", "elif_clause", "while_statement")


def _is_excused(line: str, exception: str) -> bool:
    comment = next((line[one.start :] for one in pieces(line, named("python")) if one.kind == "comment"), "")
    return any(
        not found[1] or re.search(_CODES[exception], found[1], re.IGNORECASE)
        for found in _EXCUSE.finditer(comment)
    )


def is_expected(code: Code, node: Node, exception: str, alike_everywhere: bool = False) -> bool:
    """Whether the author has excused the line, catches that exception, or runs it on some systems only."""
    rows, owner = {node.start_point.row, node.end_point.row}, field(node, "object")
    probe = rf"hasattr\(\s*{re.escape(text_of(owner))}\s*," if owner else "hasattr"
    for outer in ancestors(node):
        if outer.type == "expression_statement":
            rows |= {outer.start_point.row, outer.end_point.row}
        handlers = [part for part in outer.children if part.type in ("except_clause", "with_clause")]
        handled = any(exception in text_of(part).partition(":")[0] for part in handlers)
        if handled and inside(node, field(outer, "body")):
            return True
        condition = field(outer, "condition") if outer.type in _TESTS else None
        if outer.type == "conditional_expression":
            condition = outer.named_children[1]
        test = "" if inside(node, condition) else re.sub(r"""(["']).*?\1""", "", text_of(condition))
        if re.search(probe, test) or (not alike_everywhere and _BY_SYSTEM.search(test)):
            return True
    return any(_is_excused(code.line(row), exception) for row in rows)


def is_probed(text: str, attribute: str, owner: str) -> bool:
    """Whether the text looks it up, or sets it, by its name as a string. `owner` is a pattern."""
    call = rf"""(?:has|get|set)attr(?:__)?\(\s*(?:(?:{owner})\s*,\s*)?["']{attribute}["']"""
    return re.search(call, text) is not None


def _function_of(expression: Node) -> Node:
    scope = scope_of(expression)
    while scope.type == "lambda":
        scope = scope_of(scope)
    return scope


def tested_classes(code: Code, expression: Node) -> Iterator[Node]:
    """Those that `isinstance` compares it with, anywhere in its function."""
    for name in code.mentions("isinstance", _function_of(expression)):
        arguments = field(name.parent, "arguments")
        parts = arguments.named_children if arguments else []
        waiting = parts[1:] if parts and text_of(parts[0]) == text_of(expression) else []
        for node in waiting:
            if node.type in ("tuple", "binary_operator", "parenthesized_expression"):
                waiting += node.named_children
            elif kind_of(node) not in ("comment", "none"):
                yield node


def is_tested_otherwise(expression: Node) -> bool:
    """Whether its function may know it to be of a subclass, without `isinstance`."""
    name = re.escape(text_of(expression))
    tests = (
        rf"(?<!def )\b_?is(?!instance\b)\w*\(\s*{name}\s*[,)]",
        rf"\bmatch (?:.*[(, ])?{name}\s*[,):]",
        rf"(?:\btype\({name}\)|\b{name}\.__class__)\s+(?:is|in|not|==|!=)\s",
    )
    return any(re.search(test, text_of(_function_of(expression))) for test in tests)


def is_narrowed(code: Code, expression: Node) -> bool:
    return is_tested_otherwise(expression) or any(True for _ in tested_classes(code, expression))
