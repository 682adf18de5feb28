"""Check a document, or a range of it, with the review detector, and mark its lines."""

import asyncio
from typing import Any

from caveat.core.errors import CaveatError
from caveat.core.records import ScoredLine
from caveat.core.request import Check
from caveat.core.source import refusal
from caveat.lsp_server.document import Document
from caveat.lsp_server.jobs import CheckJob
from caveat.lsp_server.marks import Mark, Marks
from caveat.lsp_server.reporting import Bar
from caveat.lsp_server.server import Server
from caveat.lsp_server.text import Edit

CHECK = "caveat.check"


def _rows(given: Any) -> range:
    try:
        start, end = given["start"], given["end"]
        # A selection of whole lines ends at the start of the next.
        return range(start["line"], max(end["line"] + bool(end["character"]), start["line"] + 1))
    except (KeyError, TypeError) as error:
        raise CaveatError(f"the range of {CHECK} is not an LSP range") from error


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
    records = [line.record.to_json() for line in job.lines]
    return {
        "model": job.model,
        "detector": job.detector,
        "files": [{"path": document.path, "lines": records}],
    }
