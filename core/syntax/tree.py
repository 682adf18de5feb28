"""Parse text that may stop anywhere, and find its definitions."""

import tree_sitter

from caveat.core.syntax.languages import Language, grammar
from caveat.core.syntax.scan import state_at_end

FUNCTIONS = {
    "arrow_function",
    "constructor_declaration",
    "func_literal",
    "function_declaration",
    "function_definition",
    "function_expression",
    "function_item",
    "generator_function_declaration",
    "method_declaration",
    "method_definition",
}
TYPES = {
    "abstract_class_declaration",
    "class",
    "class_declaration",
    "class_definition",
    "class_specifier",
    "enum_declaration",
    "enum_item",
    "impl_item",
    "interface_declaration",
    "record_declaration",
    "struct_item",
    "struct_specifier",
    "trait_item",
    "type_declaration",
}
_DEFINITIONS = (FUNCTIONS | TYPES) - {"arrow_function", "func_literal", "function_expression"}


def encoded(text: str) -> bytes:
    """UTF-8 for the parser. An editor can send half of a surrogate pair."""
    return text.encode(errors="replace")


def text_of(node: tree_sitter.Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def rows_of(node: tree_sitter.Node) -> range:
    return range(node.start_point.row, node.end_point.row + 1)


def parse(text: str, language: Language) -> tree_sitter.Tree | None:
    """The tree of the text, with whatever it leaves open closed; None without a grammar."""
    rules = grammar(language)
    if rules is None:
        return None
    return tree_sitter.Parser(rules).parse(encoded(text + state_at_end(text, language).closers + "\n"))


def ends_a_definition(text: str, row: int, language: Language) -> bool:
    """Whether the text ends with a function or type that began on line `row`, from 0, or below it."""
    tree = parse(text, language)
    if tree is None:
        return False
    last = len(encoded(text.rstrip().rstrip(";"))) - 1
    node = tree.root_node.descendant_for_byte_range(last, last)
    outermost = None
    while node is not None and node.start_point.row >= row and node.parent is not None:
        if node.type != "block" or not language.offside:
            outermost = node
        node = node.parent
    while outermost is not None and outermost.type in (
        "decorated_definition",
        "export_statement",
        "template_declaration",
    ):
        outermost = outermost.named_children[-1]
    return outermost is not None and outermost.type in _DEFINITIONS
