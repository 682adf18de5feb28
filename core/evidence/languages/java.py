"""Java, with the JDK's compiler. A build tool would run the project's code, so none is asked."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from xml.etree import ElementTree

from caveat.core.evidence.check_context import CheckContext, RawDiagnostics, Skipped
from caveat.core.evidence.project import Project, nearest, text_at
from caveat.core.evidence.providers.base import Diagnostic, Launch
from caveat.core.evidence.providers.javac import PROGRAM
from caveat.core.files.folders import repository_of
from caveat.core.records import (
    BAD_ARGUMENTS,
    DUPLICATE,
    IMPORTS,
    NAME_KINDS,
    NAMES,
    TYPE_ERROR,
    UNDEFINED_NAME,
    UNKNOWN_ATTRIBUTE,
    UNKNOWN_MODULE,
    Finding,
)
from caveat.core.requests import Origin

BUILD_FILES = ("pom.xml", "build.gradle", "build.gradle.kts", "build.xml", "BUILD", "BUILD.bazel")
_PACKAGE = re.compile(r"^\s*package\s+([\w.]+)\s*;", re.MULTILINE)
_IMPORT = re.compile(r"\s*import\s+(?:static\s+)?([\w.*]+)")
_RELEASE = re.compile(
    r"(?:<(?:maven\.compiler\.)?(?:release|source)>|<java\.version>|JavaLanguageVersion\.of\(|VERSION_|jvmToolchain\("
    r"|(?:sourceCompatibility|options\.release) *= *[\"']?)(\d\d)\b"
)
_LOMBOK = Skipped(NAMES, "the project uses Lombok, which adds members while it compiles")
_NO_LIBRARIES = Skipped(IMPORTS, "some of its libraries were not found: put their jars on CLASSPATH")


def _source_root(path: Path) -> Path:
    """By its package's name; for a file that is not saved yet, by a neighbour's."""
    for file in chain([path], islice(path.parent.glob("*.java"), 3)):
        if found := _PACKAGE.search(text_at(file)):
            parts = tuple(found[1].split("."))
            return path.parents[len(parts)] if path.parent.parts[-len(parts) :] == parts else path.parent
    return path.parent


@lru_cache(maxsize=16)
def _source_roots(root: Path) -> list[Path]:
    """Those of every module, tests and examples too. One file of each folder tells."""
    files = {
        path.parent: path for path in Project(root, (".java",)).paths(".java") if path.stem != "module-info"
    }
    return sorted(set(map(_source_root, files.values())))


def _dependencies(pom: Path) -> list[list[str]]:
    """The group, name and version of each. A file that does not parse has none, and their absence is told."""
    try:
        project = ElementTree.fromstring(text_at(pom))
    except ElementTree.ParseError:
        return []
    values = {
        f"${{{one.tag.rpartition('}')[2]}}}": one.text or "" for one in project.iterfind("{*}properties/*")
    }
    found = (
        [one.findtext(f"{{*}}{part}", "").strip() for part in ("groupId", "artifactId", "version")]
        for one in project.iterfind(".//{*}dependency")
    )
    found = ([values.get(part, part) for part in parts] for parts in found)
    return [parts for parts in found if all(re.fullmatch(r"\w[\w.-]*", part) for part in parts)]


def _release(path: Path) -> int:
    """The version of Java that the build files around a file ask for; 0 if none says."""
    texts = (text_at(folder / name) for folder in path.parents for name in BUILD_FILES[:3])
    return max((int(version) for text in texts for version in _RELEASE.findall(text)), default=0)


def configure(launch: Launch, path: Path, origin: Origin) -> Launch:
    own = _source_root(path)
    root = repository_of(path) or nearest(path, BUILD_FILES) or own
    sources = dict.fromkeys([*_source_roots(root), own])
    declared = _dependencies((nearest(path, ["pom.xml"]) or root) / "pom.xml")
    jars = [
        Path.home().joinpath(".m2", "repository", *group.split("."), name, version, f"{name}-{version}.jar")
        for group, name, version in declared
    ]
    jars = [*filter(Path.is_file, jars), *sorted(root.glob("lib*/*.jar"))]
    given = filter(None, launch.environment.get("CLASSPATH", "").split(os.pathsep))
    paths = (os.pathsep.join(map(str, entries)) or "." for entries in (sources, [*given, *jars]))
    # Its own class path is the empty working folder: the project's jars are only read.
    java = (*launch.command, "-cp", ".", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Xss8m")
    return replace(launch, command=(*java, str(PROGRAM), *paths, str(_release(path))), root=root)


def _finding(case: CheckContext, diagnostic: Diagnostic) -> Finding:
    if diagnostic.code == "doesnt.exist":  # javac takes an unknown name before two dots for a package.
        row, start = diagnostic.start
        name = re.findall(r"^[\w$]*", case.lines[row][start:])[0]
        return Finding(UNDEFINED_NAME, f"'{name}' is not defined", row, start, start + len(name))
    row, start, name = case.last_word(diagnostic)
    if not case.lines[row][:start].rstrip().endswith((".", "::")):
        return case.finding(UNDEFINED_NAME, diagnostic, f"'{name}' is not defined")
    owner = re.search(
        r"location: (?:variable \S+ of type|\w+) (?:[a-z]\w*\.)*([\w.\[\]]+)", diagnostic.message
    )
    return case.finding(
        UNKNOWN_ATTRIBUTE, diagnostic, f"{owner[1] if owner else 'it'} has no member '{name}'"
    )


def _is_generated(case: CheckContext, name: str) -> bool:
    """Other files use the class too, and none declares or imports it."""
    declaration = re.compile(rf"\b(?:class|interface|enum|record)\s+{re.escape(name)}\b|import .*\.{name};")
    texts = [text for path, text in case.texts_with(name) if path != case.source.path]
    return name[:1].isupper() and bool(texts) and not any(map(declaration.search, texts))


def judge(case: CheckContext, suspects: RawDiagnostics) -> Iterator[Finding | Skipped]:
    lines = (
        case.lines[error.start[0]] for error in case.diagnostics if error.code.startswith(("doesnt", "cant"))
    )
    missing = [found[1] for found in map(_IMPORT.match, lines) if found]
    has_build = nearest(case.source.path, BUILD_FILES) is not None
    if any(error.code == "incomplete" and error.start[0] in case.rows for error in case.diagnostics):
        yield _NO_LIBRARIES
    if any(error.code == "old" and error.start[0] in case.rows for error in case.diagnostics):
        yield Skipped(
            NAMES, f"the project is for Java {_release(case.source.path)}, and the JDK on PATH is older"
        )
    has_lombok = bool(suspects) and any(case.texts_with("import lombok."))
    for kind, diagnostic in suspects:
        is_removed = case.was_removed(diagnostic)
        if imported := _IMPORT.match(case.lines[diagnostic.start[0]]):
            name = imported[1]
            if (
                is_removed
                or name.startswith("java.")
                or not (has_build or case.is_used_elsewhere(name.rstrip(".*")))
            ):
                yield case.finding(UNKNOWN_MODULE, diagnostic, f"there is no class or package named '{name}'")
            else:
                yield _NO_LIBRARIES
        elif has_lombok and not case.was_accepted(diagnostic):
            yield _LOMBOK
        elif kind == BAD_ARGUMENTS and not re.search("mismatch|incompatible", diagnostic.message):
            name = case.last_word(diagnostic)[2] or "the constructor"
            yield case.finding(kind, diagnostic, f"{name} does not take this number of arguments")
        elif kind == BAD_ARGUMENTS or kind not in NAME_KINDS:  # A missing library leads to many of these.
            is_certain = not missing or case.was_accepted(diagnostic) or kind == DUPLICATE
            yield case.complaint(
                TYPE_ERROR if kind == BAD_ARGUMENTS else kind, diagnostic, certain=is_certain
            )
        else:
            finding = _finding(case, diagnostic)
            name = case.lines[finding.row][finding.start : finding.end]
            outside = any(imported.endswith((f".{name}", "*")) for imported in missing)
            qualified = diagnostic.code == "doesnt.exist" and name.islower() and has_build
            if (
                finding.kind == UNDEFINED_NAME
                and not is_removed
                and (outside or qualified or _is_generated(case, name))
            ):
                yield _NO_LIBRARIES
            elif name not in finding.names:  # Else only the arguments' types are at fault.
                yield finding


def imports(case: CheckContext, name: str) -> Iterator[str]:
    """As the project's other files import it."""
    statement = re.compile(rf"^import (?:static )?[\w.]+\.{re.escape(name)};$", re.MULTILINE)
    heads = [row for row, line in enumerate(case.lines) if line.startswith(("package ", "import "))]
    row = heads[-1] + 1 if heads else 0
    for line in dict.fromkeys(line for _, text in case.texts_with(name) for line in statement.findall(text)):
        yield "\n".join([*case.lines[:row], line, *case.lines[row:]])
