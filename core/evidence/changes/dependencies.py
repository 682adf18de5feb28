"""Find a dependency that the change declares, and that nothing shows to exist. No registry is asked.

Assistants invent the names of packages, and others then register those names.
"""

import json
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from caveat.core.errors import first_line
from caveat.core.evidence.changes.change import Change, FileChange
from caveat.core.evidence.languages.python.declarations import plain_name, provides
from caveat.core.evidence.languages.python.environment import environment_of
from caveat.core.evidence.languages.typescript.packages import (
    installed_at,
    table_in,
    workspace_sources,
)
from caveat.core.records import NEW_DEPENDENCY, SYNTAX, Finding
from caveat.core.requests import Origin

_MAIN = "dependencies"  # the group that every installation has
Groups = Mapping[str, set[str]]


def _from_a_registry(lines: Any) -> set[str]:
    """Without those that are only for some systems."""
    from packaging.requirements import InvalidRequirement, Requirement  # Few changes need to wait for it.

    names = set()
    for line in lines if isinstance(lines, list) else ():
        with suppress(InvalidRequirement):  # It is an option, a path or a comment.
            requirement = Requirement(str(line).partition(" #")[0].rstrip(" \\"))
            names |= set() if requirement.url or requirement.marker else {requirement.name}
    return names


def _in_requirements(path: Path, text: str) -> Groups:
    is_a_lock = "--hash=" in text or "# via" in text
    return (
        {}
        if is_a_lock
        else {_MAIN if path.stem == "requirements" else path.stem: _from_a_registry(text.split("\n"))}
    )


def _in_pyproject(path: Path, text: str) -> Groups:
    document = tomllib.loads(text.removeprefix("\ufeff"))
    project, tool = table_in(document, "project"), table_in(document, "tool")
    lists = table_in(document, "dependency-groups") | table_in(project, "optional-dependencies")
    local = {*table_in(table_in(tool, "uv"), "sources"), project.get("name")}
    groups = {
        key: _from_a_registry(one) - local for key, one in (lists | {_MAIN: project.get(_MAIN)}).items()
    }
    poetry = table_in(table_in(tool, "poetry"), _MAIN)
    groups[_MAIN] |= {
        name for name, version in poetry.items() if isinstance(version, str) and name != "python"
    }
    return groups


def _in_package_json(path: Path, text: str) -> Groups:
    manifest = json.loads(text.removeprefix("\ufeff") or "{}")
    if not isinstance(manifest, dict):
        raise ValueError("it holds no object")
    tables = (table_in(manifest, key) for key in (_MAIN, "devDependencies"))
    return {
        _MAIN: {
            name for table in tables for name, version in table.items() if not re.search("[:/]", str(version))
        }
    }


def _is_installed_for_python(name: str, path: Path, origin: Origin) -> bool:
    found = (one for site in environment_of(origin, path.parent).installed for one in site.glob("*-info"))
    return any(plain_name(one.stem.partition("-")[0]) == plain_name(name) for one in found)


def _is_installed_for_node(name: str, path: Path, origin: Origin) -> bool:
    return bool(installed_at(path, name)) or any(
        name in workspace_sources(folder) for folder in path.parents[:4]
    )


def _python_import(name: str, line: str) -> re.Match[str] | None:
    found = re.match(r"\s*(?:from|import) (\w+)", line)
    return found if found and provides(name, found[1], whole=True) else None


@dataclass(frozen=True)
class _Ecosystem:
    languages: tuple[str, ...]
    locks: tuple[str, ...]
    is_installed: Callable[[str, Path, Origin], bool]
    imported: Callable[
        [str, str], re.Match[str] | None
    ]  # given a package and a line; its group 1 is the name


