"""Recognise code that expects a name to be missing."""

import re

from tree_sitter import Node

from caveat.core.evidence.languages.python.code import Code, ancestors, field, inside
from caveat.core.syntax.languages import named
from caveat.core.syntax.scan import pieces
from caveat.core.syntax.tree import text_of

_EXCUSE = re.compile(r"#\s*(?:(?:type|pyright|pyrefly|ty):\s*ignore|noqa|pylint:\s*disable)(\s*[\[:=][^#]*)?")
# The checkers' codes for what each exception stands for.
_CODES = {
    "AttributeError": r"attr|member|E1101",
    "NameError": r"name-defined|unknown-name|undefined|unresolved|F821|F405|E0602",
    "ImportError": r"import|attr|module|F401|E0401",
    "TypeError": r"call|arg|param|keyword|overload|type|assign|return|index|operat|misc|item|key|E11",
    "redefinition": r"redef|redeclar|F811|E0102",
}
_BY_SYSTEM = re.compile(
    r"version_info|_version__|VERSION|platform|os\.name|(?i:(?:\b|_)py(?:thon)?_?[23])|WIN(?!DOW_)|TYPE_CHECKING"
    r"|\b(?:str|bytes) (?:is|is not|==|!=) (?:str|bytes)\b"
)
_TESTS = ("if_statement", "elif_clause", "while_statement")


def _is_excused(line: str, exception: str) -> bool:
    comment = next(
        (line[piece.start :] for piece in pieces(line, named("python")) if piece.kind == "comment"), ""
    )
    return any(
        not found[1] or re.search(_CODES[exception], found[1], re.IGNORECASE)
        for found in _EXCUSE.finditer(comment)
    )


def is_expected(code: Code, node: Node, exception: str) -> bool:
    """Whether the author has excused the line, catches that exception, or runs it on some systems only."""
    rows, owner = {node.start_point.row, node.end_point.row}, field(node, "object")
    probe = rf"hasattr\(\s*{re.escape(text_of(owner))}\s*," if owner else "hasattr"
    for outer in ancestors(node):
        if outer.type == "expression_statement":
            rows |= {outer.start_point.row, outer.end_point.row}
        handlers = [part for part in outer.children if part.type in ("except_clause", "with_clause")]
        clauses = [text_of(part).partition(":")[0] for part in handlers]
        # A test that expects one error may well provoke it with a value of the wrong type.
        handled = any(exception in one or (exception == "TypeError" and "aises" in one) for one in clauses)
        if handled and inside(node, field(outer, "body")):
            return True
        condition = field(outer, "condition") if outer.type in _TESTS else None
        if outer.type == "conditional_expression":
            condition = outer.named_children[1]
        test = "" if inside(node, condition) else re.sub(r"""(["']).*?\1""", "", text_of(condition))
        if re.search(probe, test) or _BY_SYSTEM.search(test):
            return True
    return any(_is_excused(code.line(row), exception) for row in rows)
