"""`textDocument/hover`."""

from lsprotocol import types

from caveat.lsp_server import diagnostics
from caveat.lsp_server.server import Server


def hover(ls: Server, params: types.HoverParams) -> types.Hover | None:
    document = ls.documents.get(params.text_document.uri)
    tracked = document.tracked_lines.at(params.position.line) if document else None
    if document is None or tracked is None:
        return None
    text_document = ls.client_capabilities.text_document
    formats = text_document and text_document.hover and text_document.hover.content_format
    line = diagnostics.as_it_stands(tracked, ls.settings_for(document).sensitivity)
    return diagnostics.hover(line, document.text, types.MarkupKind.Markdown in (formats or ()))
