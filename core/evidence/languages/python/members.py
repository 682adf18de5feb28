"""The veto for members: a class or a module may have more of them than the checker sees.

Code that adds a member has to get its name from somewhere. So even on a dynamic class, a member counts as
invented unless the project or the packages behind the class spell its name where it could be attached.
"""

import builtins
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from itertools import chain
from pathlib import Path

from tree_sitter import Node

from caveat.core.evidence.check_context import CheckContext
from caveat.core.evidence.languages.python.attachments import SPELT, is_spelt, is_stored
from caveat.core.evidence.languages.python.classes import (
    Class,
    builtin,
    class_at,
    classes_of,
    place_of,
    server_of,
    source_at,
    subclasses,
    type_in,
    with_ancestors,
)
from caveat.core.evidence.languages.python.code import CLASS, ancestors, field
from caveat.core.evidence.languages.python.environment import environment_of, holds
from caveat.core.evidence.languages.python.libraries import (
    Package,
    is_standard,
    package_name,
    packages_named,
    star_import_gives,
    stub_omits,
    stub_omits_import,
)
from caveat.core.evidence.languages.python.uses import (
    Use,
    has_use,
    scope_of,
    stored_on,
    templates_in,
    uses_in,
    writes_its_globals,
)
from caveat.core.syntax.tree import text_of

_MOST_HOSTS = 12
_OF_ANY_VALUE = {
    name
    for kind in (str, bytes, int, float, list, dict, set, io.BytesIO, datetime, timedelta, Decimal)
    for name in dir(kind)
}


def _installed(case: CheckContext) -> Sequence[Path]:
    return environment_of(case.origin, case.project.root).installed


def _packages(case: CheckContext, lineage: Sequence[Class], with_plugins: bool) -> Iterator[Package]:
    names = {name for member in lineage if (name := package_name(member.path))}
    return packages_named(names, _installed(case) if names else (), with_plugins)


def is_dynamic(lineage: Sequence[Class]) -> bool:
    return any(member.is_dynamic for member in lineage if not is_standard(member.path))


def _names_a_class(case: CheckContext, name: str) -> bool:
    """As an ORM names a relation after the class at its other end."""
    heading = re.compile(rf"(?i)\bclass {name.replace('_', '')}\b")
    return any(heading.search(text) for _, text in case.texts_with("class "))


def _is_built(case: CheckContext, lineage: Sequence[Class], name: str, of_any_class: bool = False) -> bool:
    """Whether a template could give it, as `%s_id` gives `author_id` where there is an `author`."""

    def gaps(templates: set[tuple[str, str]]) -> set[str]:
        fitting = (ends for ends in templates if name.startswith(ends[0]) and name.endswith(ends[1]))
        return {name[len(start) : len(name) - len(end)] for start, end in fitting} - {""}

    def is_known(gap: str) -> bool:
        if of_any_class and any(has_use(text, gap, Use.MEMBER) for _, text in case.texts_with(gap)):
            return True
        return any(member.defines(gap) for member in lineage) or _names_a_class(case, gap)

    own = gaps({ends for _, text in case.texts_with("setattr") for ends in templates_in(text)})
    others = (gaps(package.templates) for package in _packages(case, lineage, with_plugins=False))
    return (
        any(has_use(text, gap, *SPELT, Use.MEMBER) for gap in own for _, text in case.texts_with(gap))
        or any(is_known(gap) for found in others for gap in found)
        or _names_a_class(case, name)
    )


def _is_heard_of(case: CheckContext, packages: Iterable[Package], name: str) -> bool:
    """Whether the name belongs to any common value, to a class of the project, or to these packages."""
    return (
        name in _OF_ANY_VALUE
        or any(has_use(text, name, Use.MEMBER, Use.STORED_ON_SELF) for _, text in case.texts_with(name))
        or any(package.mentions(name) for package in packages)
    )


def _package_may_supply(case: CheckContext, lineage: Sequence[Class], name: str) -> bool:
    """For a value of a package's own class. It may really be a subclass, a proxy, or a field's value."""
    package = package_name(lineage[0].path) or ""
    own = list(_packages(case, lineage, with_plugins=False))
    derived = (
        field(scope_of(word), "superclasses")
        for _, text in case.texts_with(name)
        if package in text and has_use(text, name, Use.MEMBER)
        for use, word in uses_in(text, name)
        if use == Use.MEMBER
    )
    # No value is of that very class.
    is_abstract = re.search(r"^(?:Abstract|Base)[A-Z]|Base$", lineage[0].name)
    if any(derived) or ((is_abstract or name.startswith("_")) and any(one.mentions(name) for one in own)):
        return True
    # Where its file sets members by computed names, they may be copied from any package that it imports.
    if texts := [one.text for one in lineage if not one.is_stub and one.file_stores_computed_names]:
        imported = {module for text in texts for module in re.findall(r"(?m)^(?:from|import) (\w+)", text)}
        if _is_heard_of(
            case, chain(own, packages_named(imported, _installed(case), with_plugins=False)), name
        ):
            return True
    plugins = (one for one in _packages(case, lineage, with_plugins=True) if one not in own)
    return any(plugin.extends(lineage[0].name, name) for plugin in plugins)


