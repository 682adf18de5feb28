"""Look for evidence on accepted lines, and look again after an edit that may have settled it."""

import asyncio
from dataclasses import replace

from caveat.core.errors import Cancelled, CaveatError
from caveat.core.evidence.examiner import SECONDS
from caveat.core.requests import EvidenceRequest
from caveat.lsp_server.document import Document
from caveat.lsp_server.marks import Mark
from caveat.lsp_server.server import Server

_SECONDS_OF_REST = 0.3


def _due(document: Document) -> list[Mark]:
    return [mark for mark in document.marks.live if mark.scored.findings or not mark.examined]


async def _examine(server: Server, document: Document) -> None:
    await asyncio.sleep(_SECONDS_OF_REST)
    text, origin, version = server.readable_text(document), document.origin(server.settings), document.edits
    if text is None or origin is None:
        return
    marks = _due(document)
    rows, reviewed = tuple(mark.row for mark in marks), all(mark.scored.reviewed for mark in marks)
    question = EvidenceRequest(text, document.language.name, origin, rows, SECONDS, reviewed)

    def stale() -> bool:
        return document.examining is not task or document.edits != version

    task = asyncio.current_task()
    try:
        findings = await asyncio.to_thread(server.examiner.findings, question, stale)
    except Cancelled:
        return
    except CaveatError as error:
        server.tell_once(f"there is no evidence for Python: {error}")
        return
    for mark in marks:
        record = replace(mark.scored.record, line=mark.row + 1)
        scored = replace(mark.scored, record=record, end=mark.end).examined(findings)
        if [one.message for one in scored.findings] != [one.message for one in mark.scored.findings]:
            mark.fixes = None
        mark.scored, mark.examined = scored, True
    server.publish(document)


def examine_soon(server: Server, document: Document) -> None:
    """It takes the place of any look that is under way in this document."""
    if document.examining:
        document.examining.cancel()
    document.examining = asyncio.ensure_future(_examine(server, document)) if _due(document) else None
