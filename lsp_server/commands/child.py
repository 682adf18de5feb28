"""Run a long command of Caveat's as a child process, so that completion goes on meanwhile."""

import asyncio
import json
import logging
import sys
from pathlib import Path
from typing import Any

from caveat.core.errors import CaveatError
from caveat.lsp_server.document import file_of
from caveat.lsp_server.reporter import Bar
from caveat.lsp_server.server import Server

log = logging.getLogger(__name__)


def absolute_path(given: object, complaint: str) -> str:
    path = str(file_of(given) or given) if isinstance(given, str) else ""
    if "\0" in path or not Path(path).is_absolute():
        raise CaveatError(complaint)
    return path


def _command(server: Server, arguments: list[str], threads: int) -> list[str]:
    settings = server.settings
    flags = {
        "model": settings.model,
        "detector": settings.detector,
        "device": settings.device,
        "infill": settings.infill,
        "threads": threads,
    }
    options = [f"--{name}={value}" for name, value in flags.items() if value != ""]
    options += [f"--exclude={glob}" for glob in settings.exclude]
    # -P keeps the working folder, which a workspace could fill, off the child's import path.
    return [sys.executable, "-P", "-m", "caveat.cli", *arguments, "--json", "--supervised", *options]


async def _watch(child: asyncio.subprocess.Process, bar: Bar, job: str) -> dict[str, Any]:
    assert child.stdout and child.stderr
    output, last = asyncio.ensure_future(child.stdout.read()), "it ended without a word"
    try:
        async for raw in child.stderr:
            line = raw.decode(errors="replace").strip()
            if line.startswith('{"stage"'):
                bar.report(**json.loads(line))
            elif line:
                last = line.removeprefix("caveat: ")
                log.info("%s: %s", job, last)
        if await child.wait():
            raise CaveatError(f"{job} failed: {last}")
        return dict(json.loads(await output))
    finally:
        output.cancel()


async def run_child(server: Server, job: str, arguments: list[str], threads: int) -> dict[str, Any] | None:
    """The JSON that it prints, or None when the user cancels. Two at once would only slow each other down."""
    if server.child_job:
        raise CaveatError(f"a {server.child_job} is already running")
    command, pipe = _command(server, arguments, threads), asyncio.subprocess.PIPE
    server.child_job = job
    try:
        child = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, stderr=pipe)
        bar = Bar(server, job.capitalize(), lambda: watching.cancel())
        watching = asyncio.ensure_future(_watch(child, bar, job))
        try:
            await asyncio.wait([watching])
        finally:
            watching.cancel()
            bar.end()
            if child.returncode is None:
                child.kill()
    finally:
        server.child_job = None
    return None if watching.cancelled() else watching.result()
