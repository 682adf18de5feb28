"""Check a document, or a range of it, with the review detector, and mark its lines."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from caveat.core.errors import CaveatError
from caveat.core.files.git import Repository
from caveat.core.files.secrets import is_excluded
from caveat.core.files.source import refusal
from caveat.core.records import ScoredLine, check_document
from caveat.core.requests import Check
from caveat.core.syntax.languages import of_file
from caveat.lsp_server.document import Document, file_of
from caveat.lsp_server.jobs import CheckJob
from caveat.lsp_server.marks import Mark, Marks
from caveat.lsp_server.reporting import Bar
from caveat.lsp_server.server import Server
from caveat.lsp_server.text import Edit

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


def _uncommitted(path: Path, text: str, rows: Sequence[int]) -> list[int]:
    return [row for row in Repository(path).added_rows(path, text) if row in rows]


def _mark(document: Document, checked: str, lines: list[ScoredLine]) -> None:
    """The lines that were not edited while they were checked, wherever they stand now."""
    marks = Marks()
    marks.add_all(
        Mark(line.record.line - 1, line.record.text, line.end, line, examined=True) for line in lines
    )
    marks.follow(Edit(0, checked.split("\n"), document.text.whole().split("\n")).trimmed())
    document.marks.add_all(marks.live)


async def check(server: Server, argument: dict[str, Any]) -> dict[str, Any] | None:
    """What `caveat check --json` prints, or None when the user cancels or closes the document."""
    uri = argument.get("uri")
    document = server.documents.get(uri) if isinstance(uri, str) else None
    if document is None:
        raise CaveatError(f"{CHECK} needs {{uri}}, of a document that is open")
    await server.settled.wait()
    text = document.text.whole()
    if reason := refusal(text) if document.allowed_by(server.settings) else "Caveat is off for it":
        raise CaveatError(f"this file is not checked: {reason}")
    rows = Check.rows if argument.get("range") is None else _rows(argument["range"])
    if argument.get("uncommitted"):
        rows = await asyncio.to_thread(_uncommitted, _path_of(uri), text, rows)
    job = CheckJob(
        Check(text, document.language, server.settings.sensitivity, rows, document.origin(server.settings))
    )
    bar, result = Bar(server, "Checking", job.cancelled.set), asyncio.wrap_future(job.result)
    server.worker.enqueue(job)
    try:
        while not result.done():
            await asyncio.wait([result], timeout=0.25)
            bar.report("", job.next_row, len(document.text))
            if server.documents.get(document.uri) is not document or not document.allowed_by(server.settings):
                job.cancelled.set()
            if job.cancelled.is_set():
                return None
    finally:
        job.cancelled.set()  # The client may have cancelled, and the work must stop too.
        bar.end()
    if failure := result.result():
        raise CaveatError(failure)
    _mark(document, text, job.lines)
    server.publish(document)
    return check_document(job.model, job.detector, [(document.path, job.lines)])


async def changes(server: Server, argument: dict[str, Any]) -> dict[str, Any]:
    """The source files that may have uncommitted lines, for the client to open and check. None is read."""
    repository = await asyncio.to_thread(Repository, _path_of(argument.get("uri")))
    edited = {path: one.uri for one in server.documents.values() if one.edits and (path := one.file)}
    uris = {path: path.as_uri() for path in repository.changed()}
    uris |= {
        path.resolve(): uri for path, uri in edited.items() if path.resolve().is_relative_to(repository.root)
    }
    wanted = (
        path for path in uris if of_file(path).is_code and not is_excluded(str(path), server.settings.exclude)
    )
    return {
        "uris": [
            uris[path] for path in wanted if of_file(path).name not in server.settings.disabled_languages
        ]
    }
