"""Rank real names by how like an invented one they are."""

import difflib
import re
from collections.abc import Iterable

_ALIKE = 0.65


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+", name) if len(word) > 2}


def shares_a_word(invented: str, name: str) -> bool:
    """As `queue_count` and `pending_count` do, and `dequeue` does not."""
    return bool(_words(invented) & _words(name))


def _likeness(invented: str, name: str) -> float:
    spelling = difflib.SequenceMatcher(None, invented.lower(), name.lower()).ratio()
    begins = len(name) > 3 and invented.lower().startswith(name.lower())  # as `joinpath` does with `join`
    return spelling + (0.25 if begins or shares_a_word(invented, name) else 0.0)


def nearest_names(invented: str, names: Iterable[str]) -> list[str]:
    """The most alike first. Special names are left out, and so are private ones for a public name."""
    hidden = "__" if invented.startswith("_") else "_"
    shown = (name for name in names if not name.startswith(hidden))
    return sorted(shown, key=lambda name: -_likeness(invented, name))


def meant_name(invented: str, names: Iterable[str]) -> str | None:
    """None where no name is close."""
    return next(
        (name for name in nearest_names(invented, names)[:1] if _likeness(invented, name) >= _ALIKE), None
    )
