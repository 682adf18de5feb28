"""`textDocument/didChange`."""

from lsprotocol import types

from caveat.lsp_server.evidence import examine_all
from caveat.lsp_server.next_edits import recording
from caveat.lsp_server.prefetch import prefetch
from caveat.lsp_server.server import Server
from caveat.lsp_server.verdicts import judge_soon


def did_change(ls: Server, params: types.DidChangeTextDocumentParams) -> None:
    ls.supersede()
    if document := ls.documents.get(params.text_document.uri):
        ls.documents[document.uri] = ls.documents.pop(document.uri)  # The latest last.
        document.version = params.text_document.version
        with recording(ls, document):
            for change in params.content_changes:
                prefetch(ls, document, document.change(change))
        ls.tally.accepted(document)
        ls.publish(document, moved=True)
        examine_all(ls)
        judge_soon(ls, document)
