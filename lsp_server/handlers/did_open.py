"""`textDocument/didOpen`."""

from lsprotocol import types

from caveat.lsp_server.document import Document
from caveat.lsp_server.evidence import examine_soon
from caveat.lsp_server.prefetch import prefetch
from caveat.lsp_server.server import Server


def did_open(ls: Server, params: types.DidOpenTextDocumentParams) -> None:
    encoding = ls.workspace.position_encoding
    document = Document(params.text_document, getattr(encoding, "value", str(encoding)))
    ls.documents[document.uri] = document
    if (earlier := ls.closed.pop(document.uri, None)) and document.place and not ls.refusal(document):
        document.tracked_lines = earlier.tracked_lines
        document.tracked_lines.follow(document.text.change_since(earlier.text.whole()), document.language)
        ls.publish(document)
        examine_soon(ls, document)
    ls.warm_for(document)
    prefetch(ls, document, None)
