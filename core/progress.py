"""How long work tells its caller where it is, and learns that it is no longer wanted."""

from collections.abc import Callable

# What is being done, how much of it is done, and how much there is (0 when unknown).
Progress = Callable[[str, float, float], None]
# Gets one line for the user about something that went less well than it should, but did not fail.
Warn = Callable[[str], object]


def silent(stage: str, done: float, total: float) -> None:
    """Report nothing."""


def ignore_warning(message: str) -> None:
    """Pass no warning on."""


def never() -> bool:
    """For work that nobody cancels."""
    return False
