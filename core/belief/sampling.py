"""How a line's belief state is labelled. Making one of these imports no model code."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sampling:
    samples: int = 10
    temperature: float = 1.0
    confident: int = 10  # from so many repetitions
    uncertain: int = 5  # below so many
