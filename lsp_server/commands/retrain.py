"""Retrain by running `caveat train` as a child process, so that completion goes on meanwhile."""

import asyncio
import json
import logging
import os
import sys
from pathlib import Path
from typing import Any

from caveat.core.errors import CaveatError
from caveat.lsp_server.document import file_of
from caveat.lsp_server.reporter import Bar
from caveat.lsp_server.server import Server

log = logging.getLogger(__name__)

_DEFAULT_MINUTES = 10


def _command(server: Server, argument: dict[str, Any]) -> list[str]:
    source = argument.get("source")
    if isinstance(source, str):
        source = str(file_of(source) or source)
    if not isinstance(source, str) or "\0" in source or not Path(source).is_absolute():
        raise CaveatError("retraining needs {source}, an absolute path or a file URI")
    settings, minutes = server.settings, argument.get("minutes")
    flags = {
        "model": settings.model,
        "detector": settings.detector,
        "device": settings.device,
        "infill": settings.infill,
        "threads": max((settings.threads or os.cpu_count() or 2) // 2, 1),
        "budget": _DEFAULT_MINUTES if minutes is None else minutes,
    }
    options = [f"--{name}={value}" for name, value in flags.items() if value != ""]
    options += [f"--exclude={glob}" for glob in settings.exclude]
    # -P keeps the working folder, which a workspace could fill, off the child's import path.
    return [sys.executable, "-P", "-m", "caveat.cli", "train", source, "--json", "--supervised", *options]


async def _watch(child: asyncio.subprocess.Process, bar: Bar) -> dict[str, Any]:
    assert child.stdout and child.stderr
    output, last = asyncio.ensure_future(child.stdout.read()), "it ended without a word"
    try:
        async for raw in child.stderr:
            line = raw.decode(errors="replace").strip()
            if line.startswith('{"stage"'):
                bar.report(**json.loads(line))
            elif line:
                last = line.removeprefix("caveat: ")
                log.info("retraining: %s", last)
        if await child.wait():
            raise CaveatError(f"retraining failed: {last}")
        return dict(json.loads(await output))
    finally:
        output.cancel()


async def retrain(server: Server, argument: dict[str, Any]) -> dict[str, Any] | None:
    """What `caveat train --json` prints, or None when the user cancels."""
    if server.retraining:
        raise CaveatError("a retraining is already running")
    command, pipe = _command(server, argument), asyncio.subprocess.PIPE
    server.retraining = True
    try:
        child = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, stderr=pipe)
        bar = Bar(server, "Retraining", lambda: watching.cancel())
        watching = asyncio.ensure_future(_watch(child, bar))
        try:
            await asyncio.wait([watching])
        finally:
            watching.cancel()
            bar.end()
            if child.returncode is None:
                child.kill()
    finally:
        server.retraining = False
    if watching.cancelled():
        return None
    result = watching.result()
    server.session.refresh()
    # Our own clients show the figures themselves.
    for outcome in () if server.reporter.own_client else result["detectors"]:
        new, old = outcome["metrics"], outcome["previous"]["metrics"]
        figures = f"Brier skill {old['brier_skill']:.3f} before, {new['brier_skill']:.3f} after."
        pinned = (
            " The detector setting overrides this." if server.settings.detector and outcome["active"] else ""
        )
        server.reporter.show(f"For {outcome['role']}: {figures} {outcome['summary']}{pinned}")
    return result
