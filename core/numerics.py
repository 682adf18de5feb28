"""The few functions of neural networks that serving needs, in numpy."""

import numpy as np

SIGMAS = 8.0  # A feature far outside what was seen in training must not decide alone.
_LARGEST_HALF = 6e4
_GROUPS = 1024


def logsumexp(values: np.ndarray) -> float:
    peak = values.max(initial=-np.inf)
    # The floor keeps the exponentials from becoming subnormal, which is slow.
    return float(peak + np.log(np.exp(np.maximum(values - peak, -80)).sum())) if values.size else -np.inf


def top(values: np.ndarray, count: int) -> np.ndarray:
    """The indices of the largest values, the largest first, and the lower index first in a tie."""
    # The peaks of some groups give a floor that few values pass, far sooner than a partition of them all.
    grouped = count < _GROUPS < len(values)
    peaks = values[len(values) % _GROUPS :].reshape(-1, _GROUPS).max(0) if grouped else values
    floor = np.partition(peaks, -count)[-count] if count < len(peaks) else -np.inf
    indices = np.flatnonzero(values >= floor)
    return indices[np.argsort(-values[indices], kind="stable")[:count]]


def log_sigmoid(x: np.ndarray) -> np.ndarray:
    return -np.logaddexp(0, -x)


def sigmoid(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


def gelu(x: np.ndarray) -> np.ndarray:
    """The exact form. numpy has no erf, so this is formula 7.1.26 of Abramowitz and Stegun (error 2e-7)."""
    z = np.minimum(np.abs(x) * 0.5**0.5, 8)
    t = 1 / (1 + 0.3275911 * z)
    series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))))
    return 0.5 * (x + np.abs(x) * (1 - series * np.exp(-z * z)))


def standardised(values: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
    return np.clip((values.astype(np.float32) - mean) / spread, -SIGMAS, SIGMAS)


def as_half(values: np.ndarray) -> np.ndarray:
    return np.clip(values, -_LARGEST_HALF, _LARGEST_HALF).astype(np.float16)
