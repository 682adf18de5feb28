"""Retrain the detectors beside the server."""

import os
from typing import Any

from caveat.core.requests import COLLU_BENCH
from caveat.lsp_server.commands.child import absolute_path, run_child
from caveat.lsp_server.server import Server

_DEFAULT_MINUTES = 10


async def retrain(server: Server, argument: dict[str, Any]) -> dict[str, Any] | None:
    """What `caveat train --json` prints, or None when the user cancels."""
    given, complaint = argument.get("source"), "retraining needs {source}, an absolute path or a file URI"
    source = COLLU_BENCH if given == COLLU_BENCH else absolute_path(given, complaint)
    minutes = _DEFAULT_MINUTES if argument.get("minutes") is None else argument["minutes"]
    threads = max((server.settings.threads or os.cpu_count() or 2) // 2, 1)
    flags = [f"--budget={minutes}", *(["--history"] if argument.get("history") is True else [])]
    flags += [f"--large-model={server.settings.large_model}"]
    flags += ["--role=defect"] if argument.get("slips") is True else []
    result = await run_child(server, "retraining", ["train", source, *flags], threads)
    if result is None:
        return None
    server.session.refresh()
    # Our own clients show the figures themselves.
    for outcome in () if server.reporter.own_client else result["detectors"]:
        pinned = (
            " The detector setting overrides this." if server.settings.detector and outcome["active"] else ""
        )
        server.reporter.show(f"For {outcome['role']}: {outcome['summary']}{pinned}")
    return result
