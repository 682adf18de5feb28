"""Turn tsc's diagnostics into findings, less those that come of what it cannot see."""

import glob
import re
from collections.abc import Iterator
from dataclasses import replace

from caveat.core.evidence.check_context import CheckContext, RawDiagnostics, Skipped
from caveat.core.evidence.languages.typescript.compilers import Service, Tsc
from caveat.core.evidence.languages.typescript.packages import (
    installed_at,
    manifests_around,
    missing_peers,
    not_installed,
)
from caveat.core.evidence.messages import heading
from caveat.core.evidence.providers.base import Diagnostic
from caveat.core.records import (
    BAD_ARGUMENTS,
    DUPLICATE,
    IMPORTS,
    MISSING_AWAIT,
    NAME_KINDS,
    UNDEFINED_NAME,
    UNKNOWN_ATTRIBUTE,
    UNKNOWN_MODULE,
    Finding,
)
from caveat.core.syntax.bindings import leaves
from caveat.core.syntax.languages import of_file
from caveat.core.syntax.tree import encoded, parse

_PACKAGE = re.compile(r"(?:@[\w.-]+/)?[\w.-]+(?=/|$)")
_NODE_GLOBALS = ("setImmediate", "clearImmediate", "global", "exports", "__dirname", "__filename", "gc")
_OWNER = re.compile(r"(?:on|in) type '(?:typeof )?([^']*)'")
_BRACKETED = re.compile(r"[<({\[][^<>(){}\[\]]*[>)}\]]")
_AUGMENTATION = re.compile(r"(?m)^declare (?:global|module)\b.*(?:\n(?:[ \t].*)?)*")
# Nothing adds members to these in passing, as JavaScript does to objects, functions and errors.
_CLOSED = re.compile(
    r'.*\[\]|".*"|string|number|(Array|Map|Set|Promise)(<.*>|Constructor)|(Object|String|Number|Date)Constructor'
    r"|Math|JSON|Date|RegExp"
)
_NO_EXPORT = ("2305", "2724", "2614", "1192", "2613")
_PROMISE = re.compile(
    r"^(?:Argument of type|Type|Property .* does not exist on type|Operator .* types?) 'Promise<"
)
# These hold whatever a project's options are, and whichever of its packages are missing.
_IN_ANY_SCRIPT = ("1108", "1308", "2588")
_IN_ANY_PROJECT = ("2322", "2345", "2349", "2739", "2740", "2741", "2769")
_STRICTNESS = re.compile(r"[Tt]ype '(?:null|undefined|unknown|never)(?:\[\])?'")


def _unknown_module(
    case: CheckContext, diagnostic: Diagnostic, missing: set[str]
) -> Finding | Skipped | None:
    finding, path = case.finding(UNKNOWN_MODULE, diagnostic), case.source.path
    name = case.lines[finding.row][finding.start : finding.end].strip("'\"`")
    if name.startswith("."):  # A bundler may load any file that is there.
        target = path.parent / name.partition("?")[0]
        exists = target.exists() or any(target.parent.glob(f"{glob.escape(target.name)}.*"))
        return None if exists else replace(finding, message=f"there is no module named '{name}'")
    if case.was_removed(diagnostic):
        return replace(finding, message=f"there is no module named '{name}'")
    package = _PACKAGE.match(name)
    if package and package[0] in missing:
        return Skipped(IMPORTS, f"{package[0]} is declared in package.json but not installed")
    # This very package counts too, once it is built.
    installed = package and (
        installed_at(path, package[0]) or any(own.get("name") == package[0] for own in manifests_around(path))
    )
    quoted = (f"{quote}{name}{quote}" for quote in "'\"")
    if (
        not package
        or installed
        or any(other != path for word in quoted for other, _ in case.texts_with(word))
    ):
        return Skipped(IMPORTS, f"tsc cannot resolve {name}, which a bundler or a build may provide")
    return replace(finding, message=f"no module named '{name}' is installed")


def _outermost(text: str) -> str:
    """Of a type or a declaration's head, what stands outside all brackets."""
    text, count = text.replace("=>", ""), 1
    while count:
        text, count = _BRACKETED.subn("", text)
    return re.split(r"[<({\[]", text)[0]  # tsc cuts long types short.


