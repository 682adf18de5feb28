"""Offer the check to an agent as a tool, by the Model Context Protocol on standard input and output."""

import argparse
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit
from urllib.request import url2pathname

from caveat.cli import options
from caveat.cli.agents.feedback import advice_in, findings_in
from caveat.cli.terminal import warn
from caveat.core.checking import changes, targets
from caveat.core.checking.report import Report
from caveat.core.checking.run import run_check
from caveat.core.checking.targets import policy_with
from caveat.core.errors import CaveatError
from caveat.core.evidence.project import own_repository
from caveat.core.files.copies import forget_excluded
from caveat.core.files.folders import holds_home
from caveat.core.files.repository import INDEX, WORKING_TREE
from caveat.core.text import printable
from caveat.core.wording import percentage

_DESCRIPTION = """Check code for invented names, wrong types and likely bugs. It runs none of the code.

With no arguments, it reports what the uncommitted changes break, anywhere in the project. `paths` are files
or folders to check whole, which is slow for long ones; with `changes_only`, `staged` or `base` they narrow
the change. `base` is a git revision to compare with. `top` is how many more lines to list to read."""
_ONE_AT_A_TIME = threading.Lock()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "root",
        metavar="FOLDER",
        type=Path,
        nargs="?",
        help="the project (default: the repository around here, or the client's root)",
    )
    options.add_review(parser)


def _inside(root: Path, name: str, exclude: list[str]) -> Path:
    if "\0" in name or not Path(os.path.realpath(root / name)).is_relative_to(root):
        raise CaveatError(f"{name} is outside the project, {root}")
    policy_with(exclude).require(Path(os.path.relpath(root / name)))  # A link's own name counts too.
    return Path(os.path.relpath(os.path.realpath(root / name)))


def _project(roots: Sequence[Path], started_in: Path) -> Path:
    """Some clients start their servers in the home folder, and name their own folders as roots."""
    root = next((root.resolve() for root in roots if root.is_dir()), started_in)
    if holds_home(root):
        raise CaveatError(
            f"{root} is no project: name its folder in the server's arguments, as in `caveat mcp FOLDER`"
        )
    return own_repository(root) or root


def _text(checked: Report, top: int) -> str:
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


@contextmanager
def _working_in(folder: Path) -> Iterator[None]:
    """Reports name files from the working folder. One call at a time may be here."""
    with _ONE_AT_A_TIME, chdir(folder):
        yield


def run(arguments: argparse.Namespace) -> None:
    from anyio import from_thread, to_thread
    from mcp.server.mcpserver import Context, ListRoots, MCPServer, Resolve
    from mcp.server.mcpserver.exceptions import ToolError
    from mcp.types import ListRootsResult, ToolAnnotations

    given = arguments.root and arguments.root.resolve()
    if given and not given.is_dir():
        raise CaveatError(f"{given} is not a folder")
    for flag in ("model", "large_model"):
        if (name := getattr(arguments, flag)) and Path(name).is_dir():
            setattr(arguments, flag, str(Path(name).resolve()))
    server = MCPServer("caveat", version=version("caveat"), log_level="WARNING")
    known, started_in = given or own_repository(Path.cwd()), Path.cwd()

    def roots_of(context: Context) -> ListRoots | ListRootsResult:
        has_roots = context.client_capabilities and context.client_capabilities.roots is not None
        return ListRoots() if has_roots and not known else ListRootsResult(roots=[])

    with options.engine() as engine:

        @server.tool(
            description=_DESCRIPTION, annotations=ToolAnnotations(read_only_hint=True, open_world_hint=False)
        )
        async def check(
            context: Context,
            roots: Annotated[ListRootsResult, Resolve(roots_of)],
            paths: list[str] | str | None = None,
            changes_only: bool | None = False,
            staged: bool | None = False,
            base: str | None = "",
            top: int | None = 0,
        ) -> str:
            cancelled, steps = threading.Event(), count(1)

            def progress(stage: str, done: float, total: float) -> None:
                """Its number must grow, though each stage counts from the start."""
                if not cancelled.is_set():
                    share = f": {done / total:.0%}" if total else ""
                    from_thread.run(context.report_progress, next(steps), None, stage + share)

            def work() -> str:
                folders = [Path(url2pathname(urlsplit(str(one.uri)).path)) for one in roots.roots]
                with _working_in(root := known or _project(folders, started_in)):
                    forget_excluded(warn)
                    names = [paths] if isinstance(paths, str) else paths or []
                    inside = [_inside(root, name, arguments.exclude) for name in names if name]
                    if inside and not (changes_only or staged or base):
                        selection = targets.in_paths(inside, arguments.exclude)
                    else:
                        target = INDEX if staged else WORKING_TREE
                        selection = changes.in_git(inside or [root], arguments.exclude, base or "", target)
                    chosen = options.check_options(arguments)
                    return _text(run_check(engine, selection, chosen, progress, cancelled.is_set), top or 0)

            try:
                return await to_thread.run_sync(work, abandon_on_cancel=True)
            except CaveatError as error:
                raise ToolError(str(error)) from error
            finally:
                cancelled.set()

        server.run("stdio")