def is_supplied(case: CheckContext, lineage: Sequence[Class], name: str, is_keyword: bool = False) -> bool:
    """Whether something that the checker does not follow may give the first of these classes the member.

    With `is_keyword` it is asked for a constructor, and a keyword is no proof of itself.
    """
    dynamic, is_foreign = is_dynamic(lineage), any(package_name(member.path) for member in lineage)
    own = [member for member in lineage if not member.is_stub]
    return (
        any(member.defines(name) for member in lineage)
        or any(
            stub_omits(member.path, name) for member in lineage if member.is_stub and not member.is_builtin
        )
        or is_stored(case, lineage, name, anywhere=dynamic or is_foreign)
        or _is_a_bag(own)
        or any(
            one.may_copy_members and has_use(one.text, name, Use.MEMBER)
            for one in own
            if not package_name(one.path)
        )
        or (any(one.makes_other_objects for one in own) and _is_heard_of(case, (), name))
        or any(package.attaches(name) for package in _packages(case, lineage, with_plugins=False))
        or (dynamic and any(member.lists(name) for member in own))
        or (dynamic and (is_spelt(case, lineage, name, not is_keyword) or _is_built(case, lineage, name)))
        or any(package.attaches(name) for package in _packages(case, lineage, with_plugins=True))
        or (bool(package_name(lineage[0].path)) and _package_may_supply(case, lineage, name))
    )


def _is_a_bag(lineage: Sequence[Class]) -> bool:
    """Whether it takes its members from data, and declares none. Then any name may be one."""
    return any(one.stores_computed_names for one in lineage) and not any(
        one.declares_fields for one in lineage
    )


def _class_may_have(case: CheckContext, found: Class, name: str, is_removed: bool) -> bool:
    if (key := (found.path, found.node.start_byte, found.name, name, is_removed)) not in case.answers:
        case.answers[key] = _family_may_have(case, found, name, is_removed)
    return case.answers[key]


def _family_may_have(case: CheckContext, found: Class, name: str, is_removed: bool) -> bool:
    lineage = with_ancestors(case, found)
    # Reading a descriptor that has only `__set__` gives whatever that has stored.
    if (
        {"object", "type"} & {member.name for member in lineage}
        or _is_protocol(found)
        or found.defines("__set__")
    ):
        return True
    if found.path.name == "typing.pyi" and name in _OF_ANY_VALUE:  # The value is of some concrete class.
        return True
    if not (is_removed or (found.is_builtin and found.name.islower())) and is_supplied(case, lineage, name):
        return True
    children = subclasses(case, found)
    hosts = [child for child in children if len(child.bases) > 1]
    if any(child.defines(name) for child in children):
        return True
    if is_removed or not hosts:
        return not is_removed and found.is_a_mixin
    families = [] if found.is_builtin else [with_ancestors(case, host) for host in hosts[:_MOST_HOSTS]]
    return any(is_supplied(case, family, name) for family in families) or (
        bool(families) and all(map(_takes_any_name, families))
    )


def _is_protocol(found: Class) -> bool:
    return "Protocol" in found.bases and "asyncio" not in text_of(field(found.node, "superclasses"))


def _takes_any_name(lineage: Sequence[Class]) -> bool:
    """By a `__getattr__`, or through a base that the checker has not found."""
    return len(lineage) <= len(lineage[0].bases) or any(member.defines("__getattr__") for member in lineage)


def stub_lacks(case: CheckContext, stub: Path, name: str) -> bool:
    """Stubs that come apart from their package may be for an older version of it."""
    is_apart = any(part.endswith("-stubs") or "third_party" in part for part in stub.parts)
    names = filter(None, [package_name(stub)] if is_apart else ())
    return any(one.mentions(name) for one in packages_named(names, _installed(case), with_plugins=False))


def module_may_have(case: CheckContext, path: Path, name: str) -> bool:
    text = source_at(case, path)
    if path.stem == "__init__" and holds(path.parent, name):
        return True
    if package_name(path) and star_import_gives(
        Path(str(path).replace("-stubs", "")).with_suffix(".py"), name
    ):
        return True  # Its stub may lack that import.
    if path.suffix == ".pyi":
        return stub_omits(path, name) or stub_omits_import(path, name)
    # It may be bound on another system or version, or by a `__getattr__` that is hidden from checkers.
    hidden = (
        word.start_point.column > len("def ")
        for use, word in uses_in(text, "__getattr__")
        if use == Use.GLOBAL
    )
    module = path.parent.name if path.stem == "__init__" else path.stem
    stores = (
        word for _, other in case.texts_with(name) for use, word in uses_in(other, name) if use == Use.STORED
    )
    return (
        path.suffix != ".py"
        or (path != case.source.path and has_use(text, name, Use.GLOBAL))
        or writes_its_globals(text)
        or any(
            one.attaches(name, module)
            for one in packages_named(filter(None, [package_name(path)]), _installed(case), False)
        )
        or (any(hidden) and has_use(text, name, *SPELT))
        or any(stored_on(word).rpartition(".")[2] == module for word in stores)
    )


