"""One file for each LSP method, named after it. `register` connects them to the server."""

from collections.abc import Callable
from typing import Any

from lsprotocol import types

from caveat.lsp_server.handlers import execute_command, notebook_document
from caveat.lsp_server.handlers.code_action import code_action
from caveat.lsp_server.handlers.did_change import did_change
from caveat.lsp_server.handlers.did_change_configuration import did_change_configuration
from caveat.lsp_server.handlers.did_close import did_close
from caveat.lsp_server.handlers.did_open import did_open
from caveat.lsp_server.handlers.did_save import did_save
from caveat.lsp_server.handlers.hover import hover
from caveat.lsp_server.handlers.initialize import initialize, initialized
from caveat.lsp_server.handlers.inline_completion import inline_completion
from caveat.lsp_server.handlers.next_edit import NEXT_EDIT, next_edit
from caveat.lsp_server.server import Server

_HANDLERS: dict[str, Callable[..., Any]] = {
    types.INITIALIZE: initialize,
    types.INITIALIZED: initialized,
    types.WORKSPACE_DID_CHANGE_CONFIGURATION: did_change_configuration,
    types.TEXT_DOCUMENT_DID_OPEN: did_open,
    types.TEXT_DOCUMENT_DID_CHANGE: did_change,
    types.TEXT_DOCUMENT_DID_CLOSE: did_close,
    types.TEXT_DOCUMENT_DID_SAVE: did_save,
    types.NOTEBOOK_DOCUMENT_DID_OPEN: notebook_document.opened,
    types.NOTEBOOK_DOCUMENT_DID_CHANGE: notebook_document.changed,
    types.NOTEBOOK_DOCUMENT_DID_CLOSE: notebook_document.closed,
    types.TEXT_DOCUMENT_HOVER: hover,
    types.TEXT_DOCUMENT_CODE_ACTION: code_action,
    NEXT_EDIT: next_edit,
    types.WORKSPACE_EXECUTE_COMMAND: execute_command.execute,
}


def register(server: Server) -> None:
    for method, handler in _HANDLERS.items():
        server.feature(method)(handler)
    server.feature(types.TEXT_DOCUMENT_INLINE_COMPLETION, types.InlineCompletionOptions())(inline_completion)
    for name in execute_command.NAMES:  # pygls announces the commands that have a handler of their own.
        server.command(name)(lambda: None)
