"""Count what was shown, accepted, and still there a minute later."""

import asyncio
from collections.abc import Callable, Mapping
from pathlib import Path

from caveat.core.errors import CaveatError
from caveat.core.files.policy import Policy
from caveat.core.files.source import read_source
from caveat.core.stats import Stats, add_stats, read_stats
from caveat.lsp_server.document import Acceptance, Document

SECONDS_TO_KEEP = 60.0
_SECONDS_BEFORE_SAVING = 2.0


class Tally:
    def __init__(
        self,
        report: Callable[[Stats], object],
        warn: Callable[[str], object],
        documents: Mapping[str, Document],
        policy_for: Callable[[Path], Policy],
    ) -> None:
        """`report` gets the sums whenever they have changed."""
        self._report, self._warn, self._documents = report, warn, documents
        self._policy_for = policy_for
        self._new: Stats | None = None

    @property
    def _counts(self) -> Stats:
        if self._new is None:
            self._new = Stats()
            asyncio.get_running_loop().call_later(_SECONDS_BEFORE_SAVING, self.save)
        return self._new

    def save(self) -> None:
        new, self._new = self._new, None
        try:
            self._report(add_stats(new) if new else read_stats())
        except CaveatError as error:
            self._warn(f"what is accepted is not counted: {error}")

    def shown(self) -> None:
        self._counts.shown += 1

    def edit_shown(self) -> None:
        self._counts.edits_shown += 1

    def edit_accepted(self) -> None:
        self._counts.edits_accepted += 1

    def accepted(self, document: Document) -> None:
        """Takes what the document's last edits have accepted."""
        while document.acceptances:
            acceptance = document.acceptances.popleft()
            self._counts.accepted += acceptance.suggestion.is_first("accepted")
            self._counts.characters_accepted += len(acceptance.text)
            asyncio.get_running_loop().call_later(SECONDS_TO_KEEP, self._look_again, document, acceptance)

    def _text_now(self, document: Document, row: int) -> str:
        """Of that row. The document may have been reloaded since; if it is closed, its file counts."""
        if current := self._documents.get(document.uri):
            return current.text.line(row) if row < len(current.text) else ""
        try:
            file = document.file
            return read_source(file) if file and not self._policy_for(file).refusal(file) else ""
        except CaveatError:  # It was deleted, or never saved.
            return ""

    def _look_again(self, document: Document, acceptance: Acceptance) -> None:
        """Typing on after the accepted text does not count as editing it."""
        counts, tracked, suggestion = self._counts, acceptance.tracked, acceptance.suggestion
        kept = acceptance.text in self._text_now(document, tracked.row)
        counts.characters_saved += len(acceptance.text) if kept else 0
        counts.kept += kept and suggestion.is_first("kept")
        line, edited = suggestion.is_first(tracked.scored.written_at), not kept
        edited = edited and suggestion.is_first(("edited", tracked.scored.written_at))
        if tracked.scored.record.flagged:
            counts.squiggled_lines += line
            counts.squiggled_lines_edited += edited
        else:
            counts.other_lines += line
            counts.other_lines_edited += edited
