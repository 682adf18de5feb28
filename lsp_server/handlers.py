"""Connect the protocol's messages to the server."""

import asyncio
from collections.abc import Callable
from typing import Any

from lsprotocol import types

from caveat.lsp_server import commands, fixing, presenting
from caveat.lsp_server.anticipating import anticipate
from caveat.lsp_server.completing import inline_completion, menu_completion
from caveat.lsp_server.document import Document
from caveat.lsp_server.examining import examine_soon
from caveat.lsp_server.server import Server

_SECONDS_FOR_SETTINGS = 5


def _initialize(ls: Server, params: types.InitializeParams) -> None:
    ls.begin(params.initialization_options)
    text_document = params.capabilities.text_document
    if not (text_document and text_document.inline_completion):
        ls.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=["."]))(
            menu_completion
        )


async def _pull_settings(ls: Server) -> None:
    workspace = ls.client_capabilities.workspace
    if workspace and workspace.configuration:
        ask = types.ConfigurationParams([types.ConfigurationItem(section="caveat")])
        ls.configure(next(iter(await ls.workspace_configuration_async(ask)), None))


async def _initialized(ls: Server, params: types.InitializedParams) -> None:
    try:
        await asyncio.wait_for(_pull_settings(ls), _SECONDS_FOR_SETTINGS)
    finally:
        ls.settle()


async def _did_change_configuration(ls: Server, params: types.DidChangeConfigurationParams) -> None:
    if isinstance(params.settings, dict) and params.settings:
        ls.configure(params.settings)
    else:
        await _pull_settings(ls)
    for document in ls.documents.values():
        examine_soon(ls, document)


def _did_open(ls: Server, params: types.DidOpenTextDocumentParams) -> None:
    encoding = ls.workspace.position_encoding
    document = Document(params.text_document, getattr(encoding, "value", str(encoding)))
    ls.documents[document.uri] = document
    ls.warm_for(document)
    anticipate(ls, document, None)


def _did_change(ls: Server, params: types.DidChangeTextDocumentParams) -> None:
    ls.supersede()
    if document := ls.documents.get(params.text_document.uri):
        document.version = params.text_document.version
        for change in params.content_changes:
            anticipate(ls, document, document.change(change))
        ls.publish(document, moved=True)
        examine_soon(ls, document)


def _did_close(ls: Server, params: types.DidCloseTextDocumentParams) -> None:
    ls.supersede()
    if document := ls.documents.pop(params.text_document.uri, None):
        document.marks.clear()
        examine_soon(ls, document)
        ls.publish(document)


def _hover(ls: Server, params: types.HoverParams) -> types.Hover | None:
    document = ls.documents.get(params.text_document.uri)
    mark = document.marks.at(params.position.line) if document else None
    if document is None or mark is None:
        return None
    text_document = ls.client_capabilities.text_document
    formats = text_document and text_document.hover and text_document.hover.content_format
    record = presenting.record_of(mark, ls.settings.sensitivity)
    return presenting.hover(mark, record, document.text, types.MarkupKind.Markdown in (formats or ()))


async def _code_actions(ls: Server, params: types.CodeActionParams) -> list[types.CodeAction]:
    """LSP has no message for a move of the cursor, but editors ask for the actions at each new place."""
    document = ls.documents.get(params.text_document.uri)
    if document is None:
        return []
    anticipate(ls, document, params.range.end)
    return await fixing.code_actions(ls, document, params)


_HANDLERS: dict[str, Callable[..., Any]] = {
    types.INITIALIZE: _initialize,
    types.INITIALIZED: _initialized,
    types.WORKSPACE_DID_CHANGE_CONFIGURATION: _did_change_configuration,
    types.TEXT_DOCUMENT_DID_OPEN: _did_open,
    types.TEXT_DOCUMENT_DID_CHANGE: _did_change,
    types.TEXT_DOCUMENT_DID_CLOSE: _did_close,
    types.TEXT_DOCUMENT_HOVER: _hover,
    types.TEXT_DOCUMENT_CODE_ACTION: _code_actions,
    types.WORKSPACE_EXECUTE_COMMAND: commands.execute,
}


def register(server: Server) -> None:
    for method, handler in _HANDLERS.items():
        server.feature(method)(handler)
    server.feature(types.TEXT_DOCUMENT_INLINE_COMPLETION, types.InlineCompletionOptions())(inline_completion)
    for name in commands.NAMES:  # pygls announces the commands that have a handler of their own.
        server.command(name)(lambda: None)
