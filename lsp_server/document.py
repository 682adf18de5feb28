"""An open document: its text, its suggestions, and the accepted or checked lines that are tracked."""

import asyncio
from collections import deque
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote, urlsplit

from lsprotocol import types
from pygls.uris import to_fs_path

from caveat.core.syntax.languages import Language, named, of_file
from caveat.lsp_server.settings import Settings
from caveat.lsp_server.suggestions import Suggestion
from caveat.lsp_server.text import LineChange, Text
from caveat.lsp_server.tracked_lines import Block, TrackedLine, TrackedLines

_SUGGESTIONS_KEPT = 4  # An editor can still be showing an older one.
_MOST_ACCEPTANCES, _MOST_DELETIONS = 1000, 200
_MOST_UNJUDGED = 8
_LINES_OF_A_BLOCK = 3  # in a suggestion that nobody asked for


def file_of(uri: str) -> Path | None:
    path = to_fs_path(uri) if uri.startswith("file:") else None
    return Path(path) if path and "\0" not in path else None


def _place_of(path: str) -> Path | None:
    """A notebook's cell, or a file as git had it, has another scheme but its file's path."""
    return file_of(f"file://{quote(path)}") if path.startswith("/") else None


@dataclass(frozen=True)
class Acceptance:
    suggestion: Suggestion
    tracked: TrackedLine  # Its row follows the line, also after an edit of it.
    text: str  # that this line gained


class Document:
    def __init__(self, item: types.TextDocumentItem, encoding: str) -> None:
        self.uri, self.version = item.uri, item.version
        self.language_id = str(getattr(item.language_id, "value", item.language_id))
        self.path = unquote(urlsplit(item.uri).path)
        self.file = file_of(item.uri)
        self.place = self.file or _place_of(self.path)
        self.text = Text(item.text, encoding)
        self.tracked_lines = TrackedLines()
        self.published: list[types.Diagnostic] = []
        self.edits = 0  # Unlike the version, it is not the client's word.
        self.edited_row: int | None = None  # by the last edit
        self.examining: asyncio.Future[None] | None = None
        self.judging: asyncio.Future[None] | None = None
        self.unjudged: deque[Block] = deque(maxlen=_MOST_UNJUDGED)  # that the large model is yet to see
        self.acceptances: deque[Acceptance] = deque(maxlen=_MOST_ACCEPTANCES)  # that are yet to be counted
        self._deleted: deque[tuple[int, list[str]]] = deque(
            maxlen=_MOST_DELETIONS
        )  # lines before each of a run
        self._standing: list[Suggestion] = []
        self._recent: deque[Suggestion] = deque(maxlen=_SUGGESTIONS_KEPT)

    @property
    def language(self) -> Language:
        """The editor's word for it, unless the file's name says more."""
        declared, by_name = named(self.language_id), of_file(PurePosixPath(self.path), self.text.line(0))
        return declared if declared.suffixes or not by_name.suffixes else by_name

    def enabled_by(self, settings: Settings) -> bool:
        disabled = {name.lower() for name in settings.disabled_languages}
        return (
            settings.enabled
            and not disabled & {self.language_id.lower(), self.language.name}
            and self.language_id != "dotenv"
        )

    def change(self, change: types.TextDocumentContentChangeEvent) -> types.Position:
        """Returns the end of the last line that changed, which is where the cursor most likely is."""
        self.edits += 1
        for tracked in self.tracked_lines.live:
            tracked.fixes.clear()  # Their places are those of the earlier text.
        touched, changed = self.text.apply(change)
        marked = {
            suggestion.id for suggestion in self._standing if self.tracked_lines.at(suggestion.cursor[0])
        }
        self.tracked_lines.follow(changed, self.language)
        undone = self._undoes_a_deletion(changed)
        standing = []
        for suggestion in self._standing:
            since = suggestion.cursor
            accepted = suggestion.take(touched, changed)
            if accepted is not None:
                standing.append(suggestion)
            if accepted and not undone:
                for tracked in suggestion.tracked_lines(self.text, since, suggestion.id in marked):
                    self._accepted(suggestion, tracked, since[1] if tracked.row == since[0] else 0)
                if suggestion.present == suggestion.text:
                    self._accepted_whole(suggestion)
        self._standing = [suggestion for suggestion in standing if suggestion.present != suggestion.text]
        row = self.edited_row = min(changed.row + max(len(changed.new) - 1, 0), len(self.text) - 1)
        return self.text.position(row, len(self.text.line(row)))

    def _undoes_a_deletion(self, change: LineChange) -> bool:
        """It may bring back the very text that is suggested. If that was an accept, the client says so."""
        undone = change.growth > 0 and (change.row, change.new) in self._deleted
        if change.growth < 0:
            self._deleted.append((change.row, change.old))
        elif change.growth > 0:
            self._deleted.clear()
        return undone

    def _accepted(self, suggestion: Suggestion, tracked: TrackedLine, column: int = 0) -> None:
        self.tracked_lines.add(tracked)
        gained = tracked.text[max(tracked.scored.start, column) : tracked.end]
        self.acceptances.append(Acceptance(suggestion, tracked, gained))

    def _accepted_whole(self, suggestion: Suggestion) -> None:
        rows = (line.record.line - 1 for line in suggestion.completion.lines)
        lines = list(filter(None, map(self.tracked_lines.at, rows)))
        if len(lines) >= (_LINES_OF_A_BLOCK if suggestion.gated else 1) and suggestion.is_first(Block):
            self.await_verdict(Block(lines, suggestion.completion.is_whole))

    def await_verdict(self, block: Block) -> None:
        for tracked in block.lines:
            tracked.block = block
        self.unjudged.append(block)

    def suggest(self, suggestion: Suggestion) -> None:
        self._standing = [*self._standing, suggestion][-_SUGGESTIONS_KEPT:]
        self._recent.append(suggestion)

    def standing_suggestion(self, cursor: tuple[int, int], whole_block: bool) -> Suggestion | None:
        """The newest suggestion that the user has only typed along."""
        for suggestion in reversed(self._standing):
            on_course = suggestion.text.startswith(suggestion.present) and len(suggestion.present) >= len(
                suggestion.selected
            )
            if suggestion.cursor == cursor and on_course and not (whole_block and suggestion.gated):
                return suggestion
        return None

    def withdraw_suggestions(self) -> None:
        self._standing = []

    def accept(self, id: object) -> bool:
        """The client says that a suggestion was accepted, which an edit of one character does not show.

        Returns whether it was one of this document's.
        """
        for suggestion in self._recent:
            for scored in suggestion.completion.lines if suggestion.id == id else ():
                row = scored.record.line - 1
                tracked = self.tracked_lines.at(row)
                accepted = tracked and tracked.end == scored.end and tracked.scored.start == scored.start
                if not accepted and row < len(self.text) and self.text.line(row) == scored.record.text:
                    whole = TrackedLine(row, scored.record.text, scored.end, scored)
                    self._accepted(
                        suggestion, whole, tracked.end if tracked and not tracked.scored.reviewed else 0
                    )
            if suggestion.id == id:
                self._accepted_whole(suggestion)
        return any(suggestion.id == id for suggestion in self._recent)
