"""Rank real names by how like an invented one they are."""

import difflib
import re
from collections.abc import Callable, Iterable

_SHORTEST = 4  # letters of a name whose spelling alone makes it a hint


def _plain(name: str) -> str:
    return name.replace("_", "").lower()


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


def _is_a_slip(invented: str, name: str) -> bool:
    """One letter too many or too few, or two that have changed places. `get_x` is no slip for `set_x`."""
    shorter, longer = sorted((invented, name), key=len)
    if len(shorter) < _SHORTEST or invented[0] != name[0]:
        return False
    if len(shorter) == len(longer):
        return any(
            name == invented[:n] + invented[n + 1] + invented[n] + invented[n + 2 :]
            for n in range(len(name) - 1)
        )
    return any(shorter == longer[:n] + longer[n + 1 :] for n in range(len(longer)))


def misspelt(invented: str, names: Iterable[str]) -> str:
    """The one real name that it misspells, or runs on from as `joinpath` does from `join`; or none."""
    plain, real = _plain(invented), {name: _plain(name) for name in nearest_names(invented, names)}
    tests: list[Callable[[str], bool]] = [
        lambda name: real[name] == plain,
        lambda name: _is_a_slip(plain, real[name]),
        lambda name: (
            len(name) >= _SHORTEST and bool(re.fullmatch(rf"{re.escape(name)}[a-z]{{3,}}", invented))
        ),
    ]
    found = next(filter(None, (list(filter(test, real)) for test in tests)), [""])
    return found[0] if len(found) == 1 and found[0] != invented else ""


def related_names(invented: str, names: Iterable[str]) -> list[str]:
    """Those that share a word with it, or its start. `encode` has neither with `decode`."""
    return [
        name
        for name in nearest_names(invented, names)
        if shares_a_word(invented, name) or (len(name) > 2 and _plain(name)[:3] == _plain(invented)[:3])
    ]
