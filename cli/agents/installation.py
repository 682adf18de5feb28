"""Put the hook into an agent's settings, or take it out, and leave the rest of them as it is."""

import json
import re
import shlex
import shutil
import stat
import sys
from pathlib import Path
from typing import Any

from caveat.cli.agents.table import AGENTS, AIDER, Agent
from caveat.core.errors import CaveatError
from caveat.core.files.source import read_source
from caveat.core.storage import write_atomically

_OURS = re.compile(r"""caveat(?:\.exe|\.cli)?["']? hook\b""")
_AIDER_SETTINGS = ".aider.conf.yml"


def _command(name: str, flags: list[str]) -> str:
    """The file is shared with a team, so a path is written only where `caveat` alone would not be found."""
    found = shutil.which("caveat")
    in_environment = found and Path(found).parent == Path(sys.executable).parent  # It may not stay active.
    program = ["caveat"] if found and not in_environment else [sys.executable, "-P", "-m", "caveat.cli"]
    return shlex.join([*program, "hook", name, *flags])


def _without_ours(entries: list[Any]) -> list[Any]:
    kept = []
    for entry in entries:
        inner = _without_ours(entry["hooks"]) if "hooks" in entry else None
        if inner is not None and inner != entry["hooks"]:
            kept += [entry | {"hooks": inner}] if inner else []
        elif not _OURS.search(entry.get("command", "")):
            kept.append(entry)
    return kept


def _edited_json(text: str, path: Path, agent: Agent, command: str | None) -> str:
    try:
        settings = json.loads(text) if text.strip() else {}
        before = json.dumps(settings)
        hooks = settings.setdefault("hooks", {})
        for event in (agent.after_edit, agent.end_of_turn):
            hooks[event] = _without_ours(hooks.get(event, [])) + (
                [agent.entry(event, command)] if command else []
            )
            if not hooks[event]:
                del hooks[event]
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise CaveatError(
            f"{path} is left as it is: it is not plain JSON in {agent.name}'s layout ({error})"
        ) from error
    if command and not agent.nested:
        settings.setdefault("version", 1)
    if not hooks and agent.nested:
        del settings["hooks"]
    indent = re.search(r"\n([ \t]+)", text)
    new = json.dumps(settings, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
    return text if json.dumps(settings) == before else new


def _edited_yaml(text: str, path: Path, command: str | None) -> str:
    """By lines, which keeps its comments."""
    lines = [line for line in text.splitlines() if not (line.startswith("lint-cmd:") and _OURS.search(line))]
    if command and any(line.startswith("lint-cmd:") for line in lines):
        raise CaveatError(f"{path} is left as it is: it has a lint-cmd already. Add `{command}` to that")
    return "".join(
        f"{line}\n" for line in [*lines, *([f"lint-cmd: {json.dumps(command)}"] if command else [])]
    )


def configure(name: str, root: Path, flags: list[str] | None) -> tuple[Path, bool]:
    """Install the hook with these flags, or with None remove it. Returns the file, and whether it changed."""
    path = (root / (_AIDER_SETTINGS if name == AIDER else AGENTS[name].settings)).resolve()
    text, command = (
        read_source(path) if path.exists() else "",
        None if flags is None else _command(name, flags),
    )
    if command is None and not _OURS.search(text):
        return path, False
    new = (
        _edited_yaml(text, path, command)
        if name == AIDER
        else _edited_json(text, path, AGENTS[name], command)
    )
    if new != text:
        mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else None  # It may hold keys.
        write_atomically(path, new.encode(errors="backslashreplace"))
        if mode is not None:
            path.chmod(mode)
    return path, new != text
