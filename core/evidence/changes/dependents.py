"""Find the files that a change can reach through imports. Modules are known by their last names alone.

That finds some files too many, which costs only time.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from caveat.core.evidence.changes.change import FileChange
from caveat.core.evidence.languages.typescript.packages import object_in
from caveat.core.evidence.project import nearest, text_at

_PYTHON_IMPORT = re.compile(r"\b(?:from +([\w.]+) +)?import +(\([^)]*\)|(?:.*\\\n)*.*)")
_SPECIFIER = re.compile(r"""(?:from|import|require|path=)\s*\(?\s*["']([^"'\n]+)["']""")
_INDEX = "index"


def _python_imports(path: Path, text: str) -> Iterator[str]:
    for source, names in _PYTHON_IMPORT.findall(text):
        yield from re.findall(r"\w+", f"{source} {names}")
        if source and not source.strip("."):
            yield from (folder.name for folder in path.parents[: len(source)])


def _stem(name: str) -> str:
    return name.partition("?")[0].rstrip("/").rpartition("/")[2].lstrip("#~$").partition(".")[0]


def _typescript_imports(path: Path, text: str) -> Iterator[str]:
    for specifier in _SPECIFIER.findall(text):
        is_a_folder = not specifier.strip("./")
        yield (path.parent / specifier).resolve().name if is_a_folder else _stem(specifier)


def _typescript_names(path: Path) -> Iterator[str]:
    """A file that a package or an alias leads to goes by their names too."""
    yield (stem := _stem(path.name))
    yield from [path.parent.name] if stem in (_INDEX, "package") else ()
    if (folder := nearest(path, ["package.json"])) and len(path.relative_to(folder).parts) <= 2:
        yield from [_stem(str(object_in(text_at(folder / "package.json")).get("name")))] * (
            stem in (_INDEX, "main", "package")
        )
    for line in text_at((nearest(path, ["tsconfig.json"]) or path.parent) / "tsconfig.json").split("\n"):
        if f"/{stem}" in line and stem != _INDEX:
            yield from map(_stem, re.findall(r'"([^"]+)" *: *\[', line))


def _is_seen_everywhere(file: FileChange) -> bool:
    """The options of TypeScript, and its global declarations."""
    if re.fullmatch(r"[jt]sconfig.*\.json", file.place.name):
        return True
    texts = [
        text for text in (file.before, file.after) if text.strip() and file.place.suffix in (".ts", ".mts")
    ]
    return any(
        re.search(r"(?m)^declare (?:global|module)\b", text)
        or not re.search(r"(?m)^(?:import|export)\b", text)
        for text in texts
    )


@dataclass(frozen=True)
class Modules:
    """How the files of one checker refer to each other."""

    names: Callable[[Path], Iterable[str]]
    imports: Callable[[Path, str], Iterable[str]]
    other_suffixes: tuple[str, ...] = ()  # of files that are no code, but can break it
    is_seen_everywhere: Callable[[FileChange], bool] = lambda file: False


# By checker. One that is not here sees only the files that a change touches.
MODULES = {
    "pyrefly": Modules(
        lambda path: [path.parent.name if path.stem == "__init__" else path.stem], _python_imports
    ),
    "tsc": Modules(_typescript_names, _typescript_imports, (".json",), _is_seen_everywhere),
    "gopls": Modules(
        # The package at a module's root is imported by the module's name, which may end in a version.
        lambda path: [
            path.parent.name,
            *re.findall(r"(?m)^module .*?([^/\s]+)$", text_at(path.with_name("go.mod"))),
        ],
        lambda path, text: [
            path.parent.name,
            *re.findall(r'(?m)^(?:import|\t)[ \w.]*"(?:.*/)?([^"/]+)"', text),
        ],
    ),
    "javac": Modules(lambda path: [path.stem], lambda path, text: re.findall(r"\b[A-Z]\w*", text)),
}


def dependents(modules: Modules, changed: Sequence[FileChange], texts: Mapping[Path, str]) -> list[Path]:
    """Those of the texts that are changed, or import a changed file, however indirectly."""
    if any(map(modules.is_seen_everywhere, changed)):
        return list(texts)
    importers = defaultdict(list)
    for path, text in texts.items():
        for name in set(modules.imports(path, text)):
            importers[name].append(path)
    waiting = [path for file in changed for path in (file.path, file.old_path) if path]
    reached = set(waiting)
    for path in waiting:
        new = {other for name in modules.names(path) for other in importers.pop(name, ())} - reached
        reached |= new
        waiting += new
    return [path for path in texts if path in reached]
