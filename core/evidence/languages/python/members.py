"""The veto for members: a class or a module may have more of them than the checker sees."""

import builtins
import re
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from tree_sitter import Node

from caveat.core.evidence.check_context import CheckContext
from caveat.core.evidence.languages.python.code import CLASS, ancestors, code_of, field, is_target, text_of
from caveat.core.evidence.languages.python.environment import holds
from caveat.core.evidence.project import text_at
from caveat.core.evidence.providers.base import Source
from caveat.core.evidence.providers.lsp import LanguageServer, Location

_OWN = r"(?:self|cls|self\.__class__|type\(self\))"
_SETS_BY_NAME = re.compile(
    rf"""(?:setattr|__setattr__)\(\s*{_OWN},\s*+(?!["']\w+["'])|\b(?:vars|locals)\((?:self)?\)(?:\.update|\[)"""
    r"|self\.__dict__(?:\.(?:update|setdefault)\(|\[[^\]]*\] =[^=]| = )|def __getattr(?:ibute)?__"
)
_RESTORING = re.compile(
    r"(?ms)^( +)def __(?:setstate|copy|deepcopy|setattr|init_subclass)__\(.*?(?=^\1[^\s)]|\Z)"
)
_NAMESPACE = r"(?:globals|vars|locals)\(\)"
_WRITE = r"(?:\.update|\.setdefault|\[[^\]]*\] =[^=])"
MAKES_GLOBALS = re.compile(
    rf"{_NAMESPACE}{_WRITE}|(\w+) = {_NAMESPACE}\n(?s:.*)\b\1{_WRITE}|^[\w.]+\(.*{_NAMESPACE}[,)]"
    r"|\bexec\([^,]*(?:\)|, *globals\(\))|sys\.modules\[__name__\]|_convert_\(",
    re.MULTILINE,
)
_GETATTR = re.compile(r"(?ms)^( *)def __getattr__\(.*?(?=^ {0,1}\S|^\1[^\s)]|\Z)")
_HARMLESS = re.compile(
    r"@(?:\w+\.)*(?:dataclass|total_ordering|final|unique|runtime_checkable|disjoint_base|deprecated|s|define|frozen)\b"
)
_MOST_RELATIVES, _MOST_HOSTS = 300, 12
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))


@dataclass(frozen=True)
class _Class:
    path: Path
    text: str  # of its file
    node: Node

    @property
    def name(self) -> str:
        return text_of(field(self.node, "name"))

    @property
    def bases(self) -> list[str]:
        given = field(self.node, "superclasses")
        parts = [part for part in given.named_children if part.type != "keyword_argument"] if given else []
        return [re.sub(r"\[.*", "", text_of(part), flags=re.DOTALL).rpartition(".")[2] for part in parts]

    @property
    def is_stub(self) -> bool:
        return self.path.suffix == ".pyi"

    def defines(self, name: str) -> bool:
        stored = rf"""(?m)^\s*{_OWN}\.{name}\s*:|\b{_OWN}\.{name}\s*(?:=[^=]|,.*[^=!<>]= )"""
        found = re.search(rf"""{stored}|setattr(?:__)?\(.*["']{name}["']""", text_of(self.node))
        return bool(found) or _binds(field(self.node, "body"), name)


def _binds(node: Node | None, name: str) -> bool:
    """Whether a class's body binds the name. The variables of its methods are no members."""
    if node is None or name not in text_of(node):
        return False
    if node.type in (CLASS, "function_definition"):
        return text_of(field(node, "name")) == name
    if node.type == "identifier":
        return text_of(node) == name and is_target(node)
    return any(_binds(child, name) for child in node.named_children)


def server_of(case: CheckContext) -> LanguageServer:
    assert isinstance(case.provider, LanguageServer)
    return case.provider


def _text(case: CheckContext, path: Path) -> str:
    return case.source.text if path == case.source.path else text_at(path)


def _builtin(name: str) -> _Class:
    """The stub of the builtins is long, and its classes hide nothing."""
    text = f"class {name}: ..."
    return _Class(Path("builtins.pyi"), text, code_of(text).classes[0])


def _class_at(case: CheckContext, place: Location) -> _Class | None:
    text = _text(case, place.path)
    if place.path.name == "builtins.pyi":
        heading = re.match(r"\s*class (\w+)", text.split("\n")[place.row])
        return heading and _builtin(heading[1])
    nodes = (
        node for node in code_of(text).classes if (field(node, "name") or node).start_point.row == place.row
    )
    return next((_Class(place.path, text, node) for node in nodes), None)


