"""What package.json files say: the dependencies, and the packages of a workspace with their sources."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyjson5

from caveat.core.evidence.project import text_at

_BUILT = re.compile(r"^(?:dist|lib|build|out)(?:/(?:esm|cjs|es|types|src))*(?=/)")
_ENDING = re.compile(r"(?:\.d)?\.[cm]?[jt]sx?$")
_SOURCE_ENDINGS = (".ts", ".tsx", ".mts", "/index.ts", "/index.tsx")


def object_in(text: str) -> dict[str, Any]:
    """Empty where the text is no JSON object, as in the middle of an edit. It may have comments."""
    with suppress(pyjson5.Json5Exception, ValueError, TypeError):
        return {**pyjson5.decode(text)}
    return {}


def table_in(holder: dict[str, Any], key: str) -> dict[str, Any]:
    return holder[key] if isinstance(holder.get(key), dict) else {}


def manifests_around(path: Path) -> list[dict[str, Any]]:
    return list(filter(None, (object_in(text_at(folder / "package.json")) for folder in path.parents)))


def dependencies_of(manifest: dict[str, Any]) -> dict[str, Any]:
    keys = (key for key in manifest if key.lower().endswith("dependencies"))
    return {name: version for key in keys for name, version in table_in(manifest, key).items()}


def installed_at(path: Path, package: str) -> Path | None:
    """As a file at that path would find it."""
    return next(filter(Path.exists, (folder / "node_modules" / package for folder in path.parents)), None)


def not_installed(path: Path) -> set[str]:
    declared = {name for manifest in manifests_around(path) for name in dependencies_of(manifest)}
    return {name for name in declared if not installed_at(path, name)}


def missing_peers(package: Path) -> list[str]:
    """The packages that an installed one needs beside it, and that are not there."""
    manifest = object_in(text_at(own := package.resolve() / "package.json"))
    about = table_in(manifest, "peerDependenciesMeta")
    needed = (
        name for name in table_in(manifest, "peerDependencies") if not table_in(about, name).get("optional")
    )
    return [name for name in needed if not installed_at(own, name)]


def compiler_version(path: Path) -> tuple[int, ...]:
    """Of the TypeScript that the file's project has installed, or else declares. Empty if it has none."""
    own = installed_at(path, "typescript")
    said = [object_in(text_at(own / "package.json")).get("version")] if own else []
    said += (dependencies_of(manifest).get("typescript") for manifest in manifests_around(path))
    return tuple(map(int, re.findall(r"\d+", str(next(filter(None, said), "")))[:2]))


def _workspace_folders(root: Path) -> Iterator[Path]:
    manifest = object_in(text_at(root / "package.json"))
    globs = table_in(manifest, "workspaces").get("packages") or manifest.get("workspaces")
    if listed := text_at(root / "pnpm-workspace.yaml"):
        from ruamel.yaml import YAML, YAMLError  # Its import would slow down every hook.

        with suppress(YAMLError, AttributeError):  # Then pnpm finds no workspace either.
            globs = YAML(typ="safe").load(listed).get("packages")
    for pattern in globs if isinstance(globs, list) else ():
        if isinstance(pattern, str) and re.match(r"(?:\./)?[\w@*]", pattern):
            # A search at any depth would go through node_modules.
            shallow = dict.fromkeys(pattern.replace("**", stars) for stars in ("*", "*/*"))
            found = (path for one in shallow for path in root.glob(f"{one}/package.json"))
            yield from (path.parent for path in found if "node_modules" not in path.relative_to(root).parts)


def _targets(entry: Any) -> Iterator[str]:
    """The files of one of a package's exports, under any condition."""
    if isinstance(entry, str):
        yield entry.removeprefix("./")
    for inner in entry.values() if isinstance(entry, dict) else entry if isinstance(entry, list) else ():
        yield from _targets(inner)


def _sources(folder: Path, target: str) -> Iterator[Path]:
    """Where the source of a file that the package exports may lie."""
    options = table_in(object_in(text_at(folder / "tsconfig.json")), "compilerOptions")
    built, sources = (
        Path(str(options.get(key, default))) for key, default in (("outDir", "dist"), ("rootDir", "src"))
    )
    stem = Path(_ENDING.sub("", target))
    stems = [sources / stem.relative_to(built)] if stem.is_relative_to(built) else []
    stems += [Path(_BUILT.sub(sources.as_posix(), stem.as_posix())), stem]
    return (folder / f"{one}{ending}" for one in stems for ending in _SOURCE_ENDINGS)


def workspace_sources(root: Path) -> dict[str, list[str]]:
    """As `paths` in a tsconfig.json. A package's build may be older than the change, or missing."""
    found = {}
    for folder in _workspace_folders(root):
        manifest = object_in(text_at(folder / "package.json"))
        exports = {key: entry for key, entry in table_in(manifest, "exports").items() if key.startswith(".")}
        main = [manifest.get(key) for key in ("exports", "types", "typings", "module", "main")]
        for subpath, entry in (
            (exports or {".": [*main, "src/index"]}).items() if manifest.get("name") else ()
        ):
            places = (place for target in _targets(entry) for place in _sources(folder, target))
            if "*" in subpath:
                found[f"{manifest['name']}{subpath[1:]}"] = [place.as_posix() for place in places]
            elif source := next(filter(Path.is_file, places), None):
                found[f"{manifest['name']}{subpath[1:]}"] = [source.as_posix()]
    return found
