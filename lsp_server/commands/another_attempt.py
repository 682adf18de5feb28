"""Have the large model write an accepted block again, where it was guessing."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from lsprotocol import types

from caveat.core.errors import CaveatError, first_line
from caveat.core.records import Completion
from caveat.core.requests import Request
from caveat.lsp_server.document import Document
from caveat.lsp_server.evidence import examine_soon
from caveat.lsp_server.reporter import Bar
from caveat.lsp_server.scheduler import Priority
from caveat.lsp_server.server import Server
from caveat.lsp_server.tracked_lines import Block, TrackedLine
from caveat.lsp_server.verdicts import judge_soon
from caveat.lsp_server.workspace import scope_of

WRITE_AGAIN = "caveat.writeAgain"
_TRIES = 3  # to get another text
_SECONDS_FOR_THE_EDIT = 5.0  # to come back from the editor


def block_to_write_again(document: Document, tracked: TrackedLine) -> Block | None:
    """The line's, if the model was guessing and the block stands as it was accepted."""
    block, scored = tracked.block, tracked.scored
    if block is None or not block.is_whole or not scored.extent or scored.record.belief == "confident":
        return None
    return block if {*block.lines} <= {*document.tracked_lines.live} else None


async def _written(server: Server, request: Request, old: str) -> tuple[int, Completion] | None:
    """The attempt's number, and its block. None if it is cancelled."""

    def work(should_stop: Callable[[], bool]) -> tuple[int, Completion]:
        for attempt in range(request.attempt, request.attempt + _TRIES):
            asked = replace(request, attempt=attempt, models=server.session.models)
            if (block := server.engine.complete(asked, should_stop, bar.from_any_thread)).text not in (
                "",
                old,
            ):
                return attempt, block
        raise CaveatError("the model wrote the same block again")

    bar = Bar(server, "Writing", lambda: task.cancelled.set())
    task = server.session.submit(Priority.FIX, work)
    try:
        return await asyncio.wrap_future(task.result)
    except Exception as error:
        raise CaveatError(first_line(error)) from error
    finally:
        task.cancelled.set()  # The client may have cancelled, and the work must stop too.
        bar.end()


async def _track(server: Server, document: Document, wanted: str, written: Completion, attempt: int) -> None:
    """Once the editor has told of the edit."""
    for _ in range(round(_SECONDS_FOR_THE_EDIT / 0.05)):
        if document.text.whole() == wanted:
            lines = [
                TrackedLine(line.record.line - 1, line.record.text, line.end, line) for line in written.lines
            ]
            for tracked in lines:
                document.tracked_lines.add(tracked)
            document.await_verdict(Block(lines, written.is_whole, attempt))
            server.publish(document)
            examine_soon(server, document)
            judge_soon(server, document)
            return
        await asyncio.sleep(0.05)


async def write_again(server: Server, argument: dict[str, Any]) -> None:
    uri, line = argument.get("uri"), argument.get("line")
    document = server.documents.get(uri) if isinstance(uri, str) else None
    if document is None or not isinstance(line, int):
        raise CaveatError(f"{WRITE_AGAIN} needs {{uri, line}}, of a document that is open")
    tracked, text, edits = document.tracked_lines.at(line - 1), server.readable_text(document), document.edits
    if not (block := tracked and block_to_write_again(document, tracked)) or text is None:
        raise CaveatError("this line is in no unchanged block at which the model was guessing")
    first, last = (
        (block.lines[0].row, block.lines[0].scored.start),
        (block.lines[-1].row, block.lines[-1].end),
    )
    start, end, settings = (
        document.text.offset(*first),
        document.text.offset(*last),
        server.settings_for(document),
    )
    request = Request(
        text[:start] + text[end:],
        start,
        document.language,
        settings.max_lines,
        sensitivity=settings.sensitivity,
        origin=server.origin(document),
        interactive=True,
        scope=scope_of(server, document),
        attempt=block.attempt + 1,
    )
    if (found := await _written(server, request, text[start:end])) is None:
        return
    if document.edits != edits:
        raise CaveatError("the document was edited meanwhile, so the block stays as it is")
    attempt, written = found
    place = types.Range(document.text.position(*first), document.text.position(*last))
    edit = types.WorkspaceEdit({document.uri: [types.TextEdit(place, written.text)]})
    result = await server.workspace_apply_edit_async(
        types.ApplyWorkspaceEditParams(edit, "Write the block again")
    )
    if not result.applied:
        raise CaveatError(
            f"the editor did not take the new block: {result.failure_reason or 'it gave no reason'}"
        )
    await _track(server, document, text[:start] + written.text + text[end:], written, attempt)
