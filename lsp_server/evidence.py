"""Look for evidence on accepted lines, and look again after an edit that may have settled it."""

import asyncio
from dataclasses import replace

from caveat.core.errors import Cancelled, CaveatError
from caveat.core.requests import EVIDENCE_SECONDS, EvidenceRequest
from caveat.lsp_server.document import Document
from caveat.lsp_server.server import Server
from caveat.lsp_server.tracked_lines import TrackedLine

_SECONDS_OF_REST = 0.3  # after an edit. Lines that were just accepted are looked at sooner.


def _due(document: Document) -> list[TrackedLine]:
    return [
        tracked for tracked in document.tracked_lines.live if tracked.scored.findings or not tracked.examined
    ]


async def _examine(server: Server, document: Document) -> None:
    await asyncio.sleep(_SECONDS_OF_REST / (1 if all(tracked.examined for tracked in _due(document)) else 10))
    text, origin, version = server.readable_text(document), server.origin(document), document.edits
    if text is None or origin is None:
        return
    tracked_lines = _due(document)
    rows, reviewed = (
        tuple(tracked.row for tracked in tracked_lines),
        all(tracked.scored.reviewed for tracked in tracked_lines),
    )
    question = EvidenceRequest(text, document.language.name, origin, rows, EVIDENCE_SECONDS, reviewed)

    def stale() -> bool:
        return document.examining is not task or document.edits != version

    task = asyncio.current_task()
    try:
        report = await asyncio.to_thread(server.engine.checker_pool.examine, question, stale)
    except Cancelled:
        return
    except CaveatError as error:
        server.warn_once(f"there is no evidence for Python: {error}")
        return
    for unchecked in report.unchecked:
        server.tell_unchecked(unchecked)
    for tracked in tracked_lines:
        record = replace(tracked.scored.record, line=tracked.row + 1)
        known = {finding.message for finding in tracked.scored.findings}
        # The user is at work on an edited line, so nothing new is said of it.
        findings = (one for one in report.findings if one.message in known or not tracked.findings_only)
        tracked.scored = replace(tracked.scored, record=record, end=tracked.end).with_findings(findings)
        tracked.examined = True
        if tracked.findings_only and not tracked.scored.findings:
            document.tracked_lines.remove(tracked.row)
    server.publish(document)


def examine_soon(server: Server, document: Document) -> None:
    """It takes the place of any look that is under way in this document."""
    if document.examining:
        document.examining.cancel()
    document.examining = asyncio.ensure_future(_examine(server, document)) if _due(document) else None


def examine_all(server: Server) -> None:
    """A change in one document may settle a finding in any other."""
    for document in server.documents.values():
        examine_soon(server, document)
