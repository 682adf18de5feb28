"""Find calls whose arguments fit none of the callee's signatures."""

from inspect import Parameter, Signature

from tree_sitter import Node

from caveat.core.evidence.python.certainty import (
    PLAIN_DECORATORS,
    Certainty,
    decorator_names,
    is_method,
    overloads,
)
from caveat.core.evidence.python.classes import Lineage, bases
from caveat.core.evidence.python.code import CLASS, FUNCTION, field, last_name, text_of
from caveat.core.evidence.python.guards import is_expected
from caveat.core.evidence.python.resolving import Definition, Resolver
from caveat.core.records import BAD_ARGUMENTS, Finding

_DEEPEST = 12


def _signature(function: Node, bound: bool) -> Signature:
    """A ValueError says that it is no valid one."""
    parameters: list[Parameter] = []
    listed, starred = field(function, "parameters"), False
    for part in listed.named_children if listed else ():
        written = text_of(
            field(part, "name") or (part.named_children[0] if part.type == "typed_parameter" else part)
        )
        if written == "/":
            parameters = [one.replace(kind=Parameter.POSITIONAL_ONLY) for one in parameters]
        elif written.startswith("*"):
            starred, name = True, written.lstrip("* ")
            kind = Parameter.VAR_KEYWORD if written.startswith("**") else Parameter.VAR_POSITIONAL
            parameters += [Parameter(name, kind)] if name else []
        elif part.type != "comment":
            default = None if field(part, "value") else Parameter.empty
            plain = Parameter.KEYWORD_ONLY if starred else Parameter.POSITIONAL_OR_KEYWORD
            parameters.append(Parameter(written, plain, default=default))
    takes_self = bound and bool(parameters) and parameters[0].kind != Parameter.VAR_POSITIONAL
    return Signature(parameters[takes_self:])


def _constructor(resolver: Resolver, definition: Definition, depth: int = 0) -> list[Node]:
    """The written-out `__init__` that a call of the class reaches, where nothing else has a say."""
    code, body = definition.code, definition.holder
    parents = [base for base in bases(body) if last_name(base) not in ("Generic", "ABC", "object")]
    if body.type != CLASS or not decorator_names(body) <= {"final", "disjoint_base"} or depth > _DEEPEST:
        return []
    own, new = code.bound_in(body, "__init__"), code.bound_in(body, "__new__")
    if any(base.type == "keyword_argument" for base in parents) or (new and not code.is_stub):
        return []
    if own or new:
        return [name.parent for name in (*own, *new) if name.parent]
    named = len(parents) == 1 and parents[0].type in ("identifier", "attribute")
    found = resolver.definitions(code, parents[0]) if named else []
    return (
        _constructor(resolver, found[0], depth + 1) if len(found) == 1 and not found[0].code.is_stub else []
    )


def _varies(resolver: Resolver, owner: Node) -> bool:
    """Whether it may be of another class than jedi takes it for."""
    taken, possible = (
        {value.name for value in find(resolver.document, owner)} - {"NoneType"}
        for find in (resolver.values, resolver.possible_values)
    )
    return taken != possible


def _signatures(resolver: Resolver, callee: Node) -> list[Signature]:
    """Empty unless all are known."""
    code, owner, found = resolver.document, field(callee, "object"), []
    values = resolver.values(code, owner) if owner and owner.type == "attribute" else []
    if any(one and Lineage.of(resolver, one).is_descriptor for one in map(resolver.definition, values)):
        return []
    if owner and _varies(resolver, owner):
        return []
    for definition in resolver.definitions(code, callee):
        if definition.code.is_stub and last_name(callee).startswith("_"):
            return []  # Stubs take little care over what is private.
        constructs = definition.holder.type == CLASS
        functions = _constructor(resolver, definition) if constructs else overloads(definition)
        if not functions:
            return []
        for function in functions:
            names = decorator_names(function)
            if function.type != FUNCTION or function.has_error or not names <= PLAIN_DECORATORS:
                return []
            bound = constructs or "classmethod" in names
            if not bound and is_method(function) and "staticmethod" not in names:
                kinds = {value.type for value in resolver.values(code, owner)} if owner else set()
                bound = kinds == {"instance"} or (owner is not None and owner.type == "string")
                if not bound and kinds != {"class"}:
                    return []
            found.append(_signature(function, bound))
    return found


def bad_arguments(resolver: Resolver, call: Node) -> Finding | None:
    code, callee, listed = resolver.document, field(call, "function"), field(call, "arguments")
    if not callee or not listed or callee.type not in ("identifier", "attribute") or call.has_error:
        return None
    if last_name(callee).startswith("__") or hasattr(type, last_name(callee)) or call.end_byte > code.size:
        return None
    parts = listed.named_children if listed.type == "argument_list" else [listed]
    labels = [label for part in parts if part.type == "keyword_argument" and (label := field(part, "name"))]
    spread = any(part.type.endswith("splat") for part in parts)
    count = sum(not part.type.endswith(("splat", "keyword_argument", "comment")) for part in parts)
    if (spread and not labels) or not Certainty(resolver).of(code, callee):
        return None
    signatures, faults = _signatures(resolver, callee), []
    for signature in signatures:
        try:
            (signature.bind_partial if spread else signature.bind)(
                *[None] * count, **dict.fromkeys(map(text_of, labels))
            )
        except TypeError as error:
            faults.append(str(error))
    if not signatures or len(faults) < len(signatures) or is_expected(code, call, "TypeError"):
        return None
    name, known = (
        last_name(callee),
        [one for signature in signatures for one in signature.parameters.values()],
    )
    keywords = {
        one.name for one in known if one.kind in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
    }
    for label in labels if all(one.kind != Parameter.VAR_KEYWORD for one in known) else ():
        if text_of(label) not in keywords:
            message = f"{name}() takes no keyword argument '{text_of(label)}'"
            return code.finding(BAD_ARGUMENTS, message, label, keywords - set(map(text_of, labels)))
    fault = faults[0] if len(faults) == 1 else "the arguments fit none of its signatures"
    return code.finding(BAD_ARGUMENTS, f"{name}(): {fault}", field(callee, "attribute") or callee, set())
