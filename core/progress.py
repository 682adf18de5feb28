"""How long work tells its caller where it is."""

from collections.abc import Callable

# What is being done, how much of it is done, and how much there is (0 when unknown).
Progress = Callable[[str, float, float], None]


def silent(stage: str, done: float, total: float) -> None:
    """Report nothing."""
