"""Fit a linear probe: a logistic regression on a few named features, which the hidden states may correct."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.utils.extmath import randomized_svd

from caveat.core.detectors.probes import Probe

_PENALTY = 4.0  # of the named features


@dataclass(frozen=True)
class Labels:
    """Each term of the loss is one row's log-odds, or the difference between those of two rows."""

    rows: np.ndarray
    against: np.ndarray  # the other row, or -1
    targets: np.ndarray  # from 0 to 1
    weights: np.ndarray

    def among(self, kept: np.ndarray) -> "Labels":
        """`kept` has a truth value for each row."""
        own = kept[self.rows] & ((self.against < 0) | kept[self.against])
        return Labels(self.rows[own], self.against[own], self.targets[own], self.weights[own])


class Design:
    """Rows, standardised and reduced once, on which many probes can be fitted quickly."""

    def __init__(
        self, values: np.ndarray, states: np.ndarray, components: int, used: np.ndarray | None = None
    ) -> None:
        """`states` has a flat row for each of `values`. `used` says which of its columns count."""
        states = states.astype(np.float32)
        self._means, self._count = (values.mean(0), states.mean(0)), values.shape[1]
        # The states together vary as much as one named feature does.
        used = np.ones(states.shape[1]) if used is None else used
        self._factors = (
            np.where(values.std(0) > 1e-6, 1 / np.maximum(values.std(0), 0.2), 0),
            (used / np.maximum(states.std(0), 1e-3) / math.sqrt(max(used.sum(), 1))).astype(np.float32),
        )
        scaled = (states - self._means[1]) * self._factors[1]
        size = min(components, *scaled.shape)
        self._basis = (
            randomized_svd(scaled, size, n_iter=2, random_state=0)[2].T if size else np.zeros((0, 0))
        )
        named = (values - self._means[0]) * self._factors[0]
        self.rows = np.hstack([named, scaled @ self._basis, np.ones((len(values), 1))]).astype(float)

    def fit(self, labels: Labels, state_penalty: float, offsets: np.ndarray | float = 0.0) -> np.ndarray:
        """The coefficients of `rows`. With an infinite penalty the states are left out."""
        columns = np.arange(self.rows.shape[1])
        is_state = (columns >= self._count) & (columns < columns[-1])
        used = ~is_state | math.isfinite(state_penalty)
        rows, is_pair = np.ascontiguousarray(self.rows[:, used]), labels.against >= 0
        penalties = np.where(is_state, state_penalty, np.where(columns < self._count, _PENALTY, 1e-3))[used]

        def objective(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
            scores = rows @ coefficients + offsets
            odds = scores[labels.rows] - is_pair * scores[labels.against]
            loss = labels.weights @ (np.logaddexp(0, odds) - labels.targets * odds)
            errors = labels.weights * (expit(odds) - labels.targets)
            of_rows = np.bincount(labels.rows, errors, len(rows))
            of_rows -= np.bincount(labels.against[is_pair], errors[is_pair], len(rows))
            return loss + penalties @ coefficients**2 / 2, of_rows @ rows + penalties * coefficients

        found = np.zeros(len(columns))
        found[used] = minimize(objective, found[used], jac=True, method="L-BFGS-B", tol=1e-6).x
        return found

    def probe(self, coefficients: np.ndarray) -> Probe:
        """The same function of the features as they are."""
        values = coefficients[: self._count] * self._factors[0]
        states = self._basis @ coefficients[self._count : -1] * self._factors[1]
        bias = coefficients[-1:] - values @ self._means[0] - states @ self._means[1]
        return Probe(
            *(part.astype(np.float32) for part in (values, states if states.any() else states[:0], bias))
        )


def added(one: Probe, other: Probe) -> Probe:
    sizes = one.states.size and other.states.size
    states = one.states + other.states if sizes else max(one.states, other.states, key=len)
    return Probe(one.values + other.values, states, one.bias + other.bias)
