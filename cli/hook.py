"""Check what a coding agent has just changed, and tell it what is wrong; or install that hook."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from caveat.cli import options
from caveat.cli.agents.checking import EditCheck
from caveat.cli.agents.deadline import Deadline
from caveat.cli.agents.edits import edits_in
from caveat.cli.agents.feedback import advice_in, findings_in, standing_in
from caveat.cli.agents.flags import add_flags, flags_in
from caveat.cli.agents.holding import without_the_mendable
from caveat.cli.agents.memory import Memory
from caveat.cli.agents.table import AGENTS, AIDER, NAMES, SECONDS, agent_with
from caveat.cli.agents.turns import Turn
from caveat.cli.terminal import progress_bar, show, show_json, warn
from caveat.core.checking import changes
from caveat.core.checking.report import Report
from caveat.core.checking.targets import Selection
from caveat.core.errors import CaveatError, first_line
from caveat.core.files.folders import repository_of
from caveat.core.files.repository import EMPTY, has_revision
from caveat.core.records import LATE
from caveat.core.text import printable

_ACTIONS = ("install", "uninstall")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "words",
        nargs="*",
        metavar="[install | uninstall] AGENT",
        help=f"one of {', '.join(NAMES)}; aider appends the file",
    )
    add_flags(parser)


def _gaps(checked: Report, memory: Memory) -> list[str]:
    """A lasting gap is told once in a session, and a delay or a failure each time."""
    news = [gap for gap in checked.unchecked if gap.cause == LATE or memory.is_new(gap.sentence)]
    return replace(checked, unchecked=news).gaps


def _last_edit(paths: list[Path], exclude: Sequence[str]) -> Selection:
    """aider has committed its edit already, unless it was told not to."""
    if not (root := paths and repository_of(paths[0])):
        return changes.in_files(dict.fromkeys(paths), exclude)
    selection = changes.in_git(paths, exclude)
    if any(change.files for change in selection.changes):
        return selection
    return changes.in_git(paths, exclude, "HEAD~" if has_revision(root, "HEAD~") else EMPTY)


def _for_aider(names: list[str], arguments: argparse.Namespace, deadline: Deadline) -> int:
    """It runs its linter once all of an answer's edits are made, so nothing is held back."""
    paths = [path for name in names if (path := Path(name).resolve()).is_file()]
    checked = EditCheck(arguments, deadline).run(
        lambda: _last_edit(paths, arguments.exclude), with_models=False
    )
    memory = Memory((AIDER, str(Path.cwd())))
    memory.forget_mended([*paths, *(file.place for file in checked.files)], standing_in(checked))
    for gap in _gaps(checked, memory):
        warn(gap)
    if findings := findings_in(checked, memory):
        show(findings)
    if advice := advice_in(checked, memory):
        show(advice)
    return 1 if findings else 0


def _may_be_sent_back(payload: dict[str, Any]) -> bool:
    """Not a second time, nor while it only plans, nor once the user has stopped it."""
    is_again = payload.get("stop_hook_active") or payload.get("loop_count")
    return not (
        is_again or payload.get("permission_mode") == "plan" or payload.get("status") in ("aborted", "error")
    )


