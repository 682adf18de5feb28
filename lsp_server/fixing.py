"""Offer quick fixes for a flagged line: real names, likelier lines, and to mark it as correct."""

import asyncio

from lsprotocol import types

from caveat.core.records import Fix
from caveat.core.requests import FixRequest
from caveat.core.text import printable
from caveat.lsp_server.document import Document
from caveat.lsp_server.jobs import FixJob
from caveat.lsp_server.marks import Mark
from caveat.lsp_server.server import Server

DISMISS = "caveat.dismiss"
_LONGEST_TITLE = 80


async def _find(server: Server, document: Document, mark: Mark) -> None:
    text, edits, scored = server.readable_text(document), document.edits, mark.scored
    if text is None:
        return
    job = FixJob(FixRequest(text, document.language, mark.row, scored.start, mark.end, scored.findings))
    result = asyncio.wrap_future(job.result)
    server.worker.enqueue(job)
    try:
        while not result.done() and document.edits == edits:
            await asyncio.wait([result], timeout=0.1)
    finally:
        job.cancelled.set()  # The client may have cancelled, and the work must stop too.
    if result.done() and not result.result() and mark.scored.findings == scored.findings:
        mark.fixes = job.fixes


def _title(fix: Fix) -> str:
    text = printable(fix.text.strip())
    text = text if len(text) <= _LONGEST_TITLE else text[: _LONGEST_TITLE - 1] + "…"
    text = text.replace("$(", "$\u200b(")  # VS Code would draw an icon.
    return f"Change to {text}" if fix.risk is None else f"Replace with {text} ({fix.risk:.0%} risk)"


def _actions(document: Document, mark: Mark) -> list[types.CodeAction]:
    kind = types.CodeActionKind.QuickFix
    diagnostics = [one for one in document.published if one.range.start.line == mark.row]
    actions = [
        types.CodeAction(
            _title(fix),
            kind,
            diagnostics,
            is_preferred=not number and fix.risk is None,
            edit=types.WorkspaceEdit(
                {document.uri: [types.TextEdit(document.text.range(mark.row, fix.start, fix.end), fix.text)]}
            ),
        )
        for number, fix in enumerate(mark.fixes or ())
    ]
    command = types.Command(
        "Mark as correct", DISMISS, arguments=[{"uri": document.uri, "line": mark.row + 1}]
    )
    return [*actions, types.CodeAction(command.title, kind, diagnostics, command=command)]


async def code_actions(
    server: Server, document: Document, params: types.CodeActionParams
) -> list[types.CodeAction]:
    def flagged() -> list[Mark]:
        shown = dict.fromkeys(one.range.start.line for one in document.published)
        rows = (row for row in shown if params.range.start.line <= row <= params.range.end.line)
        return [mark for row in rows if (mark := document.marks.at(row))]

    context, marks, edits = params.context, flagged(), document.edits
    if context.only and not {"", types.CodeActionKind.QuickFix.value} & {*context.only}:
        return []
    # Editors also ask by themselves, at each move of the cursor. Then only a squiggle under it counts.
    asked = context.trigger_kind != types.CodeActionTriggerKind.Automatic
    if (
        marks
        and marks[0].fixes is None
        and (asked or any(one.source == "caveat" for one in context.diagnostics))
    ):
        await _find(server, document, marks[0])
    return (
        [action for mark in flagged() for action in _actions(document, mark)]
        if document.edits == edits
        else []
    )
