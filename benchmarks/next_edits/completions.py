"""Have the typist write some steps of real commits through the server, with and without the history of edits.

    python -m benchmarks.next_edits.completions WORK

The steps before each are made at once. To change a line in place, the typist deletes it from the first word
that differs, and writes the rest. Without the history, the same detector has the layout `project-1`.
"""

import argparse
import asyncio
import json
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
from lsprotocol import types

from benchmarks.changes.projects import Project, add_arguments, projects_in
from benchmarks.next_edits.replay import Replay, Step, replays, typed_steps
from benchmarks.next_edits.served import Served
from benchmarks.tables import table
from benchmarks.typist.functions import Function
from benchmarks.typist.play import Ask, by_longest_match, until_idle, write
from caveat.core.context.projects import Projects
from caveat.core.detectors.store import SHIPPED
from caveat.core.prompt.layouts import EDITS, PROJECT
from caveat.core.syntax.languages import of_file
from caveat.core.syntax.scan import scan_lines
from caveat.core.text import indentation, word_starts
from caveat.trainer.evaluation.typist import Typing

NO_MODEL = "Longest match, no LLM"
KINDS = ("New lines", "Lines that replace others")


def _to_write(project: Project, replay: Replay, step: Step) -> Function:
    lines, new = replay.texts[step.path].split("\n"), "\n".join(step.new).strip("\n").rstrip()
    starts = word_starts(new) if step.is_in_place else ()
    kept = max((at for at in starts if step.old[0][:at] == new[:at]), default=len(indentation(new)))
    before = "\n".join([*lines[: step.row], new[:kept]])
    after = "\n".join(["", *lines[step.row + len(step.old) :]])
    body = new[kept:]
    pauses = (
        line.start + at
        for line in scan_lines(body, of_file(Path(step.path)))
        for at in word_starts(line.text)
    )
    return Function(project.root, Path(step.path), before, body, after, frozenset(pauses), 0)


def _through_server(served: Served, function: Function) -> Ask:
    async def ask(typed: str) -> tuple[str, object]:
        above, editor = function.before + typed, served.editor
        served.show(str(function.path), above + function.after)
        if not typed:
            await until_idle(editor)
        place = types.Position(above.count("\n"), len(above.rpartition("\n")[2]))
        context = types.InlineCompletionContext(types.InlineCompletionTriggerKind.Automatic)
        items = await editor.text_document_inline_completion_async(
            types.InlineCompletionParams(context, editor.id, place)
        )
        return (items[0].insert_text, items[0].command.arguments[0]["id"]) if items else ("", None)

    return ask


async def play(project: Project, commits: int, settings: dict[str, object]) -> list[dict[str, object]]:
    rows, projects = list[dict[str, object]](), Projects(print)
    async with Served.of(project, settings) as served:
        for replay in replays(project, commits):
            if not (chosen := typed_steps(replay)):
                continue
            project.check_out(f"{replay.commit}~")
            await served.begin(replay)
            for number in range(max(chosen) + 1):
                step = replay.steps[0]
                if number in chosen:
                    served.show(step.path, replay.texts[step.path])
                    function = _to_write(project, replay, step)
                    asks = _through_server(served, function), by_longest_match(projects, function)
                    own, plain = [asdict((await write(function, ask))[0]) for ask in asks]
                    rows.append({"kind": KINDS[bool(step.old)], "Caveat": own, NO_MODEL: plain})
                replay.make(step)
                served.make(step)
    return rows


def report(results: dict[str, list[dict]]) -> None:
    columns = {
        NO_MODEL: (EDITS, NO_MODEL),
        "Without the history": (PROJECT, "Caveat"),
        "With it": (EDITS, "Caveat"),
    }
    for kind in (*KINDS, ""):
        parts = {
            name: [Typing(**row[key]) for row in results[layout] if kind in row["kind"]]
            for name, (layout, key) in columns.items()
        }
        totals = {name: sum(own, Typing()) for name, own in parts.items()}
        table(
            [f"{kind or 'All'}: {len(parts[NO_MODEL])} steps", "Suggestions", "Right", "Characters saved"],
            (
                [name, one.shown, f"{one.share_right:.1%}", f"{one.share_saved:.1%}"]
                for name, one in totals.items()
            ),
        )
        without, with_it = (np.array([one.saved for one in own]) for own in list(parts.values())[1:])
        draws = np.random.default_rng(0).integers(len(without), size=(1000, len(without)))
        low, high = np.percentile(with_it[draws].sum(1) / without[draws].sum(1) - 1, [2.5, 97.5])
        print(f"The history saves {with_it.sum() / without.sum() - 1:+.0%} ({low:+.0%} to {high:+.0%})\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser)
    parser.add_argument("--commits", type=int, default=6, help="of each project")
    parser.add_argument("--threads", type=int, default=0)
    arguments, results = parser.parse_args(), dict[str, list[dict]]()
    for layout in (EDITS, PROJECT):
        folder = arguments.work.resolve() / "typed" / layout
        card = (
            shutil.copytree(SHIPPED / "smollm2-360m", folder / "detector", dirs_exist_ok=True) / "card.json"
        )
        card.write_text(json.dumps(json.loads(card.read_text()) | {"layout": layout}))
        settings = {"delay": 0, "evidence": False, "detector": str(card.parent), "threads": arguments.threads}
        for project in projects_in(arguments):
            if not (kept := folder / f"{project.name}.json").exists():
                kept.write_text(json.dumps(asyncio.run(play(project, arguments.commits, settings))))
            results.setdefault(layout, []).extend(json.loads(kept.read_text()))
    report(results)


if __name__ == "__main__":
    main()
