"""Write functions again through the server, pausing before each word, and count what the suggestions saved.

The function's body is taken out of the open document, whose text replaces the file's in the index.
"""

import argparse
import asyncio
import json
import re
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from pathlib import Path

import numpy as np
from lsprotocol import types

from benchmarks.tables import table
from benchmarks.typist.functions import Function, functions
from caveat.core.context.ngrams import look_up
from caveat.core.context.projects import Projects
from caveat.core.context.sources import sources_at
from caveat.core.pipelines.partial import is_worth_showing
from caveat.core.requests import Scope
from caveat.trainer.evaluation.typist import Typing, accepted, is_right, keystrokes
from support.editor import SERVE, Editor

NO_MODEL = "Longest match, no LLM"
_LEAST_MATCH = 12  # characters, for the baseline to suggest its next two words
# From the body so far, to a suggestion and what tells it from the last one.
Ask = Callable[[str], Awaitable[tuple[str, object]]]


async def write(function: Function, ask: Ask) -> tuple[Typing, list[tuple[str, str]]]:
    """And each suggestion with what was wanted. One that stays while its beginning is typed counts once."""
    body, position, seen, log = function.body, 0, set(), []
    typing = Typing(keystrokes(body) - function.uncounted)
    while position < len(body):
        suggestion, id = await ask(body[:position])
        wanted, new = body[position:] + function.after[:200], bool(suggestion) and id not in seen
        taken = accepted(suggestion, wanted)[: len(body) - position]
        typing += Typing(0, 1, new, new and is_right(suggestion, wanted), bool(taken), keystrokes(taken))
        seen.add(id)
        log += [(suggestion, wanted[: len(suggestion) + 20])] * new
        position += (
            len(taken)
            or min((pause for pause in function.pauses if pause > position), default=len(body)) - position
        )
    return typing, log


async def until_idle(editor: Editor) -> None:
    """A person thinks at the start of a line. Meanwhile the server reads ahead."""
    used = -1.0
    while (now := sum(editor.process.cpu_times()[:2])) - used > 0.03:
        used = now
        await asyncio.sleep(0.35)


def through_server(editor: Editor, function: Function) -> Ask:
    async def ask(typed: str) -> tuple[str, object]:
        if new := typed[editor.cursor - len(function.before) :]:
            editor.insert(new)
        if not typed.rpartition("\n")[2].strip():
            place = editor.position(editor.cursor)
            point = {"line": place.line, "character": place.character}
            where = {"textDocument": {"uri": editor.uri}, "range": {"start": point, "end": point}}
            await editor.send_raw(
                "textDocument/codeAction", where | {"context": {"diagnostics": [], "triggerKind": 2}}
            )
            await until_idle(editor)
        items = await editor.request(invoked=False)
        return (items[0].insert_text, items[0].command.arguments[0]["id"]) if items else ("", None)

    editor.open(f"{function.before[:-1]}‸{function.after}", str(function.path), function.language.name)
    editor.insert(function.before[-1])
    return ask


def by_longest_match(projects: Projects, function: Function) -> Ask:
    project = projects.project(
        Scope(str(function.path), str(function.project), True), function.language, True
    )

    async def ask(typed: str) -> tuple[str, object]:
        before = function.before + typed
        found = look_up(before.encode(), sources_at(before + function.after, len(before), project))
        best = max(
            (match for scope in found for match in scope.matches),
            key=lambda match: match.length,
            default=None,
        )
        following = best.following.decode(errors="ignore") if best and best.length >= _LEAST_MATCH else ""
        words = re.match(r"(?:[^\w\n]*\w+){1,2}", following)
        return words[0] if words and is_worth_showing(words[0]) else "", len(typed)

    return ask


async def play(
    chosen: list[Function], arguments: argparse.Namespace, results: dict[str, dict[int, Typing]]
) -> None:
    editor, projects = Editor(), Projects(print)
    settings = {"delay": 0, "evidence": False, "threads": arguments.threads} | json.loads(arguments.settings)
    await editor.launch(SERVE, settings)
    try:
        for number, function in enumerate(chosen):
            results[NO_MODEL][number], _ = await write(function, by_longest_match(projects, function))
            if number in results[arguments.name]:
                continue
            folder = types.WorkspaceFolder(function.project.as_uri(), function.project.name)
            editor.workspace_did_change_workspace_folders(
                types.DidChangeWorkspaceFoldersParams(types.WorkspaceFoldersChangeEvent([folder], []))
            )
            ask = through_server(editor, function)
            await editor.ready()
            typing, log = await write(function, ask)
            editor.text_document_did_close(types.DidCloseTextDocumentParams(editor.id))
            results[arguments.name][number] = typing
            with arguments.results.open("a") as file:
                row = {"name": arguments.name, "number": number, "typing": asdict(typing), "log": log}
                file.write(json.dumps(row) + "\n")
    finally:
        await editor.close()


def report(chosen: list[Function], results: dict[str, dict[int, Typing]]) -> None:
    def with_interval(parts: list[Typing], figure: str) -> str:
        draws = np.random.default_rng(0).integers(len(parts), size=(1000, len(parts)))
        values = [getattr(sum((parts[index] for index in draw), Typing()), figure) for draw in draws]
        return "{:.1%} ({:.0%} to {:.0%})".format(
            getattr(sum(parts, Typing()), figure), *np.percentile(values, [2.5, 97.5])
        )

    common = [number for number in range(len(chosen)) if all(number in done for done in results.values())]
    for language in ("all", "python", "typescript"):
        numbers = [number for number in common if language in ("all", chosen[number].language.name)]
        rows = []
        for name, done in results.items():
            parts = [done[number] for number in numbers]
            total, figures = (
                sum(parts, Typing()),
                (with_interval(parts, key) for key in ("share_right", "share_saved")),
            )
            rows.append([name, total.pauses, total.shown, *figures, f"{total.net_share_saved:.1%}"])
        header = "Pauses", "Suggestions", "Right", "Characters saved", "Less a key for each accept"
        table([f"{len(numbers)} functions: {language}", *header], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", type=Path, help="what recipes/fetch_corpus.py fetched for packages.tsv")
    parser.add_argument(
        "results", type=Path, help="a JSONL file. A rerun resumes, and other names are compared"
    )
    parser.add_argument("--name", default="Caveat")
    parser.add_argument("--settings", default="{}", help="for the server, as JSON")
    parser.add_argument("--functions", type=int, default=32)
    parser.add_argument("--threads", type=int, default=0)
    arguments = parser.parse_args()
    chosen, results = functions(arguments.packages, arguments.functions), defaultdict(dict, {NO_MODEL: {}})
    for row in map(
        json.loads, arguments.results.read_text().splitlines() if arguments.results.exists() else ()
    ):
        results[row["name"]][row["number"]] = Typing(**row["typing"])
    asyncio.run(play(chosen, arguments, results))
    report(chosen, results)


if __name__ == "__main__":
    main()
