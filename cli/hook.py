"""Check the lines that a coding agent has just added, and tell it what is wrong; or install that hook."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from caveat.cli import changes, options
from caveat.cli.agents.edits import Undo, committed, edits_in
from caveat.cli.agents.feedback import findings_in, memory_of
from caveat.cli.agents.installation import configure
from caveat.cli.agents.table import AGENTS, AIDER, ALIASES, agent_with
from caveat.cli.reports.checked import Checked
from caveat.cli.review import request_for, review
from caveat.cli.targets import EXCLUDED, Selection, Target, holds_code, is_left_out, read_file, target_of
from caveat.cli.terminal import progress_bar, show, show_json, warn
from caveat.core.detectors.card import REVIEW
from caveat.core.errors import CaveatError, first_line
from caveat.core.files.git import repository_of
from caveat.core.llm.choice import chosen_model
from caveat.core.records import FILE, Unchecked
from caveat.core.requests import EvidenceRequest

if TYPE_CHECKING:
    from caveat.core.engine import Engine

_MOST_LINES = 300  # that the model reads for one hook. A checker sees them all.
_SECONDS_FOR_EVIDENCE = 30.0
_NAMES = (*AGENTS, AIDER)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "words",
        nargs="*",
        metavar="[install | uninstall] AGENT",
        help=f"one of {', '.join(_NAMES)}; aider appends the file",
    )
    options.add_review(parser)


def _edited(edits: list[tuple[str, Undo]], arguments: argparse.Namespace, base: str = "") -> Selection:
    def load(path: Path, undo: Undo) -> Target:
        text, shown = read_file(path), Path(os.path.relpath(path))
        earlier = undo(text)
        return target_of(shown, path, text, committed(path, base) if earlier is None else earlier)

    selection = Selection()
    for path, undo in ((Path(name).resolve(), undo) for name, undo in edits):
        if path.is_file() and holds_code(path) and not is_left_out(path, arguments.exclude):
            selection.add(Path(os.path.relpath(path)), partial(load, path, undo))
    return selection


def _bounded(engine: "Engine", selection: Selection, arguments: argparse.Namespace) -> Selection:
    """The agent waits, so the model reads the first lines only, and those that a checker blames."""
    targets = sorted((load() for load in selection.loaders), key=lambda target: -target.place.stat().st_mtime)
    bounded, left = Selection([], list(selection.unchecked)), _MOST_LINES
    for target in targets:
        rows, check = {*islice(target.rows, left)}, request_for(target, arguments)
        if len(rows) < len(target.rows):
            reason = f"the model read only {_MOST_LINES} of the new lines; `caveat check --diff` reads all"
            bounded.unchecked.append(Unchecked(str(target.path), FILE, reason))
            if check.origin:
                question = EvidenceRequest(
                    check.text,
                    check.language.name,
                    check.origin,
                    (*target.rows,),
                    _SECONDS_FOR_EVIDENCE,
                    True,
                    check.earlier,
                )
                rows |= {finding.row for finding in engine.examiner.findings(question)[:_MOST_LINES]}
        left = max(left - len(rows), 0)
        bounded.loaders += [partial(replace, target, rows=sorted(rows))] if rows else []
    return bounded


def _review(selection: Selection, arguments: argparse.Namespace) -> Checked:
    selection.unchecked = [gap for gap in selection.unchecked if gap.reason != EXCLUDED]
    if not selection.loaders:
        return Checked("", "", [], selection.unchecked)
    with options.engine() as engine:
        return review(engine, _bounded(engine, selection, arguments), arguments, brief=True)


def _for_aider(names: list[str], arguments: argparse.Namespace) -> int:
    """aider has committed its edit already, unless it was told not to."""
    edits: list[tuple[str, Undo]] = [(name, lambda text: None) for name in names]
    selection = _edited(edits, arguments)
    checked = _review(selection if selection.loaders else _edited(edits, arguments, "HEAD~"), arguments)
    is_new = memory_of(f"{AIDER} {Path.cwd()}")
    for gap in filter(is_new, checked.gaps):
        warn(gap)
    if findings := findings_in(checked, is_new):
        show(findings)
    return int(bool(findings))


def _answer(payload: dict[str, Any], arguments: argparse.Namespace) -> dict[str, Any]:
    event = str(payload.get("hook_event_name"))
    if (agent := agent_with(event)) is None:
        raise CaveatError(f"the hook does not handle the event {event}")
    if folder := payload.get("cwd") or next(iter(payload.get("workspace_roots") or ()), None):
        os.chdir(folder)
    if event == agent.after_edit:
        selection = _edited(list(edits_in(payload)), arguments)
    elif payload.get("stop_hook_active") or payload.get("loop_count") or not repository_of(Path.cwd()):
        return {}  # It has been sent back once already, or nothing tells what has changed.
    else:
        selection = changes.in_git([], arguments.exclude)
    checked = _review(selection, arguments)
    is_new = memory_of(str(payload.get("session_id") or payload.get("conversation_id") or Path.cwd()))
    news = [gap for gap in checked.unchecked if is_new(gap.sentence)]
    note = " ".join(f"Caveat: {gap}." for gap in replace(checked, unchecked=news).gaps)
    if note and not agent.nested:
        warn(note)
    return agent.answer(event, findings_in(checked, is_new), note)


def _configure(action: str, name: str, arguments: argparse.Namespace) -> None:
    if name not in _NAMES:
        raise CaveatError(f"give the agent to {action} the hook for: {', '.join(_NAMES)}")
    given = {
        "--model": arguments.model != chosen_model() and arguments.model,
        "--sensitivity": arguments.sensitivity,
        "--python": arguments.python,
    }
    flags = [word for flag, value in given.items() if value for word in (flag, value)] + [
        "--trust"
    ] * arguments.trust
    root = repository_of(Path.cwd()) or Path.cwd()
    path, changed = configure(name, root, flags if action == "install" else None)
    if arguments.json:
        show_json({"path": str(path), "changed": changed})
    else:
        state = "in" if action == "install" else "not in"
        show(
            f"The hook is {'now ' * changed}{state} {os.path.relpath(path)}.".replace("now not", "no longer")
        )
    if action == "install":  # The agent would not wait for a download.
        try:
            with progress_bar() as progress, options.engine() as engine:
                engine.load(options.model_options(arguments), arguments.detector, REVIEW, progress)
        except CaveatError as error:
            warn(f"the model is not ready for it: {error}")


def is_run_by_agent(words: Sequence[str]) -> bool:
    """Then not even a wrong flag may end with status 2, which agents take for an order to stop."""
    return [*words[:1]] == ["hook"] and {"install", "uninstall"}.isdisjoint(words) and not sys.stdin.isatty()


def run(arguments: argparse.Namespace) -> int:
    words: list[str] = [*arguments.words, ""]
    first, *rest = words
    if first in ("install", "uninstall"):
        _configure(first, ALIASES.get(rest[0], rest[0]), arguments)
        return 0
    if first != AIDER and sys.stdin.isatty():
        raise CaveatError(
            "an agent runs this, with its edit on standard input: see `caveat hook install AGENT`"
        )
    try:
        if first == AIDER:
            return _for_aider(rest[:-1], arguments)
        answer = _answer(json.loads(sys.stdin.buffer.read()), arguments)
    except Exception as error:  # Any status but 0 would hold up the agent, or be taken for a finding.
        note = f"the edit was not checked: {first_line(error)}"
        warn(note)
        answer = {} if first in (AIDER, "cursor") else {"systemMessage": f"Caveat: {note}"}
    if answer:
        print(json.dumps(answer))
    return 0
