"""The prompt layouts. A detector's card names the one that it was fitted on, and is always served with it.

A row never changes once it is released: a change of what the model reads needs a new row.
"""

from collections.abc import Callable
from dataclasses import dataclass

from caveat.core.prompt import window
from caveat.core.prompt.window import Window
from caveat.core.syntax.languages import Language

ANCHORED = "anchored-1"


@dataclass(frozen=True)
class Layout:
    """Each function takes a text with LF line ends, an offset in it, and its language."""

    # For a completion. The last argument asks for the window as it will be so many characters of typing on.
    at_cursor: Callable[[str, int, Language, int], Window]
    # For a chunk of written code that begins at the offset.
    above_chunk: Callable[[str, int, Language], Window]


LAYOUTS = {ANCHORED: Layout(window.window_at, window.window_above_chunk)}
