"""Tell variables from other names, and find where each is bound, in every tree-sitter language."""

from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node, Tree

from caveat.core.syntax.tree import FUNCTIONS, TYPES, text_of


def _places(table: str) -> set[tuple[str, str | None]]:
    """Places in a tree, written `parent.field`, or `parent` alone for a child without a field."""
    return {(parent, field or None) for parent, _, field in (entry.partition(".") for entry in table.split())}


_PARAMETERS = _places("""
    parameters default_parameter.name typed_parameter typed_default_parameter.name
    formal_parameter.name formal_parameters required_parameter.pattern optional_parameter.pattern
    arrow_function.parameter parameter_declaration.name variadic_parameter_declaration.name parameter.pattern
    parameter_declaration.declarator optional_parameter_declaration.declarator
""")
_BINDINGS = _PARAMETERS | _places("""
    assignment.left augmented_assignment.left for_statement.left for_in_clause.left as_pattern_target
    named_expression.name lambda_parameters
    variable_declarator.name catch_formal_parameter.name enhanced_for_statement.name resource.name
    lambda_expression.parameters inferred_parameters instanceof_expression.name
    for_in_statement.left catch_clause.parameter
    short_var_declaration.left range_clause.left var_spec.name
    let_declaration.pattern for_expression.pattern closure_parameters let_condition.pattern
    declaration.declarator for_range_loop.declarator
""")
# A name inside one of these is bound if the whole is.
_PATTERNS = _places("""
    pattern_list tuple_pattern list_pattern list_splat_pattern dictionary_splat_pattern tuple
    array_pattern rest_pattern assignment_pattern.left pair_pattern.value object_pattern expression_list
    mut_pattern ref_pattern reference_pattern tuple_struct_pattern
    init_declarator.declarator pointer_declarator.declarator array_declarator.declarator reference_declarator
    structured_binding_declarator
""")
_NOT_VARIABLES = _places("""
    attribute.attribute keyword_argument.name dotted_name aliased_import.alias
    field_access.field method_invocation.name method_declaration.name element_value_pair.key
    scoped_identifier.name scoped_identifier.path qualified_identifier.name
""")


@dataclass(frozen=True)
class Scope:
    """An outermost function, or the top level. Functions inside a function share its names."""

    name: str
    index: int


TOP_LEVEL = Scope("", 0)


@dataclass(frozen=True)
class Leaf:
    start: int  # in bytes
    end: int
    scope: Scope
    variable: bool
    binds: bool
    parameter: bool  # of the scope's own function


@dataclass(frozen=True)
class _Context:
    scope: Scope = TOP_LEVEL
    functions: int = 0  # how many enclose it
    member: bool = False  # directly inside a type, where names are attributes
    binds: bool = False
    parameter: bool = False
    variable: bool = True


def _function_name(node: Node) -> str:
    name: Node | None = node
    while name is not None and name.child_count:
        name = name.child_by_field_name("name") or name.child_by_field_name("declarator")
    return text_of(name)


def leaves(tree: Tree) -> Iterator[Leaf]:
    stack = [(tree.root_node, _Context())]
    scopes = 0
    while stack:
        node, place = stack.pop()
        kind = node.type
        if not node.child_count:
            if node.end_byte > node.start_byte:
                variable = kind == "identifier" and place.variable and not (place.member and place.binds)
                binds = variable and place.binds
                yield Leaf(
                    node.start_byte, node.end_byte, place.scope, variable, binds, binds and place.parameter
                )
            continue
        scope, functions, member = place.scope, place.functions, place.member
        if kind in FUNCTIONS:
            if not functions:
                scopes += 1
                scope = Scope(_function_name(node), scopes)
            functions, member = functions + 1, False
        member = member or kind in TYPES
        for index, child in reversed(list(enumerate(node.children))):
            at = kind, node.field_name_for_child(index)
            binds = at in _BINDINGS or (place.binds and at in _PATTERNS)
            parameter = (at in _PARAMETERS and functions == 1) or (place.parameter and at in _PATTERNS)
            stack.append(
                (child, _Context(scope, functions, member, binds, parameter, at not in _NOT_VARIABLES))
            )
