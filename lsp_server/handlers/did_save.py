"""`textDocument/didSave`."""

from lsprotocol import types

from caveat.lsp_server.evidence import examine_all
from caveat.lsp_server.server import Server


def did_save(ls: Server, params: types.DidSaveTextDocumentParams) -> None:
    examine_all(ls)
