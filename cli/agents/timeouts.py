"""Find how long an agent will wait for the hook. The user may have changed that in its settings."""

import os
from collections.abc import Iterator
from pathlib import Path

from caveat.cli.agents.json_document import JsonDocument
from caveat.cli.agents.json_settings import hooks_in
from caveat.cli.agents.settings_file import read_settings
from caveat.cli.agents.splicing import Unsupported
from caveat.cli.agents.table import SECONDS, Agent
from caveat.cli.terminal import warn
from caveat.core.errors import first_line

_SECONDS_IF_UNSET = 60  # Gemini CLI's default


def _timeouts(path: Path, agent: Agent, event: str) -> Iterator[float]:
    try:
        for _, hook in hooks_in(JsonDocument(read_settings(path)[1]).value, event):
            given = hook.get("timeout")
            is_set = isinstance(given, int | float) and given > 0
            yield hook["timeout"] / agent.units_per_second if is_set else _SECONDS_IF_UNSET
    except (Unsupported, OSError, RecursionError) as error:
        warn(f"the hook's time-out cannot be read from {path}: {first_line(error)}")


def timeout_of(agent: Agent, event: str) -> float:
    """In seconds: the shortest in the settings of the working folder, those above it and the user's."""
    folders = {Path.cwd(), *Path.cwd().parents, Path.home()}
    paths = (folder / name for folder in folders for name in (agent.settings, *agent.other_settings))
    found = (seconds for path in filter(os.path.isfile, paths) for seconds in _timeouts(path, agent, event))
    return min(found, default=SECONDS)
