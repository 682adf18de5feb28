"""The projects, and what their checker says by itself. The rules were made on the development split alone."""

import argparse
import csv
import json
import re
import subprocess
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from caveat.core.evidence.languages.python import pyrefly
from caveat.core.evidence.languages.typescript.configuration import restated
from caveat.core.evidence.launches import launch_for
from caveat.core.evidence.table import CHECKERS
from caveat.core.files.git import names_from, run_git
from caveat.core.requests import Origin

_TABLE = Path(__file__).with_name("projects.tsv")
SUFFIXES = {"python": (".py",), "typescript": (".ts", ".tsx")}
Complaint = tuple[str, str, str]  # a file, a code and a message


@dataclass(frozen=True)
class Project:
    root: Path
    commit: str
    language: str
    folder: Path
    commits: int  # to replay

    @property
    def name(self) -> str:
        return f"{self.root.name}-{self.language}"

    @property
    def patterns(self) -> list[str]:
        return [f"{self.folder}/*{suffix}" for suffix in SUFFIXES[self.language]]

    def files(self) -> list[Path]:
        paths = (
            self.root / name
            for name in names_from(run_git(self.root, "ls-files", "-z", "--", *self.patterns))
        )
        return [
            path
            for path in paths
            if path.is_file() and not any(part[0] == "." for part in path.relative_to(self.root).parts)
        ]

    def check_out(self, commit: str) -> None:
        run_git(self.root, "checkout", "--quiet", "--force", commit)
        run_git(self.root, "clean", "--quiet", "--force", "-d")

    def _pyrefly(self) -> Iterator[tuple[int, Complaint]]:
        launch = launch_for(CHECKERS[0], "python", Origin(str(self.folder / "any.py")))
        options = launch.options["configuration"] | {"project-includes": list(map(str, self.files()))}
        options["search-path"] = sorted(options["search-path"], reverse=True)
        folder, path = pyrefly.configured(options | {"enabled-ignores": ["type", "pyrefly"]})
        with folder:
            command = [
                launch.command[0],
                "check",
                "--config",
                str(path),
                "--output-format=json",
                "--min-severity=error",
            ]
            for one in json.loads(
                subprocess.run(command, cwd=self.root, capture_output=True, check=False).stdout
            )["errors"]:
                yield one["line"], (one["path"], one["name"], one["concise_description"])

    def _tsc(self) -> Iterator[tuple[int, Complaint]]:
        """TypeScript 7 refuses the options of most projects, so it gets them as Caveat restates them."""
        config = json.loads(restated(self.folder / "tsconfig.json", {}, for_version_7=True) or "{}")
        config["compilerOptions"] |= {"target": "esnext", "downlevelIteration": None, "incremental": False}
        (path := self.folder / "tsconfig.bare.json").write_text(json.dumps(config))
        command = ["tsc", "--project", str(path), "--noEmit", "--pretty", "false"]
        said = subprocess.run(command, cwd=self.root, capture_output=True, text=True, check=False).stdout
        path.unlink()
        if "tsconfig.bare.json" in said:
            raise RuntimeError(f"tsc refuses the options of {self.name}: {said}")
        for name, line, code, message in re.findall(r"(?m)^(\S.*)\((\d+),\d+\): error TS(\d+): (.*)", said):
            yield int(line), (name, code, message)

    def bare_with_lines(self) -> list[tuple[int, Complaint]]:
        """The errors of one run of the checker's own command on the whole project."""
        return list(self._pyrefly() if self.language == "python" else self._tsc())

    def bare(self) -> Counter[Complaint]:
        return Counter(complaint for _, complaint in self.bare_with_lines())


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("work", type=Path, help="has a clone of each project, with its .venv or node_modules")
    parser.add_argument("names", nargs="*", help="of some projects; by default all of the split")
    parser.add_argument("--split", choices=("development", "test"), default="test")


def listed_in(table: Path, split: str, work: Path, names: Collection[str] = ()) -> Iterator[Project]:
    with table.open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            root = work.resolve() / row["repository"].partition("/")[2]
            if row["split"] == split and root.name in (names or [root.name]):
                yield Project(root, row["commit"], row["language"], root / row["folder"], int(row["commits"]))


def projects_in(arguments: argparse.Namespace, table: Path = _TABLE) -> Iterator[Project]:
    return listed_in(table, arguments.split, arguments.work, arguments.names)
