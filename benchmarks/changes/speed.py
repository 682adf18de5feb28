"""Time the hook after an edit, and the findings for a whole change, each from a cold process.

    python -m benchmarks.changes.speed WORK NAME... [--copies N]

The changes are the project's latest commits, made again in its clone. With `--copies`, a Python project holds
its largest package so many times over. Their modules have the same names, so a change reaches every copy.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from itertools import islice

from benchmarks.changes.commits import commits_of
from benchmarks.changes.projects import Project, add_arguments, projects_in
from benchmarks.tables import table
from caveat.core.files.git import run_git

CHANGES = 5
_IDENTITY = "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.org"
_FINDINGS = """
from caveat.core.checking import changes, run
run.run_checkers(changes.in_git([], ()), run.CheckOptions(run.ModelOptions()))
"""


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def multiply(project: Project, copies: int) -> None:
    files = [path.relative_to(project.root) for path in project.files()]
    package = Counter(path.parts[0] for path in files).most_common(1)[0][0]
    for path, name in (
        (path, f"{package}_{n}") for path in files if path.parts[0] == package for n in range(1, copies)
    ):
        (copy := project.root.joinpath(name, *path.parts[1:])).parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(re.sub(rf"\b{package}(?=\.| import)", name, (project.root / path).read_text()))
    run_git(project.root, "add", "--all")
    run_git(project.root, *_IDENTITY, "commit", "--quiet", "--allow-empty", "--message", "Copies")


def timed(project: Project, commit: str, copies: int) -> list[float]:
    """The files; and the seconds of the bare checker, the hook, and the findings, cold and cached."""

    def python(*arguments: str, **payload: object) -> None:
        given = json.dumps({"session_id": commit} | payload).encode()
        done = subprocess.run(
            [sys.executable, "-P", *arguments], cwd=project.root, input=given, capture_output=True, check=True
        )
        assert b"was not checked" not in done.stdout, done.stdout

    hook = "-m", "caveat.cli", "hook", "claude"
    project.check_out(f"{commit}~")
    multiply(project, copies)
    python(*hook, hook_event_name="UserPromptSubmit")
    run_git(project.root, "cherry-pick", "--no-commit", commit)
    edited = (
        run_git(project.root, "diff", "--name-only", "--diff-filter=d", "HEAD", "--", *project.patterns)
        .decode()
        .split("\n")[0]
    )
    return [
        len(project.files()),
        seconds(project.bare),
        seconds(lambda: python(*hook, hook_event_name="PostToolUse", tool_input={"file_path": edited})),
        *(seconds(lambda: python("-c", _FINDINGS)) for _ in range(2)),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser)
    parser.add_argument("--copies", type=int, default=1)
    parser.add_argument("--changes", type=int, default=CHANGES)
    arguments, rows = parser.parse_args(), []
    for project in projects_in(arguments):
        runs = [
            timed(project, commit, arguments.copies)
            for commit in islice(commits_of(project), arguments.changes)
        ]
        project.check_out(project.commit)
        cells = (
            f"{statistics.median(column):.2f} ({max(column):.2f})"
            for column in list(zip(*runs, strict=True))[1:]
        )
        rows.append(
            [project.name, runs[0][0], *cells, sum(cached <= 1.5 * bare + 1 for _, bare, *_, cached in runs)]
        )
    table(
        [
            "Seconds: median (most)",
            "Files",
            "Bare",
            "Hook",
            "Findings",
            "With the cache",
            "Within 1.5 times, plus 1 s",
        ],
        rows,
    )


if __name__ == "__main__":
    main()
