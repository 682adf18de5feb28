"""Which project a document belongs to, and which open documents and edits a completion in it may draw on."""

from pathlib import Path

from caveat.core.context.index import family_of
from caveat.core.errors import CaveatError
from caveat.core.files.policy import real_path
from caveat.core.requests import OWN_FILE, WHOLE_PROJECT, Scope
from caveat.lsp_server.document import Document
from caveat.lsp_server.server import Server


def real_name(document: Document) -> str:
    """A link must hide the file that it leads to. What is no file, such as a cell, goes by its URI."""
    return str(real_path(document.file)) if document.file else document.uri


def _may_feed(server: Server, other: Document, document: Document) -> bool:
    """For a file, the engine goes on to ask the policy, on its own thread since that runs git."""
    root = server.root_of(document)
    if server.root_of(other) != root or (root is None and bool(other.place) != bool(document.place)):
        return False
    if other.file or other.place is None or other.place == document.place:
        return True
    try:
        return bool(root and server.policy_for(other.place).context_among([other.place], root))
    except CaveatError as error:
        server.warn_once(f"suggestions do not draw on the open documents: {error}")
        return False


def scope_of(server: Server, document: Document) -> Scope:
    settings, path, root = server.settings_for(document), real_name(document), server.root_of(document)
    others = (
        (real_name(other), text)
        for other in reversed(server.documents.values())
        if settings.context != OWN_FILE
        and other is not document
        and family_of(other.language) == family_of(document.language)
        and other.language.is_code
        and _may_feed(server, other, document)
        and (text := server.readable_text(other)) is not None
    )
    indexed = root is not None and settings.context == WHOLE_PROJECT
    documents = tuple(others)
    near = {path, *(other for other, _ in documents)}
    edits = (
        edit
        for edit in server.history.edits
        if edit.path in near or (indexed and root in Path(edit.path).parents)
    )
    return Scope(path, str(root or ""), indexed, settings.exclude, documents, tuple(edits))
