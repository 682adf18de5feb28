"""Get the suggestion for a position: the one that the user is typing along, or a new one from the engine."""

import asyncio
from dataclasses import replace

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from caveat.core.progress import silent
from caveat.core.records import NOTHING, Completion
from caveat.core.requests import Request
from caveat.lsp_server.document import Document
from caveat.lsp_server.reporter import Bar
from caveat.lsp_server.scheduler import Task
from caveat.lsp_server.server import Server
from caveat.lsp_server.suggestions import Suggestion
from caveat.lsp_server.workspace import scope_of

ACCEPT = "caveat.accept"


async def _complete(server: Server, request: Request, pause: float) -> Completion:
    """The completion, or nothing as soon as an edit or a newer request supersedes this one."""
    superseded = asyncio.get_running_loop().create_future()
    task: Task[Completion] | None = None

    def supersede() -> None:
        superseded.cancel()
        if task:
            task.cancelled.set()

    server.supersede = supersede
    is_slow = server.session.has_large_model and not request.automatic
    bar = Bar(server, "Writing", supersede) if is_slow else None
    try:
        if pause:
            await asyncio.wait([superseded], timeout=pause)
        if superseded.done():
            return NOTHING
        task = server.session.complete(request, bar.from_any_thread if bar else silent)
        await asyncio.wait(
            [superseded, asyncio.wrap_future(task.result)], return_when=asyncio.FIRST_COMPLETED
        )
        completion = None if superseded.done() else task.result.result()
        if completion and not (completion.text or request.automatic):
            unloaded = "" if server.session.ready else "the model is not loaded"
            server.reporter.no_suggestion(
                server.session.failure or unloaded or "the model has nothing to add here"
            )
        return completion or NOTHING
    finally:
        supersede()  # The client may have cancelled, and the work must stop too.
        if bar:
            bar.end()


async def suggestion_at(
    server: Server,
    document: Document,
    position: types.Position,
    invoked: bool,
    selected: types.SelectedCompletionInfo | None = None,
) -> Suggestion | None:
    version = document.version
    await server.settled.wait()
    server.supersede()
    settings, text = server.settings_for(document), server.readable_text(document)
    if text is None and invoked:
        server.reporter.no_suggestion(
            f"this file gets no suggestions: {server.refusal(document) or 'it is skipped'}"
        )
    if text is None or document.version != version or not (invoked or settings.auto_trigger):
        return None
    if position.line >= len(document.text):
        raise JsonRpcInvalidParams(
            f"line {position.line + 1} is past the end: the last line is {len(document.text)}"
        )
    row, start = _, end = document.text.place(position)
    if selected:
        (first, start), (last, end) = (
            document.text.place(bound) for bound in (selected.range.start, selected.range.end)
        )
        if not first == last == row or start > end:
            return None
    elif suggestion := document.standing_suggestion((row, start), whole_block=invoked):
        return suggestion

    entry, line_offset = selected.text if selected else "", document.text.offset(row, 0)
    if "\n" in entry or "\r" in entry:
        return None
    gated = settings.gate and not invoked
    request = Request(
        text[: line_offset + start] + entry + text[line_offset + end :],
        line_offset + start + len(entry),
        document.language,
        settings.max_lines,
        gated,
        settings.sensitivity,
        server.origin(document),
        interactive=True,
        scope=scope_of(server, document),
        automatic=not invoked,
        partial=gated and settings.partial,
    )
    server.session.warm(retry=invoked)
    completion = server.session.next_part(request)
    if completion is None:
        at_once = invoked or server.session.expects(request)
        completion = await _complete(server, request, 0 if at_once else settings.delay / 1000)
    if not completion.text:
        return None
    if request.partial:
        accepted = request.text[: request.offset] + completion.text
        server.session.prepare_next_part(
            replace(request, text=accepted + request.text[request.offset :], offset=len(accepted))
        )
    suggestion = Suggestion(
        next(server.suggestion_ids), completion, gated, row, start, document.text.line(row)[start:end], entry
    )
    document.suggest(suggestion)
    server.tally.shown()
    return suggestion


def accept_command(suggestion: Suggestion) -> types.Command:
    lines = [line.record.to_json() for line in suggestion.completion.lines]
    argument = {"id": suggestion.id, "lines": lines, "unfinished": suggestion.completion.unfinished}
    return types.Command("Accept", ACCEPT, arguments=[argument])
