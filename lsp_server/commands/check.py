"""Check a document, or a range of it, with the review detector, and mark its lines."""

import asyncio
import bisect
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from caveat.core.detectors.card import REVIEW
from caveat.core.errors import CaveatError, first_line
from caveat.core.files.policy import Policy
from caveat.core.files.repository import Repository, added_rows
from caveat.core.files.source import refusal
from caveat.core.records import ScoredLine, Unchecked, check_document
from caveat.core.requests import Check
from caveat.core.syntax.languages import of_file
from caveat.lsp_server.document import Document, file_of
from caveat.lsp_server.reporter import Bar
from caveat.lsp_server.scheduler import Priority
from caveat.lsp_server.server import Server
from caveat.lsp_server.text import Edit
from caveat.lsp_server.tracked_lines import TrackedLine, TrackedLines
from caveat.lsp_server.workspace import scope_of

CHECK, CHANGES = "caveat.check", "caveat.changes"


def _rows(given: Any) -> Sequence[int]:
    try:
        start, end = given["start"], given["end"]
        if not all(
            isinstance(end[key], int) and isinstance(start[key], int) for key in ("line", "character")
        ):
            raise TypeError
        # A selection of whole lines ends at the start of the next.
        return Check.rows[
            max(start["line"], 0) : max(end["line"] + bool(end["character"]), start["line"] + 1, 0)
        ]
    except (KeyError, TypeError) as error:
        raise CaveatError(f"the range of {CHECK} is not an LSP range") from error


def _path_of(uri: object) -> Path:
    path = file_of(uri) if isinstance(uri, str) else None
    if path is None:
        raise CaveatError("uncommitted changes need {uri}, of a file or folder in a git repository")
    return path


def _committed(path: Path, policy: Policy) -> str:
    return Repository(path).earlier(path.resolve(), policy)


def _track(document: Document, checked: str, lines: list[ScoredLine]) -> None:
    """The lines that were not edited while they were checked, wherever they stand now."""
    tracked_lines = TrackedLines()
    tracked_lines.add_all(
        TrackedLine(line.record.line - 1, line.record.text, line.end, line, examined=True) for line in lines
    )
    tracked_lines.follow(Edit(0, checked.split("\n"), document.text.whole().split("\n")).trimmed())
    document.tracked_lines.add_all(tracked_lines.live)


async def check(server: Server, argument: dict[str, Any]) -> dict[str, Any] | None:
    """What `caveat check --json` prints, or None when the user cancels or closes the document."""
    uri = argument.get("uri")
    document = server.documents.get(uri) if isinstance(uri, str) else None
    if document is None:
        raise CaveatError(f"{CHECK} needs {{uri}}, of a document that is open")
    await server.settled.wait()
    text = document.text.whole()
    if reason := server.refusal(document) or refusal(text):
        raise CaveatError(f"this file is not checked: {reason}")
    rows = Check.rows if argument.get("range") is None else _rows(argument["range"])
    earlier = ""
    if argument.get("uncommitted"):
        earlier = await asyncio.to_thread(_committed, path := _path_of(uri), server.policy_for(path))
        rows = [row for row in await asyncio.to_thread(added_rows, earlier, text) if row in rows]
    request = Check(
        text,
        document.language,
        server.settings_for(document).sensitivity,
        rows,
        server.origin(document),
        scope_of(server, document),
        interactive=True,
        earlier=earlier,
    )
    # The engine's thread waits for no index, and the verdict must not depend on how far that has come.
    await asyncio.to_thread(server.engine.projects.project, request.scope, request.language, wait=True)
    lines: list[ScoredLine] = []
    unchecked: list[Unchecked] = []

    def next_row() -> int:
        return lines[-1].record.line if lines else 0

    def go_on(should_stop: Callable[[], bool]) -> tuple[str, str]:
        """It keeps the lines that are done, and returns the names of the model and the detector."""
        rest = replace(request, rows=rows[bisect.bisect_left(rows, next_row()) :])
        for chunk in server.engine.check(rest, unchecked.append, should_stop):
            lines.extend(chunk)
        return server.engine.model.identity.name, server.engine.detector(REVIEW).name

    task = server.session.submit(Priority.CHECK, go_on)
    bar, result = Bar(server, "Checking", task.cancelled.set), asyncio.wrap_future(task.result)
    try:
        while not result.done():
            await asyncio.wait([result], timeout=0.25)
            bar.report("", next_row(), len(document.text))
            if server.documents.get(document.uri) is not document or server.refusal(document):
                task.cancelled.set()
            if task.cancelled.is_set():
                return None
    finally:
        task.cancelled.set()  # The client may have cancelled, and the work must stop too.
        bar.end()
    if error := result.exception():
        raise CaveatError(first_line(error)) from error
    names = result.result()
    assert names is not None  # It was not cancelled.
    _track(document, text, lines)
    server.publish(document)
    name = str(document.file or document.path)
    unchecked = [replace(gap, path=name) for gap in dict.fromkeys(unchecked)]
    for gap in unchecked:
        server.tell_unchecked(gap)
    return check_document(*names, [(name, [line.record.to_json() for line in lines])], unchecked)


async def changes(server: Server, argument: dict[str, Any]) -> dict[str, Any]:
    """The source files that may have uncommitted lines, for the client to open and check. None is read."""
    repository = await asyncio.to_thread(Repository, _path_of(argument.get("uri")))
    edited = {
        document.file: document.uri
        for document in server.documents.values()
        if document.edits and document.file
    }
    uris = {path: path.as_uri() for path in repository.changed()}
    uris |= {
        path.resolve(): uri for path, uri in edited.items() if path.resolve().is_relative_to(repository.root)
    }
    policy = server.policy_for(repository.root)
    wanted = (path for path in uris if of_file(path).is_code and not policy.refusal(path))
    return {
        "uris": [
            uris[path] for path in wanted if of_file(path).name not in server.settings.disabled_languages
        ]
    }
