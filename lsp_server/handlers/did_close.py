"""`textDocument/didClose`."""

from lsprotocol import types

from caveat.lsp_server.evidence import examine_soon
from caveat.lsp_server.server import Server


def did_close(ls: Server, params: types.DidCloseTextDocumentParams) -> None:
    ls.supersede()
    if document := ls.documents.pop(params.text_document.uri, None):
        ls.engine.projects.files_changed()  # From now on its file counts, as it was last saved.
        ls.forget_excluded(globs_changed=False)  # It may have been a settings file.
        document.tracked_lines.clear()
        examine_soon(ls, document)
        ls.publish(document)
