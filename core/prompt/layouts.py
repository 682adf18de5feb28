"""The prompt layouts. A detector's card names the one that it was fitted on, and is always served with it.

A row never changes once it is released: a change of what the model reads, or of the vote, needs a new row.
"""

from dataclasses import dataclass

from caveat.core.context.snippets import Snippet, choose_snippets
from caveat.core.prompt.window import Anchoring, Window, window_at
from caveat.core.syntax.languages import Language

ANCHORED, PROJECT = "anchored-1", "project-1"
FUNCTION_LAYOUT = "function-1"  # It has no windows: see function_prompt.py.


@dataclass(frozen=True)
class Layout:
    """Its methods take a text with LF line ends, and an offset in it."""

    cursor: Anchoring
    chunk: Anchoring  # Nobody waits for one chunk of a check, and fewer anchors spare rereading.
    uses_project: bool = False  # The prompt has snippets, and the project's n-grams vote.

    def at_cursor(self, text: str, offset: int, language: Language, ahead: int = 0) -> Window:
        """With `ahead`, it is anchored as it will be after so many characters of typing."""
        return window_at(text, offset, language, self.cursor, ahead)

    def above_chunk(self, text: str, offset: int, language: Language) -> Window:
        return window_at(text, offset, language, self.chunk)


LAYOUTS = {
    ANCHORED: Layout(Anchoring(1400, 1800), Anchoring(1400, 3600)),
    PROJECT: Layout(Anchoring(1000, 1000), Anchoring(1400, 3600), uses_project=True),
}


def snippets_for(window: Window) -> tuple[Snippet, ...]:
    if window.sources is None:
        return ()
    own = window.before[window.header : len(window.before) - len(window.left)]
    return choose_snippets(
        window.before, window.after, len(own.encode(errors="replace")), window.sources, window.language
    )
