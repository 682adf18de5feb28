"""Look for evidence on accepted lines, and look again after an edit that may have settled it."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from caveat.core.checking.targets import read_file
from caveat.core.errors import Cancelled, CaveatError
from caveat.core.evidence.checker_pool import CheckerReport
from caveat.core.records import CHANGE_KINDS
from caveat.core.requests import EVIDENCE_SECONDS, Comparison, EvidenceRequest
from caveat.lsp_server.document import Document
from caveat.lsp_server.server import Server
from caveat.lsp_server.tracked_lines import TrackedLine

_SECONDS_OF_REST = 0.3  # after an edit. Lines that were just accepted are looked at sooner.


def _due(document: Document) -> list[TrackedLine]:
    return [
        tracked for tracked in document.tracked_lines.live if tracked.scored.findings or not tracked.examined
    ]


def _comparison(tracked_lines: Sequence[TrackedLine]) -> Comparison:
    broken = [(tracked, one) for tracked in tracked_lines for one in tracked.scored.findings if one.cause]
    names = (re.findall(r"[\w$-]+", tracked.text[one.start : one.end]) for tracked, one in broken)
    return Comparison(
        untouched=frozenset(tracked.row for tracked, _ in broken), removed=frozenset().union(*names)
    )


def _is_unsaved(server: Server, path: Path, text: str) -> bool:
    try:
        return read_file(path, server.policy_for(path)) != text
    except CaveatError:  # It has no readable version on disk.
        return True


async def _others_are_unsaved(server: Server, document: Document) -> bool:
    others = server.edited_texts(but=document).items()
    return await asyncio.to_thread(any, (_is_unsaved(server, *other) for other in others))


async def _examine(server: Server, document: Document) -> None:
    await asyncio.sleep(_SECONDS_OF_REST / (1 if all(tracked.examined for tracked in _due(document)) else 10))
    text, origin, version = server.readable_text(document), server.origin(document), document.edits
    if text is None or origin is None:
        return
    tracked_lines = _due(document)
    comparison = _comparison(tracked_lines)

    def stale() -> bool:
        return document.examining is not task or document.edits != version

    def examine() -> CheckerReport:
        """A line that was checked is finished code, and one that was accepted may not be."""
        reports = []
        for reviewed in {tracked.scored.reviewed for tracked in tracked_lines}:
            rows = tuple(tracked.row for tracked in tracked_lines if tracked.scored.reviewed == reviewed)
            question = EvidenceRequest(text, document.language.name, origin, rows, EVIDENCE_SECONDS, reviewed)
            if reviewed:  # What a change has broken stays so while the checker complains of it.
                question = replace(question, comparison=comparison)
            reports.append(server.engine.checker_pool.examine(question, stale))
        return CheckerReport(
            sum((one.findings for one in reports), ()), sum((one.unchecked for one in reports), ())
        )

    task = asyncio.current_task()
    # This look reads other files from disk, so it cannot refute what an unsaved edit has caused.
    keeps_caused = bool(comparison.untouched) and await _others_are_unsaved(server, document)
    try:
        report = await asyncio.to_thread(examine)
    except Cancelled:
        return
    except CaveatError as error:
        server.warn_once(f"there is no evidence for Python: {error}")
        return
    for unchecked in report.unchecked:
        server.tell_unchecked(unchecked)
    for tracked in tracked_lines:
        record = replace(tracked.scored.record, line=tracked.row + 1)
        known = {finding.message: finding for finding in tracked.scored.findings}
        # Nothing new is said of a line that the user is at work on, or of one that a check has weighed.
        is_open = not (tracked.findings_only or (tracked.examined and tracked.scored.reviewed))
        findings = [
            replace(one, cause=known[one.message].cause, meant=known[one.message].meant)
            if one.message in known
            else one
            for one in report.findings
            if one.message in known or (is_open and one.certain)
        ]
        found = {one.message for one in findings if one.row == tracked.row}
        own = [
            one
            for one in tracked.scored.findings
            if one.kind in CHANGE_KINDS or (keeps_caused and one.cause and one.message not in found)
            if not tracked.findings_only
        ]
        findings += (replace(one, row=tracked.row) for one in (*own, *tracked.scored.complaints))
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
