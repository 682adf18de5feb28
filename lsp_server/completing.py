"""Answer completion requests: as ghost text, or as a menu item for clients that have none."""

import asyncio
import re

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from caveat.core.records import NOTHING, Completion
from caveat.core.requests import Request
from caveat.lsp_server.document import Document
from caveat.lsp_server.jobs import Job
from caveat.lsp_server.offers import Offer
from caveat.lsp_server.server import Server

ACCEPT = "caveat.accept"


async def _run(server: Server, job: Job, pause: float) -> Completion:
    """The completion, or nothing as soon as an edit or a newer request supersedes this one."""
    superseded = asyncio.get_running_loop().create_future()

    def supersede() -> None:
        job.cancelled.set()
        superseded.cancel()

    server.supersede = supersede
    try:
        if pause:
            await asyncio.wait([superseded], timeout=pause)
        if not superseded.done():
            server.worker.submit(job)
            await asyncio.wait(
                [superseded, asyncio.wrap_future(job.result)], return_when=asyncio.FIRST_COMPLETED
            )
        return NOTHING if superseded.done() else job.result.result()
    finally:
        supersede()  # The client may have cancelled, and the work must stop too.


async def _offer(
    server: Server,
    document: Document,
    position: types.Position,
    invoked: bool,
    selected: types.SelectedCompletionInfo | None = None,
) -> Offer | None:
    version = document.version
    await server.settled.wait()
    server.supersede()
    settings, text = server.settings, server.readable_text(document)
    if text is None or document.version != version or not (invoked or settings.auto_trigger):
        return None
    if position.line >= len(document.text):
        raise JsonRpcInvalidParams(
            f"line {position.line + 1} is past the end: the last line is {len(document.text)}"
        )
    row, start = _, end = document.text.place(position)
    if selected:
        (first, start), (last, end) = (
            document.text.place(one) for one in (selected.range.start, selected.range.end)
        )
        if not first == last == row or start > end:
            return None
    elif offer := document.standing_offer((row, start), whole_block=invoked):
        return offer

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
    )
    server.worker.warm(retry=invoked)
    job = Job(request, document.origin(settings) if invoked else None)
    completion = await _run(server, job, 0 if invoked else settings.delay / 1000)
    if not completion.text:
        return None
    offer = Offer(
        next(server.offer_ids), completion, gated, row, start, document.text.line(row)[start:end], entry
    )
    document.offer(offer)
    return offer


def _command(offer: Offer) -> types.Command:
    argument = {"id": offer.id, "lines": [line.record.to_json() for line in offer.completion.lines]}
    return types.Command("Accept", ACCEPT, arguments=[argument])


async def inline_completion(
    ls: Server, params: types.InlineCompletionParams
) -> list[types.InlineCompletionItem]:
    document, selected = ls.documents.get(params.text_document.uri), params.context.selected_completion_info
    invoked = params.context.trigger_kind == types.InlineCompletionTriggerKind.Invoked
    offer = document and await _offer(ls, document, params.position, invoked, selected)
    if not document or not offer:
        return []
    if selected:
        return [types.InlineCompletionItem(offer.text, range=selected.range, command=_command(offer))]
    row, column = offer.cursor
    rest = offer.text[len(offer.present) :]
    return [
        types.InlineCompletionItem(
            rest, range=document.text.range(row, column, column), command=_command(offer)
        )
    ]


async def menu_completion(ls: Server, params: types.CompletionParams) -> types.CompletionList:
    """Clients send "invoked" for a menu that opens by itself, so this is always gated, as typing is."""
    document = ls.documents.get(params.text_document.uri)
    # The whole menu waits for this answer, so it does not wait for the model to load.
    if document and not ls.worker.ready:
        ls.warm_for(document)
    offer = await _offer(ls, document, params.position, False) if document and ls.worker.ready else None
    if not document or not offer:
        return types.CompletionList(is_incomplete=True, items=[])
    row, column = offer.cursor
    left = document.text.line(row)[:column]
    word = re.split(r"\W", left)[-1]  # Menus filter their items by the word at the cursor.
    text = word + offer.text[len(offer.present) :]
    item = types.CompletionItem(
        label=text.strip().partition("\n")[0],
        kind=types.CompletionItemKind.Text,
        detail="Caveat: risk " + ", ".join(f"{line.record.risk:.0%}" for line in offer.completion.lines),
        filter_text=text,
        insert_text_format=types.InsertTextFormat.PlainText,
        insert_text_mode=types.InsertTextMode.AsIs,
        text_edit=types.TextEdit(document.text.range(row, column - len(word), column), text),
        command=_command(offer),
    )
    return types.CompletionList(is_incomplete=True, items=[item])
