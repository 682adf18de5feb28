"""How a line's belief state is labelled, and what a detector's card says of its classifier."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Sampling:
    samples: int = 10
    temperature: float = 1.0
    confident: int = 10  # from so many repetitions
    uncertain: int = 5  # below so many


@dataclass(frozen=True)
class BeliefSpec:
    """The belief classifier, which reads a state of the model's last layer."""

    layer: int
    width: int
    token: str
    probability: bool  # it takes the line's probability too
    sampling: Sampling = field(default_factory=Sampling)  # that labelled its lines
    metrics: dict[str, Any] = field(default_factory=dict)
