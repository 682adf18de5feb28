"""`textDocument/codeAction`: real names and safer lines for a flagged line, and the next edit."""

import asyncio
from dataclasses import replace
from pathlib import PurePath

from lsprotocol import types

from caveat.core.errors import first_line
from caveat.core.records import Finding, Fix
from caveat.core.requests import FixRequest
from caveat.core.text import printable
from caveat.lsp_server.commands.another_attempt import WRITE_AGAIN, block_to_write_again
from caveat.lsp_server.diagnostics import as_it_stands
from caveat.lsp_server.document import Document
from caveat.lsp_server.handlers.execute_command import DISMISS
from caveat.lsp_server.next_edits import next_edits
from caveat.lsp_server.offers import Offer
from caveat.lsp_server.prefetch import prefetch
from caveat.lsp_server.reporter import Bar
from caveat.lsp_server.scheduler import Priority
from caveat.lsp_server.server import Server
from caveat.lsp_server.tracked_lines import TrackedLine
from caveat.lsp_server.workspace import scope_of

_LONGEST_TITLE = 80


Problem = tuple[TrackedLine, Finding]


async def _find(
    server: Server, document: Document, tracked: TrackedLine, problem: Finding, asked: bool
) -> None:
    text, edits, scored = server.readable_text(document), document.edits, tracked.scored
    if text is None:
        return
    findings = sorted(
        (replace(one, row=tracked.row) for one in scored.findings), key=lambda one: one != problem
    )
    around = scope_of(server, document), server.origin(document)
    request = FixRequest(
        text,
        document.language,
        tracked.row,
        scored.start,
        tracked.end,
        tuple(findings),
        *around,
        automatic=not asked,
    )
    task = server.session.submit(
        Priority.FIX,
        lambda should_stop: server.engine.fixes(replace(request, models=server.session.models), should_stop),
    )
    result = asyncio.wrap_future(task.result)
    bar = (
        Bar(server, "Looking for a better line", task.cancelled.set)
        if asked and server.session.has_large_model
        else None
    )
    try:
        while not result.done() and document.edits == edits:
            await asyncio.wait([result], timeout=0.1)
    finally:
        task.cancelled.set()  # The text has changed, or another problem's fixes are wanted.
        if bar:
            bar.end()
    if result.done() and (error := result.exception()):
        server.warn_once(f"there are no quick fixes: {first_line(error)}")
    elif result.done() and document.edits == edits and (fixes := result.result()) is not None:
        # Where it found none, the large model has yet to be asked.
        tracked.fixes |= {problem: fixes} if fixes or asked or not server.session.has_large_model else {}


def _search(server: Server, document: Document, problem: Problem, asked: bool) -> asyncio.Future[None]:
    """It outlives its request. Editors cancel one and ask again, which would begin the search anew."""
    wanted = problem, document.edits
    # A search that the user asked for goes further, so it serves for both.
    serving = [(wanted, True), (wanted, asked and server.session.has_large_model)]
    if server.fixing is None or server.fixing[0] not in serving or server.fixing[1].done():
        if server.fixing:
            server.fixing[1].cancel()
        server.fixing = (wanted, asked), asyncio.ensure_future(_find(server, document, *problem, asked))
    return server.fixing[1]


def _for_a_title(code: str) -> str:
    text = printable(code.strip())
    text = text if len(text) <= _LONGEST_TITLE else text[: _LONGEST_TITLE - 1] + "…"
    return text.replace("$(", "$\u200b(")  # VS Code would draw an icon.


def _next_edit(offer: Offer, document: Document) -> types.CodeAction:
    path, _, old, new = offer.site.proposal
    line = offer.edit.range.start.line + 1
    place = f"line {line}" if offer.uri == document.uri else f"{PurePath(path).name}:{line}"
    shown = " ".join(text.strip() for text in new if text not in old) or f"delete {old[0].strip()}"
    edit = types.WorkspaceEdit({offer.uri: [offer.edit]})
    return types.CodeAction(
        f"Next edit, in {_for_a_title(f'{place}: {shown}')}", types.CodeActionKind.QuickFix, edit=edit
    )


