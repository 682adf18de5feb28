"""The chance that a candidate is an edit which the user will make. recipes/fit_next_edits.py fits it.

Boosted trees rank all candidates by their rules and places. For the best few, a logistic regression then adds
what the language model says, if that answers in time.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from caveat.core.edits.surroundings import Features
from caveat.core.numerics import sigmoid

WEIGHTS = Path(__file__).with_name("detector.safetensors")
SHOWN = 0.75  # the least chance of an edit that is offered


def table_of(rows: Sequence[Features]) -> np.ndarray:
    """[candidate, feature], in the order of the features' names"""
    names = sorted(rows[0])
    return np.array([[row[name] for name in names] for row in rows], np.float32)


def with_preference(log_odds: float, preference: float | None) -> np.ndarray:
    """The inputs of the regression. `preference` is the model's log-probability of the new line."""
    return np.array([log_odds, preference is not None, np.arcsinh(preference or 0.0), 1], np.float32)


@dataclass(frozen=True)
class EditDetector:
    weights: Mapping[str, np.ndarray]

    def log_odds(self, table: np.ndarray) -> np.ndarray:
        """All trees are walked at once. A leaf is its own child."""
        own, rows = self.weights, np.arange(len(table))[:, None]
        nodes = np.tile(own["roots"], (len(table), 1))
        while (own["left"][nodes] != nodes).any():
            goes_left = table[rows, own["feature"][nodes]] <= own["threshold"][nodes]
            nodes = np.where(goes_left, own["left"][nodes], own["right"][nodes])
        return own["value"][nodes].sum(axis=1) + own["bias"]

    def chance(self, log_odds: float, preference: float | None) -> float:
        return float(sigmoid(with_preference(log_odds, preference) @ self.weights["regression"]))

    @property
    def confirmed(self) -> float:
        """The chance of an edit that follows from a changed definition, where the checker complains."""
        return float(self.weights["confirmed"][0])


@cache
def shipped_detector() -> EditDetector:
    return EditDetector(load_file(WEIGHTS))
