"""Have the model read the code around the cursor while the user thinks, so that a request finds it cached."""

import asyncio

from lsprotocol import types

from caveat.core.requests import Request
from caveat.lsp_server.document import Document
from caveat.lsp_server.server import Server
from caveat.lsp_server.workspace import scope_of

_SECONDS_OF_REST = 0.25
_NEAR_THE_TOP = 1500  # characters


def prefetch(server: Server, document: Document, position: types.Position | None) -> None:
    """The cursor is at `position`; or, in a file just opened, somewhere near the top."""

    async def after_a_rest() -> None:
        await server.settled.wait()
        await asyncio.sleep(_SECONDS_OF_REST)
        open_still = server.documents.get(document.uri) is document
        text = server.readable_text(document) if open_still and server.settings.auto_trigger else None
        if text is None or (position and position.line >= len(document.text)):
            return
        if position:
            offset = document.text.offset(*document.text.place(position))
        else:
            offset = min(len(text), _NEAR_THE_TOP)
        scope = scope_of(server, document)
        request = Request(text, offset, document.language, interactive=True, scope=scope, automatic=True)
        server.session.prefetch(
            request, editing=position is not None and position.line == document.edited_row
        )

    if server.prefetching:
        server.prefetching.cancel()
    server.prefetching = asyncio.ensure_future(after_a_rest())
