"""What suggestions are worth to a typist who writes the author's code again, and accepts what is right."""

import re
from dataclasses import astuple, dataclass

from caveat.core.pipelines.partial import is_worth_showing


@dataclass(frozen=True)
class Typing:
    """Counts, which add up over passages."""

    characters: int = 0  # that had to be written
    pauses: int = 0
    shown: int = 0
    right: int = 0
    accepts: int = 0
    saved: int = 0

    def __add__(self, other: "Typing") -> "Typing":
        return Typing(*(ours + theirs for ours, theirs in zip(astuple(self), astuple(other), strict=True)))

    @property
    def share_right(self) -> float:
        return self.right / max(self.shown, 1)

    @property
    def share_saved(self) -> float:
        return self.saved / max(self.characters, 1)

    @property
    def net_share_saved(self) -> float:
        """Each accept costs a key."""
        return (self.saved - self.accepts) / max(self.characters, 1)


def keystrokes(text: str) -> int:
    """The editor indents a new line by itself."""
    return len(re.sub(r"\n[ \t]*", "\n", text))


def is_right(suggestion: str, wanted: str) -> bool:
    """It is what the author wrote next, to the letter, it ends at a whole word, and it is worth a key."""
    inside_a_word = re.fullmatch(r"\w\w", wanted[max(len(suggestion) - 1, 0) :][:2])
    return wanted.startswith(suggestion) and not inside_a_word and is_worth_showing(suggestion)


def accepted(suggestion: str, wanted: str) -> str:
    """All of it if that is right; or else its right lines, since editors can accept line by line."""
    lines = suggestion.split("\n")
    parts = ("\n".join(lines[:count]).rstrip() for count in range(len(lines) - 1, 0, -1))
    return next((part for part in (suggestion, *parts) if is_right(part, wanted)), "")