def _with_ancestors(case: CheckContext, found: _Class) -> list[_Class]:
    if found.path.name == "builtins.pyi" or not found.bases:
        return [found]
    row, column = code_of(found.text).place(field(found.node, "name") or found.node)
    source = Source(found.path, found.text, "python")
    places = server_of(case).supertypes(found.name, Location(found.path, row, column), source)
    parents = filter(None, (_class_at(case, place) for place in places))
    return [found, *(parent for parent in parents if parent.name not in ("object", "Generic", "ABC"))]


def _subclasses(case: CheckContext, found: _Class) -> list[_Class]:
    """In the project and in the class's own file. They are known by their bases' names alone."""
    family, seen = [found], {(found.path, found.node.start_byte)}
    for parent in family:
        heading = re.compile(rf"\bclass \w+(?:\[.*\])?\([^)]*\b{parent.name}\b")
        for path, text in {found.path: found.text, **dict(case.texts_with(parent.name))}.items():
            for child in (
                (_Class(path, text, node) for node in code_of(text).classes) if heading.search(text) else ()
            ):
                if parent.name in child.bases and (path, child.node.start_byte) not in seen:
                    seen.add((path, child.node.start_byte))
                    family.append(child)
        if len(family) > _MOST_RELATIVES:
            break
    return family[1:]


def _is_dynamic(case: CheckContext, found: _Class) -> bool:
    """Whether it makes members by names that are computed, or lets other code do so."""
    if found.is_stub:
        return False
    body, holder = _RESTORING.sub("", text_of(found.node)), found.node.parent
    decorators = [text_of(part) for part in holder.children if part.type == "decorator"] if holder else []
    if _SETS_BY_NAME.search(body) or not all(map(_HARMLESS.match, decorators)):
        return True
    made = "|".join([found.name, *re.findall(rf"(\w+) = (?:cls|{found.name})\(", found.text)])
    if re.search(
        rf"""setattr\(\s*(?:{made}),\s*+(?!["']\w+["'])|\b(?:{made})\.__dict__\.update""", found.text
    ):
        return True
    if re.search(rf"(?m)^[\w.]+\((?:.*[ =])?{found.name}[,)]", found.text):  # A helper may give it methods.
        return True
    metaclass = re.search(r"metaclass=(?:\w+\.)*(\w+)", text_of(field(found.node, "superclasses")))
    if not metaclass or metaclass[1] in ("ABCMeta", "EnumMeta", "EnumType"):
        return False
    texts = (found.text, *(text for _, text in case.texts_with(f"class {metaclass[1]}(")))
    classes = (node for text in texts for node in code_of(text).classes)
    source = next((text_of(node) for node in classes if text_of(field(node, "name")) == metaclass[1]), None)
    return source is None or bool(re.search(r"setattr|\] =[^=]|\.update\(|__getattr__", source))


def _is_stored(case: CheckContext, name: str, classes: list[_Class]) -> bool:
    """Whether code that knows one of the classes sets the member, or tests for it, from outside."""
    store = re.compile(
        rf"""(?<!\bself)(?<!\bcls)\.{name}\s*(?::[^=\n]+|,[\w., ]+ )?=[^=]"""
        rf"""|(?:has|get|set)attr\([^,]*,\s*["']{name}["']"""
    )
    texts = [case.source.text, *(found.text for found in classes if not found.is_stub)]
    texts += (text for _, text in case.texts_with(name) if any(found.name in text for found in classes))
    return any(store.search(text) for text in texts)


def _sources_of(stub: Path) -> list[str]:
    """Caveat's own Python has the standard library's."""
    bundled = next((folder for folder in stub.parents if "bundled_typeshed" in folder.name), None)
    source = (_STANDARD_LIBRARY / stub.relative_to(bundled) if bundled else stub).with_suffix(".py")
    bare = source.name.lstrip("_")
    return list(filter(None, map(text_at, (source, source.with_name(bare), source.with_name(f"_py{bare}")))))


def _source_has(stub: Path, name: str) -> bool:
    """Stubs leave out private members."""
    texts = _sources_of(stub) if name.startswith("_") else [""]
    return not texts or any(re.search(rf"\b{name}\b", text) for text in texts)


def _source_imports(stub: Path, name: str) -> bool:
    """They also leave out what a module only imports, such as `base64.binascii`."""
    for text in _sources_of(stub):
        whole = (stub.with_name(f"{module}.pyi") for module in re.findall(r"(?m)^from (\w+) import \*", text))
        defined = (re.search(rf"(?m)^ {{0,4}}(?:def |class )?{name}\b", text_at(path)) for path in whole)
        if re.search(rf"(?m)^import {name}$", text) or any(defined):
            return True
    return False