def _is_partly_unknown(described: str) -> bool:
    """pyrefly blames the known part of `str | Any`."""
    heading = type_in(described)
    while (shorter := re.sub(r"\[[^\[\]]*\]", "", heading)) != heading:
        heading = shorter
    return bool(re.search(r"\| (?:Any|Unknown)\b|\b(?:Any|Unknown) \|", heading))


def is_rebound(text: str, value: Node) -> bool:
    """pyrefly takes a global's or an attribute's type from its first value, and others may follow."""
    word = field(value, "attribute") or value
    return word.type == "identifier" and _is_rebound(text, text_of(word), is_member=word != value)


@lru_cache(maxsize=1024)
def _is_rebound(text: str, name: str, is_member: bool) -> bool:
    if not is_member:
        words = (word for _, word in uses_in(text, name)) if "global " in text else ()
        return any(word.parent and word.parent.type == "global_statement" for word in words)
    stores = (
        word for use, word in uses_in(text, name) if use in (Use.MEMBER, Use.STORED_ON_SELF, Use.STORED)
    )
    assignments = (
        next((one for one in ancestors(word) if one.type == "assignment"), None) for word in stores
    )
    values = {text_of(field(one, "right")) for one in assignments} - {"", "None"}
    return len({re.findall(r"\w+|.", value)[0] for value in values}) > 1


def _parent_may_have(case: CheckContext, receiver: Node, name: str) -> bool:
    """`super()` may lead to any class that a subclass mixes in."""
    around = next((node for node in ancestors(receiver) if node.type == CLASS), None)
    own = around and Class(case.source.path, case.source.text, around)
    if not own or not own.bases or own.is_a_mixin:
        return True
    parents = with_ancestors(case, own)[1:]
    return any(len(child.bases) > 1 for child in subclasses(case, own)) or (
        bool(parents) and is_supplied(case, parents, name)
    )


def _is_a_field(case: CheckContext, receiver: Node, name: str) -> bool:
    """A package that makes a class may give its fields other values than they declare, such as columns."""
    holder, word = field(receiver, "object"), text_of(field(receiver, "attribute"))
    classes = [found for found in classes_of(case, holder) if not package_name(found.path)] if holder else []
    lineage = with_ancestors(case, classes[0]) if classes else []
    foreign = [one for one in lineage if package_name(one.path)]
    # The checker only guesses the type of what a base in a package stores.
    is_made = is_dynamic(foreign) or any(one.defines(word) for one in foreign if not one.is_stub)
    return is_made and any(one.mentions(name) for one in _packages(case, lineage, with_plugins=False))


def may_have(
    case: CheckContext, receiver: Node, name: str, owners: list[str], is_module: bool, is_removed: bool
) -> bool:
    """`owners` are the receiver's types, as the checker names them. The change may have removed the name."""
    if text_of(receiver).startswith("super("):
        return not is_removed and _parent_may_have(case, receiver, name)
    if not is_removed and (is_rebound(case.source.text, receiver) or _is_a_field(case, receiver, name)):
        return True
    with place_of(case, receiver) as place:
        places, described = server_of(case).definitions(place, of_type=True), server_of(case).hover(place)
    if not is_removed and _is_partly_unknown(described):
        return True
    if not is_module and all(owner.islower() and hasattr(builtins, owner) for owner in owners):
        return any(_class_may_have(case, builtin(owner), name, is_removed) for owner in owners)
    if is_module:
        return any(module_may_have(case, place.path, name) for place in places)
    # What is no class is a function or an alias, whose members are not worth a rule.
    classes = [class_at(case, place) for place in places]
    if len(classes) > 1 and any(found and found.defines("__getattr__") for found in classes):
        return True  # The checker blames the other part of the union.
    return not classes or any(
        found is None or (found.name != "NoneType" and _class_may_have(case, found, name, is_removed))
        for found in classes
    )


def is_unheard_of(case: CheckContext, receiver: Node, attached: str, name: str) -> bool:
    """For `receiver.attached.name`, where a package attaches a value whose type the checker does not know."""
    if name in _OF_ANY_VALUE or any(
        has_use(text, name, *{*Use} - {Use.READ}) for _, text in case.texts_with(name)
    ):
        return False
    lineage = [member for found in classes_of(case, receiver) for member in with_ancestors(case, found)]
    return (
        not any(has_use(text, attached, Use.STORED) for _, text in case.texts_with(attached))
        and any(package.attaches(attached) for package in _packages(case, lineage, with_plugins=False))
        and not any(package.mentions(name) for package in _packages(case, lineage, with_plugins=True))
        and not _is_built(case, lineage, name, of_any_class=True)
    )
