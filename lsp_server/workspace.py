"""Which project a document belongs to, and which other open documents a completion in it may draw on."""

import os
from collections.abc import Iterable
from pathlib import Path

from caveat.core.context.index import family_of
from caveat.core.files.git import repository_of
from caveat.core.requests import OWN_FILE, WHOLE_PROJECT, Scope
from caveat.lsp_server.document import Document, file_of
from caveat.lsp_server.server import Server


def _real(document: Document) -> str:
    """A link must hide the file that it leads to. What is no file, such as a cell, goes by its URI."""
    return os.path.realpath(document.file) if document.file else document.uri


def _root_of(file: Path, folders: Iterable[Path]) -> Path | None:
    """The innermost workspace folder around the file; or else its repository."""
    around = [folder for folder in folders if file.is_relative_to(folder)]
    return max(around, key=lambda folder: len(folder.parts), default=None) or repository_of(file)


def scope_of(server: Server, document: Document) -> Scope:
    settings, workspace, path = server.settings, server.workspace, _real(document)
    uris = list(workspace.folders) or filter(None, [workspace.root_uri])
    folders = [Path(os.path.realpath(folder)) for uri in uris if (folder := file_of(uri))]
    root = _root_of(Path(path), folders) if document.file else next(iter(folders), None)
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