def _bases(case: CheckContext, name: str) -> set[str] | None:
    """As they are written; None if the project has no class or interface of that name."""
    declaration = re.compile(rf"\b(?:class|interface) {re.escape(name)}\b(.*?)\{{\s*\}}?$", re.M | re.S)
    heads = [head for _, text in case.texts_with(name) for head in declaration.findall(text)]
    lists = (re.findall(r"(?s)\bextends\b(.*?)(?:\bimplements\b|$)", _outermost(head)) for head in heads)
    return {base.strip() for found in lists for part in found for base in part.split(",")} if heads else None


def _may_inherit(case: CheckContext, owner: str) -> bool:
    """From outside the project. The members of a base that is not installed are all unknown to tsc."""
    waiting, seen = _bases(case, re.sub(r"[<\[ ].*", "", owner)) or set(), set[str]()
    while waiting := waiting - seen:
        seen.add(base := waiting.pop())
        # A base that is an expression, such as a mixin's call, has no declaration either.
        if (further := _bases(case, base) if base else None) is None:
            return True
        waiting |= further
    return False


def _is_open_in_javascript(case: CheckContext, kind: str, name: str, owner: str) -> bool:
    text = case.source.text
    if kind == BAD_ARGUMENTS or re.search(rf"typeof [\w$.]*\b{re.escape(name)}\b", text):
        return True
    if kind == UNDEFINED_NAME:  # A script shares its page's globals.
        is_module = re.search(r"^(?:import|export)\b|\brequire\(", text, re.MULTILINE)
        declared = re.search(rf"/\*\s*globals?\b[^*]*\b{re.escape(name)}\b", text)
        return not is_module or bool(declared) or case.is_used_elsewhere(name)
    made = re.compile(rf"""\.{re.escape(name)}\s*=[^=]|["']{re.escape(name)}["']|\b{re.escape(name)}\s*:""")
    own_class = any(f"class {owner} {{" in text for _, text in case.texts_with(owner))
    own_class = own_class and not _bases(case, owner)
    return not (
        _CLOSED.fullmatch(owner) or own_class or re.match(r'import\(".*node_modules|import\("[^./]', owner)
    ) or any(made.search(text) for _, text in case.texts_with(name))


def _is_a_global(case: CheckContext, name: str) -> bool:
    """Whether another file uses the name without binding it, and none exports or imports it."""
    statement = re.compile(rf"(?m)^(?:export (?!declare global)[\w ]*|import\b[^;]*)\b{re.escape(name)}\b")
    texts = dict(case.texts_with(name))
    if any(map(statement.search, texts.values())):
        return False
    ambient = re.compile(rf"\b(?:declare \w+|var|interface|type|namespace|function) {re.escape(name)}\b")
    for path, text in texts.items():
        is_module = re.search(r"(?m)^(?:import|export)\b", text) and "declare global" not in text
        if path != case.source.path and (tree := parse(text, of_file(path))):
            data = encoded(text)
            uses = [leaf for leaf in leaves(tree) if data[leaf.start : leaf.end] == name.encode()]
            is_free = any(leaf.variable for leaf in uses) and not any(leaf.binds for leaf in uses)
            if (not is_module) if ambient.search(text) else is_free:
                return True
    return False


def _is_given(case: CheckContext, kind: str, diagnostic: Diagnostic, owner: str) -> bool:
    """By Node, whose types may not be installed; or by whatever an object's methods are copied to."""
    row, start, name = case.last_word(diagnostic)
    if kind == UNDEFINED_NAME:
        return name in _NODE_GLOBALS
    if owner == "{}" or (owner.startswith("{") and case.lines[row][:start].endswith("this.")):
        return True
    # Part of a union may have it, and `declare global` may give it to a type that is not the project's.
    name = name or "".join(re.findall(r"^Property '([^']*)'", diagnostic.message))  # in `Type["name"]`
    member = re.compile(rf"(?m)(?:^|[{{;])\s*(?:readonly |var )?{re.escape(name)}\??[:(]")
    blocks = (block for _, text in case.texts_with(name) for block in _AUGMENTATION.findall(text))
    return kind == UNKNOWN_ATTRIBUTE and (
        any(map(member.search, blocks)) or (" | " in _outermost(owner) and case.is_used_elsewhere(name))
    )