def _answer(name: str, arguments: argparse.Namespace, deadline: Deadline) -> dict[str, Any]:
    from caveat.cli.agents.timeouts import timeout_of  # Its parser would slow down every other command.

    payload = json.loads(deadline.run(sys.stdin.buffer.read))
    event = str(payload.get("hook_event_name"))
    if (agent := agent_with(event)) is None:
        raise CaveatError(f"the hook does not handle the event {event}")
    if folder := payload.get("cwd") or next(iter(payload.get("workspace_roots") or ()), None):
        os.chdir(folder)
    installed_for = AGENTS.get(name, agent)  # Cursor also runs the hooks in Claude Code's settings.
    deadline.timeout = timeout_of(installed_for, installed_for.events[agent.events.index(event)])
    session = str(payload.get("session_id") or payload.get("conversation_id") or Path.cwd())
    turn, memory = Turn(session, arguments.exclude), Memory((session, payload.get("agent_id")))
    check = EditCheck(arguments, deadline)
    if event == agent.start_of_turn:
        deadline.run(turn.begin)
        return {} if agent.nested else {"continue": True}
    if event == agent.after_edit:
        edits = [(Path(name).resolve(), undo) for name, undo in edits_in(payload)]
        checked = check.run(lambda: turn.in_edited_files(edits), with_models=False, whole_project=False)
        memory.forget_mended((path for path, _ in edits), standing_in(checked))
        checked = without_the_mendable(checked)
    else:
        try:
            if not _may_be_sent_back(payload):
                return {}
            checked = check.run(turn.everything, with_models=True)
        finally:
            turn.end()
        memory.forget_mended(None, standing_in(checked))
    note = " ".join(f"Caveat: {gap}." for gap in _gaps(checked, memory))
    if note and not agent.nested:
        warn(note)
    # Claude Code and Codex name their events alike.
    agent = replace(agent, takes_advice=installed_for.takes_advice and agent.takes_advice)
    return agent.answer(event, findings_in(checked, memory), advice_in(checked, memory), note)


def _configure(action: str, names: list[str], arguments: argparse.Namespace) -> None:
    from caveat.cli.agents.installation import install, uninstall
    from caveat.core.detectors.card import OTHERS

    if len(names) != 1 or (name := names[0]) not in NAMES:
        raise CaveatError(f"give the agent to {action} the hook for: one of {', '.join(NAMES)}")
    root = repository_of(Path.cwd()) or Path.cwd()
    if action == "install":
        outcome = install(name, root, flags_in(arguments))
        state = "The hook is now in" if outcome.changed else "The hook is in"
    else:
        outcome = uninstall(name, root)
        state = "Caveat's entry is no longer in" if outcome.changed else "Caveat has no entry in"
    if arguments.json:
        show_json({"path": str(outcome.path), "changed": outcome.changed, "notes": outcome.notes})
    else:
        show("\n".join(map(printable, [f"{state} {os.path.relpath(outcome.path)}.", *outcome.notes])))
    if action == "install":  # The agent would not wait for a download.
        try:
            with progress_bar() as progress, options.engine() as engine:
                for large in (False, True):
                    engine.models.served(
                        options.check_options(arguments).models, large, OTHERS, progress=progress
                    )
        except CaveatError as error:
            warn(f"the model is not ready for it: {error}")


def is_run_by_agent(words: Sequence[str]) -> bool:
    """Then not even a wrong flag may end with status 2, which agents take for an order to stop."""
    first = next((word for word in words if word in (*_ACTIONS, AIDER)), None)
    if [*words[:1]] != ["hook"] or first in _ACTIONS:
        return False
    return first == AIDER or not sys.stdin.isatty()  # aider passes its terminal on.


def run(arguments: argparse.Namespace) -> int:
    first, *rest = arguments.words or [""]
    if first in _ACTIONS:
        _configure(first, rest, arguments)
        return 0
    if first != AIDER and sys.stdin.isatty():
        raise CaveatError(
            "an agent runs this, with its edit on standard input: see `caveat hook install AGENT`"
        )
    deadline, status, answer = Deadline(SECONDS), 0, {}
    try:
        if first == AIDER:
            status = _for_aider(rest, arguments, deadline)
        else:
            answer = _answer(first, arguments, deadline)
    except Exception as error:  # Any status but 0 would hold up the agent, or be taken for a finding.
        note = f"the edit was not checked: {first_line(error)}"
        warn(note)
        answer = {} if first in (AIDER, "cursor") else {"systemMessage": f"Caveat: {note}"}
    try:
        if answer:
            print(json.dumps(answer))
    finally:
        deadline.finish(status)
    return status
