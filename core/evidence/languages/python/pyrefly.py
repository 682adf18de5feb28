"""Start pyrefly with a configuration of Caveat's, since a project's own can name programs for it to run."""

import json
import shutil
import sysconfig
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from caveat.core.evidence.languages.python.environment import environment_of, top_package
from caveat.core.evidence.providers.base import Launch, Source
from caveat.core.evidence.providers.lsp import LanguageServer
from caveat.core.requests import Origin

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


class Pyrefly(LanguageServer):
    pulls = True

    def __init__(self, launch: Launch) -> None:
        folder = tempfile.TemporaryDirectory(prefix="caveat-", ignore_cleanup_errors=True)
        path, values = Path(folder.name, "pyrefly.toml"), _CONFIGURATION | launch.options["configuration"]
        lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in values.items())
        path.write_text("".join(lines), encoding="utf-8", errors="replace")
        # The configuration holds for the workspace, so that is the whole disk. None of it is indexed.
        everywhere = replace(
            launch, root=Path(launch.root.anchor), options={"pyrefly": {"configPath": str(path)}}
        )
        super().__init__(everywhere, folder)

    def show(self, source: Source, others: Sequence[Source]) -> None:
        """It imports from the saved files whatever is open, so findings.py makes up for the others."""
        super().show(source, ())
