"""`textDocument/didOpen`."""

from lsprotocol import types

from caveat.lsp_server.document import Document
from caveat.lsp_server.prefetch import prefetch
from caveat.lsp_server.server import Server


def did_open(ls: Server, params: types.DidOpenTextDocumentParams) -> None:
    encoding = ls.workspace.position_encoding
    document = Document(params.text_document, getattr(encoding, "value", str(encoding)))
    ls.documents[document.uri] = document
    ls.warm_for(document)
    prefetch(ls, document, None)
