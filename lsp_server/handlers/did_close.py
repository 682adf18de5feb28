"""`textDocument/didClose`."""

from lsprotocol import types

from caveat.lsp_server.evidence import examine_all
from caveat.lsp_server.server import Server

_CLOSED_KEPT = 20


def did_close(ls: Server, params: types.DidCloseTextDocumentParams) -> None:
    ls.supersede()
    if document := ls.documents.pop(params.text_document.uri, None):
        ls.engine.projects.files_changed()  # From now on its file counts, as it was last saved.
        ls.forget_excluded(globs_changed=False)  # It may have been a settings file.
        ls.closed = dict([*ls.closed.items(), (document.uri, document)][-_CLOSED_KEPT:])
        for work in filter(None, (document.examining, document.judging)):
            work.cancel()
        ls.publish(document)
        examine_all(ls)  # Its unsaved edits are gone.
