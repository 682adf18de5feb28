"""An open document: its text, the completions on offer in it, and the marks of those accepted."""

import asyncio
from collections import deque
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from lsprotocol import types
from pygls.uris import to_fs_path

from caveat.core.files.secrets import is_excluded, is_excluded_file
from caveat.core.requests import Origin
from caveat.core.syntax.languages import Language, named, of_file
from caveat.lsp_server.marks import Mark, Marks
from caveat.lsp_server.offers import Offer
from caveat.lsp_server.settings import Settings
from caveat.lsp_server.text import Text

_OFFERS_KEPT = 4  # An editor can still be showing an older one.


def file_of(uri: str) -> Path | None:
    path = to_fs_path(uri) if uri.startswith("file:") else None
    return Path(path) if path and "\0" not in path else None


class Document:
    def __init__(self, item: types.TextDocumentItem, encoding: str) -> None:
        self.uri, self.version = item.uri, item.version
        self.language_id = str(getattr(item.language_id, "value", item.language_id))
        self.path = unquote(urlsplit(item.uri).path)
        self.file = file_of(item.uri)
        self.text = Text(item.text, encoding)
        self.marks = Marks()
        self.published: list[types.Diagnostic] = []
        self.edits = 0  # Unlike the version, it is not the client's word.
        self.examining: asyncio.Future[None] | None = None
        self._standing: list[Offer] = []
        self._recent: deque[Offer] = deque(maxlen=_OFFERS_KEPT)

    @property
    def language(self) -> Language:
        """The editor's word for it, unless the file's name says more."""
        declared, by_name = named(self.language_id), of_file(PurePosixPath(self.path), self.text.line(0))
        return declared if declared.suffixes or not by_name.suffixes else by_name

    def allowed_by(self, settings: Settings) -> bool:
        disabled = {name.lower() for name in settings.disabled_languages}
        return (
            settings.enabled
            and not disabled & {self.language_id.lower(), self.language.name}
            and self.language_id != "dotenv"
            and not is_excluded(self.path, settings.exclude)
            and not (self.file and is_excluded_file(self.file, settings.exclude))
        )

    def origin(self, settings: Settings) -> Origin | None:
        """None where no evidence is wanted."""
        cell = "cell" in urlsplit(self.uri).scheme
        return Origin(str(self.file or ""), settings.python_path, cell) if settings.evidence else None

    def change(self, change: types.TextDocumentContentChangeEvent) -> types.Position:
        """Returns the end of the last line that changed, which is where the cursor most likely is."""
        self.edits += 1
        touched, changed = self.text.apply(change)
        marked = {offer.id for offer in self._standing if self.marks.at(offer.cursor[0])}
        self.marks.follow(changed)
        standing = []
        for offer in self._standing:
            since = offer.cursor
            accepted = offer.take(touched, changed)
            if accepted is not None:
                standing.append(offer)
            if accepted:
                for mark in offer.marks(self.text, since, offer.id in marked):
                    self.marks.add(mark)
        self._standing = [offer for offer in standing if offer.present != offer.text]
        row = min(changed.row + max(len(changed.new) - 1, 0), len(self.text) - 1)
        return self.text.position(row, len(self.text.line(row)))

    def offer(self, offer: Offer) -> None:
        self._standing = [*self._standing, offer][-_OFFERS_KEPT:]
        self._recent.append(offer)

    def standing_offer(self, cursor: tuple[int, int], whole_block: bool) -> Offer | None:
        """The newest offer that the user has only typed along."""
        for offer in reversed(self._standing):
            on_course = offer.text.startswith(offer.present) and len(offer.present) >= len(offer.selected)
            if offer.cursor == cursor and on_course and not (whole_block and offer.gated):
                return offer
        return None

    def withdraw_offers(self) -> None:
        self._standing = []

    def accept(self, id: object) -> bool:
        """The client says that an offer was accepted, which an edit of one character does not show.

        Returns whether it was one of this document's.
        """
        for offer in self._recent:
            for scored in offer.completion.lines if offer.id == id else ():
                row = scored.record.line - 1
                mark = self.marks.at(row)
                accepted = mark and mark.end == scored.end and mark.scored.start == scored.start
                if not accepted and row < len(self.text) and self.text.line(row) == scored.record.text:
                    self.marks.add(Mark(row, scored.record.text, scored.end, scored))
        return any(offer.id == id for offer in self._recent)