_PYTHON = _Ecosystem(("python",), ("*.lock", "pylock*.toml"), _is_installed_for_python, _python_import)
_NODE = _Ecosystem(
    ("typescript", "typescriptreact", "javascript"),
    ("package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock*"),
    _is_installed_for_node,
    lambda name, line: re.search(rf"""(?:from|import|require)[ (]*["']({re.escape(name)})["'/]""", line),
)
_GO = _Ecosystem(
    ("go",),
    ("go.sum", "go.work"),
    lambda *_: False,
    lambda name, line: re.search(rf'"({re.escape(name)})["/]', line),
)
_MANIFESTS: Mapping[str, tuple[_Ecosystem, Callable[[Path, str], Groups]]] = {
    r"[^/]*requirements[^/]*\.(?:txt|in)|requirements/[^/]*\.(?:txt|in)": (_PYTHON, _in_requirements),
    r"pyproject\.toml": (_PYTHON, _in_pyproject),
    r"package\.json": (_NODE, _in_package_json),
    r"go\.mod": (
        _GO,
        lambda path, text: {
            _MAIN: {
                name
                for name in re.findall(r"(?m)^(?:require |\t)(\S+) v\d\S*$", text)
                if f"{name} =>" not in text
            }
        },
    ),
}


def _spelling(name: str) -> str:
    return r"(?i)(?<![\w@.-])" + "[-_.]".join(map(re.escape, re.split(r"[-_.]", name))) + r"(?![\w.-])"


def _fault(read: Callable[[Path, str], Groups], path: Path, text: str) -> str:
    """Why no installer takes this manifest; empty if it parses."""
    try:
        read(path, text)
    except (ValueError, RecursionError) as error:
        return first_line(error)
    return ""


def _does_not_parse(file: FileChange, fault: str) -> Finding:
    said = re.search(r"line (\d+)", fault)
    row = min(int(said[1]) if said else len(file.lines), len(file.after.rstrip().split("\n"))) - 1
    return Finding(SYNTAX, f"no installer can read this file: {fault}", row, 0, len(file.lines[row]))


def _unproven(
    file: FileChange,
    change: Change,
    origin: Origin,
    ecosystem: _Ecosystem,
    read: Callable[[Path, str], Groups],
) -> Iterator[str]:
    path = file.place
    before, after = read(path, file.before), read(path, file.after)
    known = {plain_name(name) for names in before.values() for name in names}
    if all(plain_name(name) in known for names in after.values() for name in names):
        return
    folders = (folder for folder in path.parents if folder.is_relative_to(change.root))
    locks = [
        one.read_bytes().decode(errors="replace")
        for folder in folders
        for name in ecosystem.locks
        for one in folder.glob(name)
        if one.is_file()
    ]

    def exists(name: str) -> bool:
        return ecosystem.is_installed(name, path, origin) or any(
            re.search(_spelling(name), lock) for lock in locks
        )

    for group, names in after.items():
        new = {name for name in names if plain_name(name) not in known}
        # Nobody need have installed an extra, or anything for a new project. Its other packages tell.
        others = names - new or new
        if (group == _MAIN and file.old_path) or (any if others == new else all)(map(exists, others)):
            # A package that was declared elsewhere has only moved.
            moved = [other.before for other in change.files if _manifest(other)]
            yield from sorted(
                name
                for name in new
                if not exists(name) and not any(re.search(_spelling(name), text) for text in moved)
            )


def _manifest(file: FileChange) -> tuple[_Ecosystem, Callable[[Path, str], Groups]] | None:
    return next(
        (row for name, row in _MANIFESTS.items() if re.search(f"/(?:{name})$", file.place.as_posix())), None
    )


def new_dependencies(
    change: Change, origin_of: Callable[[Path], Origin | None]
) -> Iterator[tuple[Path, Finding]]:
    """Where each is declared, and wherever the change imports it; or where a manifest no longer parses."""
    for file in change.files:
        if not (file.path and (manifest := _manifest(file)) and (origin := origin_of(file.path))):
            continue
        if _fault(manifest[1], file.place, file.before):  # Then nothing tells what is new.
            continue
        if fault := _fault(manifest[1], file.place, file.after):
            yield file.place, _does_not_parse(file, fault)
            continue
        for name in _unproven(file, change, origin, *manifest):
            message = (
                f"the new dependency '{name}' is neither installed nor locked: make sure that it is real"
            )
            for other in change.files:
                for row in (
                    sorted(other.added)
                    if other is file or other.language.name in manifest[0].languages
                    else ()
                ):
                    line = other.lines[row]
                    if (
                        found := re.search(_spelling(name), line)
                        if other is file
                        else manifest[0].imported(name, line)
                    ):
                        yield (
                            other.place,
                            Finding(NEW_DEPENDENCY, message, row, *found.span(found.lastindex or 0)),
                        )
