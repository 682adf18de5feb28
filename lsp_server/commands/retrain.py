"""Retrain the detectors beside the server."""

import os
from typing import Any

from caveat.lsp_server.commands.child import absolute_path, run_child
from caveat.lsp_server.server import Server

_DEFAULT_MINUTES = 10


async def retrain(server: Server, argument: dict[str, Any]) -> dict[str, Any] | None:
    """What `caveat train --json` prints, or None when the user cancels."""
    source = absolute_path(
        argument.get("source"), "retraining needs {source}, an absolute path or a file URI"
    )
    minutes = _DEFAULT_MINUTES if argument.get("minutes") is None else argument["minutes"]
    threads = max((server.settings.threads or os.cpu_count() or 2) // 2, 1)
    result = await run_child(server, "retraining", ["train", source, f"--budget={minutes}"], threads)
    if result is None:
        return None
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
