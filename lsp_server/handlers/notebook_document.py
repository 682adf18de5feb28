"""`notebookDocument/didOpen`, `didChange` and `didClose`. Each cell is a document of its own."""

from lsprotocol import types

from caveat.lsp_server.evidence import examine_all
from caveat.lsp_server.handlers.did_change import did_change
from caveat.lsp_server.handlers.did_close import did_close
from caveat.lsp_server.handlers.did_open import did_open
from caveat.lsp_server.server import Server


def opened(ls: Server, params: types.DidOpenNotebookDocumentParams) -> None:
    ls.notebooks[params.notebook_document.uri] = [cell.document for cell in params.notebook_document.cells]
    for item in params.cell_text_documents:
        did_open(ls, types.DidOpenTextDocumentParams(item))


def changed(ls: Server, params: types.DidChangeNotebookDocumentParams) -> None:
    cells, change = ls.notebooks.get(params.notebook_document.uri), params.change.cells
    if cells is None or change is None:
        return
    if structure := change.structure:
        start, added = structure.array.start, structure.array.cells or ()
        cells[start : start + structure.array.delete_count] = [cell.document for cell in added]
        for identifier in structure.did_close or ():
            did_close(ls, types.DidCloseTextDocumentParams(identifier))
        for item in structure.did_open or ():
            did_open(ls, types.DidOpenTextDocumentParams(item))
    for content in change.text_content or ():
        did_change(ls, types.DidChangeTextDocumentParams(content.document, content.changes))
    examine_all(ls)  # The cells may have been moved.


def closed(ls: Server, params: types.DidCloseNotebookDocumentParams) -> None:
    ls.notebooks.pop(params.notebook_document.uri, None)
    for identifier in params.cell_text_documents:
        did_close(ls, types.DidCloseTextDocumentParams(identifier))
