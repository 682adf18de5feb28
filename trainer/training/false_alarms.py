"""The score from which a line is flagged as broken, set by how much working code that would flag."""

import numpy as np

# Of working lines in `check`. Packages differ, so `balanced` leaves a margin below 1 line in 500.
_OF_WORKING_LINES = {"quiet": 0.0002, "balanced": 0.0005, "strict": 0.015}
# Of the model's own functions that pass their tests, and of their lines. `balanced` aims below 25% and 10%.
_OF_PASSING = {"quiet": (0.05, 0.02), "balanced": (0.2, 0.08), "strict": (0.5, 0.25)}
MARK_PRECISION = 0.8
# No data set has the share of broken code that a check meets, so these are assumed.
BROKEN_FUNCTIONS, BROKEN_LINES = 0.1, 0.01
_TAIL = 0.03
_FEWEST_LINES, _FEWEST_FUNCTIONS = 1000, 30


def reaches_precision(level: float, scores: np.ndarray, wrong: np.ndarray, share: float) -> bool:
    """Whether enough marks from this level on would be right, if this share of the code were broken.

    One false alarm more is counted than was seen, since a small sample may have none by luck.
    """
    hits = share * (scores[wrong] >= level).sum() / max(wrong.sum(), 1)
    false_alarms = (1 - share) * ((scores[~wrong] >= level).sum() + 1) / max((~wrong).sum(), 1)
    return bool(hits >= MARK_PRECISION * (hits + false_alarms))


def check_levels(working: np.ndarray) -> dict[str, float] | None:
    """From working lines' log-odds. Too few exceed these quantiles, so an exponential tail is fitted."""
    if len(working) < _FEWEST_LINES:
        return None
    start = np.quantile(working, 1 - _TAIL)
    scale = (working[working >= start] - start).mean()
    return {name: float(start + scale * np.log(_TAIL / share)) for name, share in _OF_WORKING_LINES.items()}


def levels_by_quantiles(right: np.ndarray) -> dict[str, float]:
    """From any right lines' log-odds, where there are too few of working code."""
    return {name: float(np.quantile(right, 1 - share)) + 1e-3 for name, share in _OF_WORKING_LINES.items()}


def own_levels(scores: np.ndarray, targets: np.ndarray, functions: np.ndarray) -> dict[str, float] | None:
    """All three have an entry for each line. A function passes if all its targets are 0."""
    passing = np.setdiff1d(functions, functions[targets != 0])
    if len(passing) < _FEWEST_FUNCTIONS:
        return None
    highest, lines = (
        [scores[functions == function].max() for function in passing],
        scores[np.isin(functions, passing)],
    )
    return {
        name: float(max(np.quantile(highest, 1 - of_functions), np.quantile(lines, 1 - of_lines)))
        for name, (of_functions, of_lines) in _OF_PASSING.items()
    }
