"""`initialize` and `initialized`."""

import asyncio

from lsprotocol import types

from caveat.lsp_server.handlers.completion import completion
from caveat.lsp_server.server import Server

_SECONDS_FOR_SETTINGS = 5


def initialize(ls: Server, params: types.InitializeParams) -> None:
    ls.begin(params.initialization_options)
    text_document = params.capabilities.text_document
    if not (text_document and text_document.inline_completion):
        ls.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=["."]))(
            completion
        )


async def initialized(ls: Server, params: types.InitializedParams) -> None:
    try:
        await asyncio.wait_for(ls.pull_settings(), _SECONDS_FOR_SETTINGS)
    finally:
        ls.settle()
