"""The time that a run may take, shared out among its stages."""

import math
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Budget:
    seconds: float = math.inf
    end: float = math.inf  # on the monotonic clock

    @classmethod
    def of(cls, minutes: float | None) -> "Budget":
        return cls() if minutes is None else cls(60 * minutes, time.monotonic() + 60 * minutes)

    @property
    def left(self) -> float:
        """In seconds."""
        return max(self.end - time.monotonic(), 0.0)

    def share(self, fraction: float) -> "Budget":
        """Of what is left."""
        return Budget(fraction * self.left, time.monotonic() + fraction * self.left)


UNLIMITED = Budget()
