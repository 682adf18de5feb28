"""The prompt layouts. A detector's card names the one that it was fitted on, and is always served with it.

A row never changes once it is released: a change of what the model reads, or of the vote, needs a new row.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from caveat.core.context.recent import replaced_text, written_text
from caveat.core.context.snippets import Snippet, choose_snippets
from caveat.core.prompt.window import Anchoring, Window, window_at
from caveat.core.requests import Edit
from caveat.core.syntax.languages import Language

ANCHORED, PROJECT, EDITS = "anchored-1", "project-1", "edits-1"
FUNCTION_LAYOUT = "function-1"  # It has no windows: see function_prompt.py.
_ROWS_BELOW = 3  # the cursor, that an edit at the cursor may reach


@dataclass(frozen=True)
class Layout:
    """Its methods take a text with LF line ends, and an offset in it."""

    cursor: Anchoring
    chunk: Anchoring  # Nobody waits for one chunk of a check, and fewer anchors spare rereading.
    uses_project: bool = False  # The prompt has snippets, and the project's n-grams vote.
    uses_edits: bool = False  # The last edits are snippets too. Without any, it makes no difference.

    def at_cursor(self, text: str, offset: int, language: Language, ahead: int = 0) -> Window:
        """With `ahead`, it is anchored as it will be after so many characters of typing."""
        return window_at(text, offset, language, self.cursor, ahead)

    def above_chunk(self, text: str, offset: int, language: Language) -> Window:
        return window_at(text, offset, language, self.chunk)


LAYOUTS = {
    ANCHORED: Layout(Anchoring(1400, 1800), Anchoring(1400, 3600)),
    PROJECT: Layout(Anchoring(1000, 1000), Anchoring(1400, 3600), uses_project=True),
    EDITS: Layout(Anchoring(1000, 1000), Anchoring(1400, 3600), uses_project=True, uses_edits=True),
}


def snippets_for(window: Window) -> tuple[Snippet, ...]:
    if window.sources is None:
        return ()
    own = window.before[window.header : len(window.before) - len(window.left)]
    return choose_snippets(
        window.before, window.after, len(own.encode(errors="replace")), window.sources, window.language
    )


def edit_snippets(window: Window, edits: Sequence[Edit], path: str, row: int) -> tuple[Snippet, ...]:
    """They stand after the other snippets. `row` is the cursor's, and what is typed there changes none."""
    visible = range(row - window.before.count("\n", window.header), row + _ROWS_BELOW)
    texts = written_text(edits, path, visible), replaced_text(edits, path, row)
    return tuple(Snippet("edit", "", text) for text in texts if text)
