"""Which project a document belongs to, and which other open documents a completion in it may draw on."""

import os

from caveat.core.context.index import family_of
from caveat.core.requests import OWN_FILE, WHOLE_PROJECT, Scope
from caveat.lsp_server.document import Document
from caveat.lsp_server.server import Server


def _real(document: Document) -> str:
    """A link must hide the file that it leads to. What is no file, such as a cell, goes by its URI."""
    return os.path.realpath(document.file) if document.file else document.uri


def scope_of(server: Server, document: Document) -> Scope:
    settings, path, root = server.settings_for(document), _real(document), server.root_of(document)
    others = (
        (_real(other), text)
        for other in reversed(server.documents.values())
        if settings.context != OWN_FILE
        and other is not document
        and family_of(other.language) == family_of(document.language)
        and other.language.is_code
        and (text := server.readable_text(other)) is not None
    )
    indexed = root is not None and settings.context == WHOLE_PROJECT
    return Scope(path, str(root or ""), indexed, settings.exclude, tuple(others))