def _not_exported(case: CheckContext, kind: str, diagnostic: Diagnostic) -> Finding | Skipped:
    finding = case.finding(kind, diagnostic)
    package = re.match(r"""Module '"((?:@[^/"]+/)?[^./"]+)""", heading(diagnostic.message))
    if not (package and diagnostic.code == "2305" and (folder := installed_at(case.source.path, package[1]))):
        return finding
    if peers := missing_peers(folder):  # It may pass their exports on.
        return Skipped(IMPORTS, f"{package[1]} needs {peers[0]}, which is not installed")
    if not finding.names:
        return Skipped(IMPORTS, f"{package[1]} exports nothing: its code may have to be generated")
    return finding


def _of_a_name(
    case: CheckContext, kind: str, diagnostic: Diagnostic, missing: set[str]
) -> Finding | Skipped | None:
    name, owner = case.last_word(diagnostic)[2], next(iter(_OWNER.findall(diagnostic.message)), "")
    if kind == UNKNOWN_MODULE:
        return _unknown_module(case, diagnostic, missing)
    is_script = case.source.language == "javascript"
    if case.was_removed(diagnostic):
        return case.finding(kind, diagnostic)
    if diagnostic.code in _NO_EXPORT:
        return _not_exported(case, kind, diagnostic)
    if owner == "never" or _is_given(case, kind, diagnostic, owner):
        return None
    if is_script and _is_open_in_javascript(case, kind, name, owner):
        return None
    if kind == UNDEFINED_NAME and _is_a_global(case, name):
        return Skipped(IMPORTS, f"tsc does not see where {name} comes from, which other files use too")
    if kind == UNKNOWN_ATTRIBUTE and missing and _may_inherit(case, owner) and case.is_used_elsewhere(name):
        return Skipped(IMPORTS, "some packages that package.json declares are not installed")
    return case.finding(kind, diagnostic)


def _is_understood(case: CheckContext, missing: set[str]) -> bool:
    """Whether tsc knows the file's options and all that it imports. Then each complaint fails the build."""
    assert isinstance(case.provider, Tsc | Service)
    unresolved = any(
        found.code in ("2307", "2580", "2582", "2591", "2593", "2875", "7016") for found in case.diagnostics
    )
    return (
        not (unresolved or any(name.startswith("@types/") for name in missing))
        and case.provider.is_in_a_project()
    )


def _of_a_type(case: CheckContext, kind: str, diagnostic: Diagnostic, missing: set[str]) -> Finding | None:
    if kind == DUPLICATE or diagnostic.code in _IN_ANY_SCRIPT:
        is_script = not re.search(r"(?m)^(?:import|export)\b", case.source.text)  # It shares its names.
        name = case.last_word(diagnostic)[2]
        twins = (
            one for one in case.diagnostics if one.code == diagnostic.code and case.last_word(one)[2] == name
        )
        is_own = len(list(twins)) > 1 if kind == DUPLICATE else diagnostic.code != "1108"
        return None if is_script and not is_own else case.complaint(kind, diagnostic)
    if case.source.language == "javascript":
        return None
    is_solid = diagnostic.code in _IN_ANY_PROJECT and not _STRICTNESS.search(diagnostic.message)
    return case.complaint(kind, diagnostic) if is_solid or _is_understood(case, missing) else None


def judge(case: CheckContext, suspects: RawDiagnostics) -> Iterator[Finding | Skipped]:
    missing = not_installed(case.source.path) if suspects else set()
    for kind, diagnostic in suspects:
        found: Finding | Skipped | None
        if kind == MISSING_AWAIT or (
            _PROMISE.match(diagnostic.message)
            and diagnostic.message.partition("\n")[0].count("'Promise") == 1
        ):
            found = case.complaint(
                MISSING_AWAIT, diagnostic, "this is a promise, and not its result: 'await' is missing"
            )
        else:
            found = (_of_a_name if kind in NAME_KINDS else _of_a_type)(case, kind, diagnostic, missing)
        yield from filter(None, [found])
