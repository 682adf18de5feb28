"""Start pyrefly with a configuration of Caveat's, since a project's own can name programs for it to run."""

import glob
import json
import os
import shutil
import sys
import sysconfig
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from caveat.core.evidence.languages.python.environment import environment_of, modules_in, top_package
from caveat.core.evidence.providers.base import CheckerFailed, Diagnostic, Launch, Process, Source
from caveat.core.evidence.providers.lsp import LanguageServer
from caveat.core.records import LATE
from caveat.core.requests import Origin

_NEVER_IMPORTED = {"__main__", "conftest", "setup"}
_CONFIGURATION = {
    "skip-interpreter-query": True,
    "python-platform": "all",
    "check-unannotated-defs": True,
    "infer-return-types": "checked",
    "disable-project-excludes-heuristics": True,
    "use-ignore-files": False,
    "disable-search-path-heuristics": True,
    "enabled-ignores": [],  # guards.py reads such comments, with their codes.
}


def program() -> str:
    """The one that was installed with Caveat, whose codes are the tested ones."""
    schemes = sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user")
    found = (shutil.which("pyrefly", path=sysconfig.get_path("scripts", scheme)) for scheme in schemes)
    return next(filter(None, found), "pyrefly")


def configure(launch: Launch, path: Path, origin: Origin) -> Launch:
    environment = environment_of(origin, launch.root)
    options = {
        "project-includes": [f"{Path(path.anchor).as_posix()}**/*"],
        "search-path": list(map(str, environment.own)),
        "site-package-path": list(map(str, environment.installed)),
        "python-version": environment.version,
    }
    # Where nothing marks a project, the package is one. Installing another gives a new launch and process.
    package = top_package(path)
    alone = "site-packages" in path.parts or (package and launch.root.is_relative_to(package))
    root = (package or path.parent) if alone else launch.root
    stamps = [
        folder.stat().st_mtime_ns for folder in environment.installed if folder.name.endswith("-packages")
    ]
    return replace(launch, root=root, options={"configuration": options, "installed": stamps})


def configured(options: Mapping[str, Any]) -> tuple[tempfile.TemporaryDirectory[str], Path]:
    folder = tempfile.TemporaryDirectory(prefix="caveat-", ignore_cleanup_errors=True)
    path, values = Path(folder.name, "pyrefly.toml"), {**_CONFIGURATION, **options}
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in values.items())
    path.write_text("".join(lines), encoding="utf-8", errors="replace")
    return folder, path


def _can_join(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    """Whether one run can have the search paths of both, with no module in the way of another."""
    if any(one[key] != other[key] for key in ("site-package-path", "python-version")):
        return False
    folders = {*one["search-path"], *other["search-path"]}
    extra = folders - {*one["search-path"]}.intersection(other["search-path"])
    names = Counter(name for folder in folders for name in modules_in(Path(folder)))
    return not any(
        names[name] > 1
        or name in sys.stdlib_module_names
        or any(Path(site, name).is_dir() for site in one["site-package-path"])
        for folder in extra
        for name in modules_in(Path(folder)) - _NEVER_IMPORTED
    )


def _runs(paths: Sequence[Path], launch_of: Callable[[Path], Launch]) -> list[tuple[Launch, dict[str, Any]]]:
    """Each folder of scripts has a search path of its own, but every run reads the libraries again."""
    tops, groups = cache(lambda folder: top_package(folder / "_") or folder), defaultdict(list)
    for path in paths:
        groups[tops(path.parent)].append(path)
    runs: list[tuple[Launch, dict[str, Any]]] = []
    for group in groups.values():
        launch = launch_of(group[0])
        own = launch.options["configuration"] | {
            "project-includes": [glob.escape(one.as_posix()) for one in group]
        }
        if joined := next((options for _, options in runs if _can_join(options, own)), None):
            # A file is named from the first folder that holds it, so `src` must come before the root.
            joined["search-path"] = sorted({*joined["search-path"], *own["search-path"]}, reverse=True)
            joined["project-includes"] += own["project-includes"]
        else:
            runs.append((launch, own))
    return runs


def batch(
    paths: Sequence[Path], launch_of: Callable[[Path], Launch], should_stop: Callable[[], bool]
) -> Iterator[tuple[Path, Diagnostic]]:
    for launch, options in _runs(paths, launch_of):
        folder, path = configured(options)
        report = path.with_name("report.json")
        flags = "--config", str(path), "--output", str(report), "--output-format=json", "--min-severity=warn"
        with closing(
            Process(replace(launch, command=(launch.command[0], "check", *flags)), folder)
        ) as process:
            if not process.finish(should_stop):
                raise CheckerFailed("the checker did not answer in time", LATE)
            if not report.exists():
                raise process.failure()
            for one in json.loads(report.read_bytes())["errors"]:
                start, end = ((one[f"{side}line"] - 1, one[f"{side}column"] - 1) for side in ("", "stop_"))
                place = Path(os.path.normpath(path.parent.resolve() / one["path"]))
                yield place, Diagnostic(one["name"], one["description"], start, end)


class Pyrefly(LanguageServer):
    pulls = True

    def __init__(self, launch: Launch) -> None:
        folder, path = configured(launch.options["configuration"])
        # The configuration holds for the workspace, so that is the whole disk. None of it is indexed.
        everywhere = replace(
            launch, root=Path(launch.root.anchor), options={"pyrefly": {"configPath": str(path)}}
        )
        super().__init__(everywhere, folder)

    def show(self, source: Source, others: Sequence[Source]) -> None:
        """It imports from the saved files whatever is open, so findings.py makes up for the others."""
        super().show(source, ())
