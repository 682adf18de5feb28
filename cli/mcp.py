"""Offer the check to an agent as a tool, by the Model Context Protocol on standard input and output."""

import argparse
import os
import threading
from importlib.metadata import version
from pathlib import Path

from caveat.cli import options
from caveat.cli.agents.feedback import advice_in, findings_in
from caveat.cli.terminal import warn
from caveat.core.checking import changes, targets
from caveat.core.checking.run import run_check
from caveat.core.checking.targets import Selection, policy_with
from caveat.core.errors import CaveatError
from caveat.core.files.copies import forget_excluded
from caveat.core.files.folders import repository_of
from caveat.core.files.repository import INDEX, WORKING_TREE
from caveat.core.text import printable
from caveat.core.wording import percentage

_DESCRIPTION = """Check code for invented names, wrong arguments and likely bugs. It runs none of the code.

With no arguments, it checks the lines that are not committed. `paths` are files or folders of the project to
check whole, which is slow for long ones; with `changes_only`, `staged` or `base` they narrow the change.
`base` is a git revision to compare with. `top` is how many unflagged lines to list as worth reading."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "root",
        metavar="FOLDER",
        type=Path,
        nargs="?",
        help="the project (default: the repository around here)",
    )
    options.add_review(parser)


def _inside(root: Path, name: str, exclude: list[str]) -> Path:
    if "\0" in name or not Path(os.path.realpath(root / name)).is_relative_to(root):
        raise CaveatError(f"{name} is outside the project, {root}")
    policy_with(exclude).require(Path(os.path.relpath(root / name)))  # A link's own name counts too.
    return Path(os.path.relpath(os.path.realpath(root / name)))


def run(arguments: argparse.Namespace) -> None:
    from mcp.server.mcpserver import MCPServer
    from mcp.server.mcpserver.exceptions import ToolError
    from mcp.types import ToolAnnotations

    root = (arguments.root or repository_of(Path.cwd()) or Path.cwd()).resolve()
    if not root.is_dir():
        raise CaveatError(f"{root} is not a folder")
    for flag in ("model", "large_model"):
        if (name := getattr(arguments, flag)) and Path(name).is_dir():
            setattr(arguments, flag, str(Path(name).resolve()))
    os.chdir(root)
    server, one_at_a_time = (
        MCPServer("caveat", version=version("caveat"), log_level="WARNING"),
        threading.Lock(),
    )

    def select(paths: list[Path], changes_only: bool, staged: bool, base: str) -> Selection:
        if paths and not (changes_only or staged or base):
            return targets.in_paths(paths, arguments.exclude)
        return changes.in_git(paths or [root], arguments.exclude, base, INDEX if staged else WORKING_TREE)

    with options.engine() as engine:

        @server.tool(
            description=_DESCRIPTION, annotations=ToolAnnotations(read_only_hint=True, open_world_hint=False)
        )
        def check(
            paths: tuple[str, ...] = (),
            changes_only: bool = False,
            staged: bool = False,
            base: str = "",
            top: int = 0,
        ) -> str:
            try:
                with one_at_a_time:
                    forget_excluded(warn)
                    given = [_inside(root, name, arguments.exclude) for name in paths]
                    selection = select(given, changes_only, staged, base)
                    checked = run_check(engine, selection, options.check_options(arguments))
            except CaveatError as error:
                raise ToolError(str(error)) from error
            others = (
                f"{file.location(line)}: worth reading ({percentage(line)}): {line.record.text.strip()}"
                for file, line in checked.worth_reading(max(top, 0))
            )
            parts = (
                findings_in(checked),
                advice_in(checked),
                *map(printable, (*others, *checked.gaps)),
                checked.summary,
            )
            return "\n".join(filter(None, parts))

        server.run("stdio")
