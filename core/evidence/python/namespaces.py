"""Tell whether a module may bind names as it runs."""

import re

from tree_sitter import Node

from caveat.core.evidence.python.code import Code, field, is_target, kind_of, last_name, scope_of, text_of

_MAKES_GLOBALS = re.compile(r"sys\.modules\[(?:__name__\]|[^\n]*\]\s*=[^=])|\bglobal_enum\b|\._convert_\(")
_ONLY_READ = {
    "list",
    "set",
    "sorted",
    "dict",
    "tuple",
    "frozenset",
    "len",
    "print",
    "eval",
    "__import__",
    "get_type_hints",
}


def _is_written(code: Code, namespace: Node) -> bool:
    """Whether this dictionary is stored into, or handed to a function that may do that."""
    holder = namespace.parent
    if holder and holder.type == "assignment" and field(holder, "right") == namespace:
        uses = code.mentions(text_of(field(holder, "left")))
        return any(kind_of(one.parent) != "assignment" and _is_written(code, one) for one in uses)
    if holder and holder.type == "keyword_argument":
        holder = holder.parent
    if holder and holder.type == "argument_list":
        return last_name(field(holder.parent, "function")) not in _ONLY_READ
    if holder and holder.type == "subscript":
        return is_target(holder)
    return kind_of(holder) == "augmented_assignment" or last_name(holder) in ("update", "setdefault")


def makes_globals(code: Code) -> bool:
    """Whether the file may bind names as it runs."""
    for word in ("globals", "locals", "vars", "exec"):
        for node in code.mentions(word):
            arguments, call = field(node.parent, "arguments"), node.parent
            if not call or not arguments or (word != "globals" and scope_of(node) != code.root):
                continue
            if word == "exec" or (not arguments.named_children and _is_written(code, call)):
                return True
    return _MAKES_GLOBALS.search(code.text) is not None
