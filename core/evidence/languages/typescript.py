"""TypeScript and JavaScript, with TypeScript's own language server."""

import glob
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from caveat.core.evidence.check_context import CheckContext, RawDiagnostics, Skipped
from caveat.core.evidence.project import text_at
from caveat.core.evidence.providers.base import Diagnostic, Launch, Source
from caveat.core.records import (
    BAD_ARGUMENTS,
    IMPORTS,
    UNDEFINED_NAME,
    UNKNOWN_ATTRIBUTE,
    UNKNOWN_MODULE,
    Finding,
)
from caveat.core.requests import Origin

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


def configure(launch: Launch, path: Path, origin: Origin) -> Launch:
    """Left alone, the server would fetch type definitions with npm."""
    settings = {
        "disableAutomaticTypeAcquisition": True,
        "tsserver": {"automaticTypeAcquisition": {"enabled": False}},
    }
    environment = {**launch.environment, "npm_config_offline": "true", "npm_config_ignore_scripts": "true"}
    return replace(launch, settings=settings, options={"userPreferences": settings}, environment=environment)


def prepare(source: Source, origin: Origin) -> tuple[str, str]:
    text = re.sub(r"\A#!", "//", source.text)
    return ("// @ts-check\n" if source.language == "javascript" else ""), text


def _packages(path: Path) -> list[dict[str, Any]]:
    """Each package.json around the file that npm could read."""
    found = []
    for folder in path.parents:
        with suppress(ValueError, TypeError, RecursionError):
            found.append({**json.loads(text_at(folder / "package.json"))})
    return found


def _not_installed(path: Path) -> set[str]:
    """The packages that a package.json around the file declares, and that no node_modules holds."""
    fields = (field for package in _packages(path) for field in package.items())
    tables = (
        table for key, table in fields if key.lower().endswith("dependencies") and isinstance(table, dict)
    )
    declared = {name for table in tables for name in table}
    return {
        name
        for name in declared
        if not any((folder / "node_modules" / name).exists() for folder in path.parents)
    }


def _unknown_module(
    case: CheckContext, diagnostic: Diagnostic, missing: set[str]
) -> Finding | Skipped | None:
    finding, path = case.finding(UNKNOWN_MODULE, diagnostic), case.source.path
    name = case.lines[finding.row][finding.start : finding.end].strip("'\"`")
    if name.startswith("."):  # A bundler may load any file that is there.
        target = path.parent / name.partition("?")[0]
        exists = target.exists() or any(target.parent.glob(f"{glob.escape(target.name)}.*"))
        return None if exists else replace(finding, message=f"there is no module named '{name}'")
    package = _PACKAGE.match(name)
    if package and package[0] in missing:
        return Skipped(IMPORTS, f"{package[0]} is declared in package.json but not installed")
    installed = package and any((folder / "node_modules" / package[0]).exists() for folder in path.parents)
    if package and any(own.get("name") == package[0] for own in _packages(path)):
        installed = True  # It is this very package, once it is built.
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
    return not (_CLOSED.fullmatch(owner) or own_class) or any(
        made.search(text) for _, text in case.texts_with(name)
    )


def _is_importable(case: CheckContext, name: str) -> bool:
    statement = re.compile(rf"(?m)^(?:export (?!declare global)[\w ]*|import\b[^;]*)\b{re.escape(name)}\b")
    return any(statement.search(text) for _, text in case.texts_with(name))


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


def judge(case: CheckContext, suspects: RawDiagnostics) -> Iterator[Finding | Skipped]:
    missing = _not_installed(case.source.path) if suspects else set()
    lacking = Skipped(IMPORTS, "some packages that package.json declares are not installed")
    for kind, diagnostic in suspects:
        name, owner = case.last_word(diagnostic)[2], next(iter(_OWNER.findall(diagnostic.message)), "")
        if kind == UNKNOWN_MODULE:
            yield from filter(None, [_unknown_module(case, diagnostic, missing)])
        elif (
            owner == "never"
            or _is_given(case, kind, diagnostic, owner)
            or (case.source.language == "javascript" and _is_open_in_javascript(case, kind, name, owner))
        ):
            continue
        elif kind == UNDEFINED_NAME and case.is_used_elsewhere(name) and not _is_importable(case, name):
            yield Skipped(IMPORTS, f"tsc does not see where {name} comes from, which other files use too")
        elif (
            kind == UNKNOWN_ATTRIBUTE
            and missing
            and _may_inherit(case, owner)
            and case.is_used_elsewhere(name)
        ):
            yield lacking
        else:
            yield case.finding(kind, diagnostic)
