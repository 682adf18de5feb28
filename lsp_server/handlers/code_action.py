"""`textDocument/codeAction`: real names and safer lines for a flagged line, and "Mark as correct"."""

import asyncio
from functools import partial

from lsprotocol import types

from caveat.core.errors import first_line
from caveat.core.records import Fix
from caveat.core.requests import FixRequest
from caveat.core.text import printable
from caveat.lsp_server.document import Document
from caveat.lsp_server.handlers.execute_command import DISMISS
from caveat.lsp_server.prefetch import prefetch
from caveat.lsp_server.scheduler import Priority
from caveat.lsp_server.server import Server
from caveat.lsp_server.tracked_lines import TrackedLine
from caveat.lsp_server.workspace import scope_of

_LONGEST_TITLE = 80


async def _find(server: Server, document: Document, tracked: TrackedLine) -> None:
    text, edits, scored = server.readable_text(document), document.edits, tracked.scored
    if text is None:
        return
    request = FixRequest(
        text,
        document.language,
        tracked.row,
        scored.start,
        tracked.end,
        scored.findings,
        scope_of(server, document),
        server.origin(document),
    )
    task = server.session.submit(Priority.FIX, partial(server.engine.fixes, request))
    result = asyncio.wrap_future(task.result)
    try:
        while not result.done() and document.edits == edits:
            await asyncio.wait([result], timeout=0.1)
    finally:
        task.cancelled.set()  # The text has changed, or another line's fixes are wanted.
    if result.done() and (error := result.exception()):
        server.warn_once(f"there are no quick fixes: {first_line(error)}")
    elif result.done() and tracked.scored.findings == scored.findings:
        tracked.fixes = result.result()


def _search(server: Server, document: Document, tracked: TrackedLine) -> asyncio.Future[None]:
    """It outlives its request. Editors cancel one and ask again, which would begin the search anew."""
    wanted = tracked, document.edits
    if server.fixing is None or server.fixing[0] != wanted or server.fixing[1].done():
        if server.fixing:
            server.fixing[1].cancel()
        server.fixing = wanted, asyncio.ensure_future(_find(server, document, tracked))
    return server.fixing[1]


def _title(fix: Fix) -> str:
    imported = [line for line in fix.above.text.split("\n") if fix.text in line] if fix.above else []
    text = printable(next(iter(imported), fix.text).strip())
    text = text if len(text) <= _LONGEST_TITLE else text[: _LONGEST_TITLE - 1] + "…"
    text = text.replace("$(", "$\u200b(")  # VS Code would draw an icon.
    if fix.above:
        return f"Add {text}" if "import" in text or "include" in text else f"Import {text}"
    return f"Change to {text}" if fix.risk is None else f"Replace with {text} ({fix.risk:.0%} risk)"


def _edit(document: Document, tracked: TrackedLine, fix: Fix) -> types.TextEdit:
    if fix.above is None:
        return types.TextEdit(document.text.range(tracked.row, fix.start, fix.end), fix.text)
    rows = types.Range(types.Position(fix.above.start, 0), types.Position(fix.above.end, 0))
    return types.TextEdit(rows, fix.above.text)


def _actions(document: Document, tracked: TrackedLine) -> list[types.CodeAction]:
    kind = types.CodeActionKind.QuickFix
    diagnostics = [shown for shown in document.published if shown.range.start.line == tracked.row]
    actions = [
        types.CodeAction(
            _title(fix),
            kind,
            diagnostics,
            is_preferred=not number and fix.risk is None,
            edit=types.WorkspaceEdit({document.uri: [_edit(document, tracked, fix)]}),
        )
        for number, fix in enumerate(tracked.fixes or ())
    ]
    command = types.Command(
        "Mark as correct", DISMISS, arguments=[{"uri": document.uri, "line": tracked.row + 1}]
    )
    return [*actions, types.CodeAction(command.title, kind, diagnostics, command=command)]


async def _code_actions(
    server: Server, document: Document, params: types.CodeActionParams
) -> list[types.CodeAction]:
    def flagged() -> list[TrackedLine]:
        shown = dict.fromkeys(diagnostic.range.start.line for diagnostic in document.published)
        rows = (row for row in shown if params.range.start.line <= row <= params.range.end.line)
        return [tracked for row in rows if (tracked := document.tracked_lines.at(row))]

    context, tracked_lines, edits = params.context, flagged(), document.edits
    if context.only and not {"", types.CodeActionKind.QuickFix.value} & {*context.only}:
        return []
    # Editors also ask by themselves, at each move of the cursor. Then only a squiggle under it counts.
    asked = context.trigger_kind != types.CodeActionTriggerKind.Automatic
    if (
        tracked_lines
        and tracked_lines[0].fixes is None
        and (asked or any(diagnostic.source == "caveat" for diagnostic in context.diagnostics))
    ):
        await asyncio.wait([_search(server, document, tracked_lines[0])])
    return (
        [action for tracked in flagged() for action in _actions(document, tracked)]
        if document.edits == edits
        else []
    )


async def code_action(ls: Server, params: types.CodeActionParams) -> list[types.CodeAction]:
    """LSP has no message for a move of the cursor, but editors ask for the actions at each new place."""
    document = ls.documents.get(params.text_document.uri)
    if document is None:
        return []
    prefetch(ls, document, params.range.end)
    return await _code_actions(ls, document, params)