def _class_may_have(case: CheckContext, found: _Class, name: str) -> bool:
    lineage = [found] if found.is_stub and not name.startswith("_") else _with_ancestors(case, found)
    if {"object", "type"} & {member.name for member in lineage} or any(
        _is_dynamic(case, member) for member in lineage
    ):
        return True
    builtin = found.path.name == "builtins.pyi"
    stubs = (member.path for member in lineage if member.is_stub and member.path.name != "builtins.pyi")
    protocol = re.search(r"(?:[(, ]|typing\.|\bt\.)Protocol\b", text_of(field(found.node, "superclasses")))
    if protocol or any(_source_has(stub, name) for stub in stubs):
        return True
    if not (builtin and found.name.islower()) and _is_stored(case, name, lineage):
        return True
    if any(member.defines(name) for member in lineage if not member.is_stub):
        return True
    children = _subclasses(case, found)
    hosts = [child for child in children if len(child.bases) > 1]
    if any(child.defines(name) for child in children):
        return True
    if not hosts:
        return "mixin" in found.name.lower()
    families = [] if builtin else [_with_ancestors(case, host) for host in hosts[:_MOST_HOSTS]]
    return any(member.defines(name) for family in families for member in family) or (
        bool(families) and all(any(_is_dynamic(case, member) for member in family) for family in families)
    )


def module_may_have(case: CheckContext, path: Path, name: str) -> bool:
    text = _text(case, path)
    if path.stem == "__init__" and holds(path.parent, name):
        return True
    if path.suffix == ".pyi":
        return _source_has(path, name) or _source_imports(path, name)
    # It may be bound on another system or version, or by a function.
    bound = (
        rf"(?m)^\s*(?:global|from|import)\b.*\b{name}\b"
        rf"|^ {{4}}(?:def |class |){name}\b(?:\((?!\s*(?:self|cls))|:| =)"
    )
    # A `__getattr__` is hidden from checkers under `if not TYPE_CHECKING`.
    hidden = re.search(r"(?m)^ +def __getattr__\((?!self)", text)
    module = path.parent.name if path.stem == "__init__" else path.stem
    store = re.compile(rf"""\b{module}\.{name}\s*=[^=]|attr\(\s*(?:\w+\.)*{module},\s*["']{name}["']""")
    return bool(
        path.suffix != ".py"
        or MAKES_GLOBALS.search(_GETATTR.sub("", text))
        or (hidden and re.search(rf"""["']{name}["']""", text))
        or re.search(bound, text)
        or any(store.search(other) for _, other in case.texts_with(name))
    )


@contextmanager
def _named(case: CheckContext, receiver: Node) -> Iterator[tuple[int, int]]:
    """The server tells the types of names only, so another expression is given one for a moment."""
    code = code_of(case.source.text)
    if receiver.type in ("identifier", "attribute"):
        yield code.place(field(receiver, "attribute") or receiver)
        return
    (row, start), (last, end) = code.place(receiver), code.place(receiver, end=True)
    lines = list(case.lines)
    lines[last] = f"{lines[last][:end]}){lines[last][end:]}"
    lines[row] = f"{lines[row][:start]}(_receiver := {lines[row][start:]}"
    case.provider.show(replace(case.source, text="\n".join(lines)), case.others)
    yield row, start + 1
    case.provider.show(case.source, case.others)


def types_of(case: CheckContext, receiver: Node) -> list[Location]:
    """Where its classes are defined, or its module."""
    with _named(case, receiver) as place:
        return server_of(case).definitions(place, of_type=True)


def _is_partly_unknown(described: str) -> bool:
    """pyrefly blames the known part of `str | Any`."""
    heading = next((line for line in described.splitlines() if not line.startswith("```")), "")
    while (shorter := re.sub(r"\[[^\[\]]*\]", "", heading)) != heading:
        heading = shorter
    return bool(re.search(r"\| (?:Any|Unknown)\b|\b(?:Any|Unknown) \|", heading))


def _is_rebound(text: str, receiver: Node) -> bool:
    """pyrefly takes a global's or an attribute's type from its first value, and others may follow."""
    if receiver.type == "identifier":
        return bool(re.search(rf"(?m)^\s*global\b.*\b{text_of(receiver)}\b", text))
    name = text_of(field(receiver, "attribute"))
    values = re.findall(rf"(?m)^(?: {{4}}|\s*{_OWN}\.){name} = (\w+|.)", text) if name else []
    return len({*values} - {"None"}) > 1


def type_name(case: CheckContext, receiver: Node) -> str:
    classes = filter(None, (_class_at(case, place) for place in types_of(case, receiver)))
    return " or ".join(found.name for found in classes) or "it"