def _title(fix: Fix) -> str:
    lines = (line for line in fix.edit.text.split("\n") if fix.imported in line)
    text = _for_a_title(next(lines, fix.imported))
    if fix.imported:
        adds_a_line = fix.edit.start == fix.edit.end and ("import" in text or "include" in text)
        return f"Add {text}" if adds_a_line else f"Import {fix.imported}: {text}"
    return f"Change to {text}" if fix.risk is None else f"Replace with {text} ({fix.risk:.0%} risk)"


def _actions(document: Document, tracked: TrackedLine, problem: Finding) -> list[types.CodeAction]:
    kind, text = types.CodeActionKind.QuickFix, document.text
    own = text.range(tracked.row, problem.start, problem.end)
    diagnostics = [shown for shown in document.published if shown.range == own]

    def edit(fix: Fix) -> types.WorkspaceEdit:
        replaced = types.Range(text.position(*fix.edit.start), text.position(*fix.edit.end))
        return types.WorkspaceEdit({document.uri: [types.TextEdit(replaced, fix.edit.text)]})

    actions = [
        types.CodeAction(
            _title(fix), kind, diagnostics, is_preferred=not number and fix.risk is None, edit=edit(fix)
        )
        for number, fix in enumerate(tracked.fixes.get(problem, ()))
    ]
    again = [("Write this block again", WRITE_AGAIN)] if block_to_write_again(document, tracked) else []
    arguments = [{"uri": document.uri, "line": tracked.row + 1}]
    commands = (
        types.Command(title, name, arguments=arguments)
        for title, name in (*again, ("Mark as correct", DISMISS))
    )
    return [*actions, *(types.CodeAction(one.title, kind, diagnostics, command=one) for one in commands)]


def _problems(server: Server, document: Document, wanted: types.Range) -> list[Problem]:
    """Of each flagged line in the range, the problem that is nearest to the range's start."""
    shown = dict.fromkeys(diagnostic.range.start.line for diagnostic in document.published)
    rows = [row for row in shown if wanted.start.line <= row <= wanted.end.line]
    (_, column), found = document.text.place(wanted.start), []
    for tracked in filter(None, map(document.tracked_lines.at, rows)):
        problems = as_it_stands(tracked, server.settings_for(document).sensitivity).problems
        nearest = min(problems, key=lambda problem: max(problem.start - column, column - problem.end))
        found.append((tracked, replace(nearest, row=tracked.row)))
    return found


async def _code_actions(
    server: Server, document: Document, params: types.CodeActionParams
) -> list[types.CodeAction]:
    context, problems, edits = params.context, _problems(server, document, params.range), document.edits
    if context.only and not {"", types.CodeActionKind.QuickFix.value} & {*context.only}:
        return []
    # Editors also ask by themselves, at each move of the cursor. Then only a squiggle under it counts.
    asked = context.trigger_kind != types.CodeActionTriggerKind.Automatic
    wanted = asked or any(diagnostic.source == "caveat" for diagnostic in context.diagnostics)
    if wanted and problems and problems[0][1] not in problems[0][0].fixes:
        await asyncio.wait([_search(server, document, problems[0], asked)])
    offers = await next_edits(server, document, params.range.end) if asked else ()
    if document.edits != edits:
        return []
    fixes = (
        action
        for problem in _problems(server, document, params.range)
        for action in _actions(document, *problem)
    )
    return [*fixes, *(_next_edit(offer, document) for offer in offers[:1])]


async def code_action(ls: Server, params: types.CodeActionParams) -> list[types.CodeAction]:
    """LSP has no message for a move of the cursor, but editors ask for the actions at each new place."""
    document = ls.documents.get(params.text_document.uri)
    if document is None:
        return []
    prefetch(ls, document, params.range.end)
    return await _code_actions(ls, document, params)
