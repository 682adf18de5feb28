"""Whether the project's own code gives a class a member from outside, by a store or by handing its name on.

A class that declares its fields, as a model or a schema does, needs code that is addressed to it. For any
other dynamic class, a name may come from data, so it is enough that the project spells it.
"""

import re
from collections.abc import Sequence

from tree_sitter import Node

from caveat.core.evidence.check_context import CheckContext
from caveat.core.evidence.languages.python.classes import Class
from caveat.core.evidence.languages.python.code import CLASS, ancestors, field
from caveat.core.evidence.languages.python.libraries import package_name
from caveat.core.evidence.languages.python.uses import Use, has_use, scope_of, stored_on, uses_in
from caveat.core.syntax.tree import text_of

SPELT = (Use.REGISTERED, Use.ARGUMENT, Use.KEYWORD, Use.QUOTED)
_PART_OF_A_NAME = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])")
_IN_ANY_FAMILY = {"abstract", "base", "mixin", "model"}
_CONSTANTS = ("true", "false", "none", "string", "integer", "float")


def _declares_its_fields(lineage: Sequence[Class]) -> bool:
    own = [one for one in lineage if not (one.is_stub or package_name(one.path))]
    takes_data = any(one.stores_computed_names or one.defines("__getattr__") for one in own)
    return not takes_data and any(one.declares_fields for one in own)


def _resembles(code: str, lineage: Sequence[Class]) -> bool:
    """As `user` and `AUTH_USER_MODEL` resemble a class that derives from `AbstractUser`."""
    parts = {part.lower() for one in lineage for part in _PART_OF_A_NAME.findall(one.name)}
    return any(part in code.lower() for part in {*parts - _IN_ANY_FAMILY, lineage[0].name.lower()})


def _holder(word: Node) -> Node:
    """The statement around a word, or its item of a long table."""
    holders = (
        one for one in ancestors(word) if one.parent and one.parent.type in ("block", "module", "list")
    )
    return next(holders, word)


def _is_addressed(word: Node, lineage: Sequence[Class]) -> bool:
    """Whether a string stands in the body of one of the classes, or in a statement that names one."""
    scope = scope_of(word)
    return any(one.node == scope for one in lineage) or _resembles(text_of(_holder(word)), lineage)


def _is_in_a_field(word: Node) -> bool:
    """As in `author = ForeignKey(TARGET, related_name="posts")`."""
    scope, holder = scope_of(word), _holder(word)
    return bool(scope and scope.type == CLASS and holder.parent == field(scope, "body"))


def _may_attach(use: Use, word: Node, lineage: Sequence[Class], is_explained: bool) -> bool:
    """Where another class has a member of this name, that explains most uses inside a function."""
    scope, is_strict = scope_of(word), _declares_its_fields(lineage)
    if use == Use.KEYWORD:
        value = field(word.parent, "value")
        if text_of(field(value, "function")).rpartition(".")[2][:1].isupper():
            return True  # As in `rows.annotate(total=Count())`.
        is_constant = value is not None and value.type in _CONSTANTS
        return not is_explained and not (is_strict and is_constant and not _is_addressed(word, lineage))
    is_declaring = use != Use.QUOTED and (scope is None or scope.type == CLASS)
    if not is_strict:
        return is_declaring or not is_explained
    if is_declaring:
        return _is_in_a_field(word) or _is_addressed(word, lineage)
    is_an_option = bool(word.parent and word.parent.parent and word.parent.parent.type == "keyword_argument")
    return not is_explained and (is_an_option or use == Use.REGISTERED or _is_addressed(word, lineage))


def is_spelt(case: CheckContext, lineage: Sequence[Class], name: str, as_keyword: bool) -> bool:
    """Whether the project hands the name to code that could make a member of it."""
    texts = (text for _, text in case.texts_with(name) if has_use(text, name, Use.MEMBER, *SPELT))
    found = [use for text in texts for use in uses_in(text, name)]
    is_explained = any(use == Use.MEMBER for use, _ in found)
    return any(
        _may_attach(use, word, lineage, is_explained)
        for use, word in found
        if use in SPELT and (as_keyword or use != Use.KEYWORD)
    )


def is_stored(case: CheckContext, lineage: Sequence[Class], name: str, anywhere: bool) -> bool:
    """Whether code sets the member, or tests for it, from outside. By default, code that names the class."""
    near = [case.source.text, *(member.text for member in lineage if not member.is_stub)]
    if any(has_use(text, name, Use.STORED) for text in dict.fromkeys(near)):
        return True
    texts = [text for _, text in case.texts_with(name)]
    storing = [
        text
        for text in texts
        if (anywhere or any(one.name in text for one in lineage)) and has_use(text, name, Use.STORED)
    ]
    if not (
        storing and _declares_its_fields(lineage) and any(has_use(one, name, Use.MEMBER) for one in texts)
    ):
        return bool(storing)
    # Another class has such a member, so a store is that one's unless its object is named like this class.
    stores = (word for text in storing for use, word in uses_in(text, name) if use == Use.STORED)
    return any(_resembles(stored_on(word), lineage) for word in stores)