def _parent_may_have(case: CheckContext, receiver: Node, name: str) -> bool:
    """`super()` may lead to any class that a subclass mixes in."""
    around = next((node for node in ancestors(receiver) if node.type == CLASS), None)
    own = around and _Class(case.source.path, case.source.text, around)
    if not own or not own.bases or "mixin" in own.name.lower():
        return True
    parents = _with_ancestors(case, own)[1:]
    return any(len(child.bases) > 1 for child in _subclasses(case, own)) or any(
        _source_has(parent.path, name) if parent.is_stub else _is_dynamic(case, parent) for parent in parents
    )


def may_have(case: CheckContext, receiver: Node, name: str, owners: list[str], is_module: bool) -> bool:
    """`owners` are the receiver's types, as the checker names them."""
    if text_of(receiver).startswith("super("):
        return _parent_may_have(case, receiver, name)
    if _is_rebound(case.source.text, receiver):
        return True
    with _named(case, receiver) as place:
        places, described = server_of(case).definitions(place, of_type=True), server_of(case).hover(place)
    if _is_partly_unknown(described):
        return True
    if not is_module and all(owner.islower() and hasattr(builtins, owner) for owner in owners):
        return any(_class_may_have(case, _builtin(owner), name) for owner in owners)
    if is_module:
        return any(module_may_have(case, place.path, name) for place in places)
    # What is no class is a function or an alias, whose members are not worth a rule.
    classes = [_class_at(case, place) for place in places]
    return not classes or any(
        found is None or (found.name != "NoneType" and _class_may_have(case, found, name))
        for found in classes
    )


def cannot_supply(text: str, name: str, within: Node) -> bool:
    """Whether the `__getattr__` of a module or a class visibly serves other names only."""
    body = field(within, "body") or within
    function = next(
        (node for node in body.named_children if text_of(field(node, "name")) == "__getattr__"), None
    )
    statements = field(function, "body")
    if not function or not statements or statements.named_children[-1].type != "raise_statement":
        return False
    asked = re.findall(r"\w+", re.sub(r":[^,)]*", "", text_of(field(function, "parameters"))))[-1]
    for exit in code_of(text).nodes(
        "return_statement", frozenset(range(function.start_point.row, function.end_point.row + 1))
    ):
        tests = (
            text_of(field(outer, "condition"))
            for outer in ancestors(exit)
            if outer.type in ("if_statement", "elif_clause")
        )
        listed = rf"""{asked} (?:== ["']\w+["']|in [({{\[]["'\w, \n]*[)}}\]]|in (?P<table>_*[A-Z][A-Z_]*))"""
        test = next(filter(None, (re.fullmatch(listed, test) for test in tests)), None)
        table = (
            test and test["table"] and re.search(rf"""(?m)^{test["table"]}\b.*= [({{\[]\s*["'][^=]*""", text)
        )
        if (
            not test
            or (test["table"] and not table)
            or re.search(rf"""["']{name}["']""", (table or test)[0].partition("\n\n")[0])
        ):
            return False
    return True


def hidden_by_getattr(case: CheckContext, attribute: Node, plain: set[str]) -> str | None:
    """The owner's name, if the checker let the attribute pass for a `__getattr__` that cannot supply it.

    `plain` collects the receivers that have no `__getattr__`, so that each is asked about once.
    """
    receiver, word = field(attribute, "object"), field(attribute, "attribute")
    code, name = code_of(case.source.text), text_of(word)
    if (
        not word
        or not receiver
        or receiver.type not in ("identifier", "attribute")
        or text_of(receiver) in plain
    ):
        return None
    places = types_of(case, receiver)
    text = _text(case, places[0].path) if len(places) == 1 and places[0].path.suffix == ".py" else ""
    if "def __getattr__" not in text:
        plain.add(text_of(receiver))
        return None
    if server_of(case).definitions(code.place(word)):
        return None
    if (places[0].row, places[0].column) == (0, 0):
        path = places[0].path
        closed = cannot_supply(text, name, code_of(text).root) and not module_may_have(case, path, name)
        return text_of(receiver) if closed and not any(path.parent.glob(f"{name}*")) else None
    found = _class_at(case, places[0])
    if (
        not found
        or found.bases
        or not cannot_supply(text, name, found.node)
        or _is_stored(case, name, [found])
    ):
        return None
    fixed = not _SETS_BY_NAME.search(text_of(found.node).replace("def __getattr__", ""))
    return (
        found.name
        if fixed and not any(each.defines(name) for each in (found, *_subclasses(case, found)))
        else None
    )
