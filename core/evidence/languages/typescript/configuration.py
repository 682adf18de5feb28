"""Restate a project's tsconfig.json for the checker. The file itself is never written.

TypeScript 7 has dropped `baseUrl` and the old way to resolve modules, and 6 changed several defaults. Most
projects are older, and are to be read as their own compiler reads them.
"""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from caveat.core.evidence.languages.typescript.packages import (
    compiler_version,
    installed_at,
    object_in,
    table_in,
)
from caveat.core.evidence.project import text_at

NAMES = ("tsconfig.json", "jsconfig.json")
_DEEPEST = 10  # of files that extend others
_DEFAULTS_OF_5 = {"strict": False, "types": ["*"], "noUncheckedSideEffectImports": False}


def _absolute(folder: Path, name: object) -> Path:
    return Path(os.path.normpath(folder / str(name)))


def _bases(path: Path, given: Any) -> Iterator[Path]:
    for name in map(str, given if isinstance(given, list) else [given] if given else []):
        names = (name, f"{name}.json", f"{name}/tsconfig.json")
        is_local = name.startswith((".", "/"))
        places = (_absolute(path.parent, one) if is_local else installed_at(path, one) for one in names)
        yield from [place for place in places if place and place.is_file()][:1]


def _options(path: Path, depth: int = 0) -> dict[str, tuple[Any, Path]]:
    """With those that it inherits, each beside the folder of the file that sets it."""
    config, options = object_in(text_at(path)), dict[str, tuple[Any, Path]]()
    for base in _bases(path, config.get("extends")) if depth < _DEEPEST else ():
        options |= _options(base, depth + 1)
    return options | {key: (value, path.parent) for key, value in table_in(config, "compilerOptions").items()}


def referenced(path: Path) -> list[Path]:
    given = object_in(text_at(path)).get("references")
    places = (
        _absolute(path.parent, one.get("path"))
        for one in (given if isinstance(given, list) else ())
        if isinstance(one, dict)
    )
    return [place / NAMES[0] if place.is_dir() else place for place in places]


def _paths(path: Path, options: dict[str, tuple[Any, Path]]) -> dict[str, list[str]]:
    given, folder = options.get("paths", (None, path.parent))
    paths = (
        {key: one for key, one in given.items() if isinstance(one, list)} if isinstance(given, dict) else {}
    )
    if (base := options.get("baseUrl")) and base[0] is not None:
        folder = _absolute(base[1], str(base[0]).replace("${configDir}", str(path.parent)))
        paths["*"] = [*paths.get("*", ()), "*"]
    return {
        key: [
            _absolute(folder, str(one).replace("${configDir}", str(path.parent))).as_posix()
            for one in targets
        ]
        for key, targets in paths.items()
    }


def restated(path: Path, workspace: dict[str, list[str]], for_version_7: bool) -> str | None:
    """None where it does not parse. `workspace` leads to the sources of the packages beside this one."""
    if not (config := object_in(text_at(path))):
        return None
    options = _options(path)
    more: dict[str, Any] = {"paths": workspace | _paths(path, options), "baseUrl": None}
    if for_version_7 and compiler_version(path) < (6,):
        more |= {key: value for key, value in _DEFAULTS_OF_5.items() if key not in options}
    if for_version_7 and str(options.get("moduleResolution", [""])[0]).lower() in ("node", "node10"):
        more |= {"moduleResolution": "bundler", "resolvePackageJsonExports": False}
    return json.dumps(config | {"compilerOptions": table_in(config, "compilerOptions") | more})
