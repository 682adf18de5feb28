"""Metrics of scores against labels. They know nothing of detectors or data sets."""

from collections.abc import Iterator

import numpy as np
from sklearn.metrics import (
    accuracy_score,
    average_precision_score,
    brier_score_loss,
    confusion_matrix,
    log_loss,
    precision_recall_fscore_support,
    roc_auc_score,
)

_RESAMPLES = 1000
_BINS = 15


def ranking(wrong: np.ndarray, score: np.ndarray) -> dict[str, float]:
    return {
        "roc_auc": round(float(roc_auc_score(wrong, score)), 4),
        "pr_auc": round(float(average_precision_score(wrong, score)), 4),
        "pr_auc_right": round(float(average_precision_score(~wrong, -score)), 4),
    }


def calibration(wrong: np.ndarray, risk: np.ndarray) -> dict[str, float]:
    """The expected calibration error over equal-width bins, and the Brier skill over the base rate."""
    bins = np.minimum((risk * _BINS).astype(int), _BINS - 1)
    error = np.abs(np.bincount(bins, risk - wrong)).sum() / len(wrong)
    skill = 1 - brier_score_loss(wrong, risk) / wrong.var()
    return {"calibration_error": round(float(error), 4), "brier_skill": round(float(skill), 4)}


def pr_auc(wrong: np.ndarray, score: np.ndarray) -> float | None:
    """None where the lines are of one class."""
    return round(float(average_precision_score(wrong, score)), 4) if 0 < wrong.sum() < len(wrong) else None


def rejection_area(wrong: np.ndarray, score: np.ndarray, most: float = 1.0) -> float:
    """The mean share of right lines among those kept, as up to `most` are rejected, the riskiest first.

    Lines with equal scores are rejected in no particular order, so each counts as their mean.
    """
    _, ties, counts = np.unique(score, return_inverse=True, return_counts=True)
    right = np.repeat(np.bincount(ties, ~wrong) / counts, counts)
    kept = right.cumsum() / np.arange(1, len(right) + 1)
    return float(kept[-max(int(most * len(right)), 1) :].mean())


def rejection_ratio(wrong: np.ndarray, score: np.ndarray, most: float = 1.0) -> float:
    """The same area on a scale from chance, 0, to an oracle, 1."""
    chance, oracle = 1 - wrong.mean(), rejection_area(wrong, wrong, most)
    return (
        float((rejection_area(wrong, score, most) - chance) / (oracle - chance)) if oracle > chance else 0.0
    )


def draws(groups: np.ndarray) -> Iterator[np.ndarray]:
    """A bootstrap over tasks or packages: how often each line is drawn. The same for every estimator."""
    names, group_of = np.unique(groups, return_inverse=True)
    rng = np.random.default_rng(0)
    for _ in range(_RESAMPLES):
        yield np.bincount(rng.integers(len(names), size=len(names)), minlength=len(names))[group_of]


def resampled_pr_auc(wrong: np.ndarray, score: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """One for each draw; NaN where it has no wrong line. Unlike scikit-learn, it sorts only once."""
    _, ties = np.unique(-score, return_inverse=True)
    values = []
    for weights in draws(groups):
        hits, lines = np.bincount(ties, weights * wrong), np.bincount(ties, weights)
        precision = hits.cumsum() / np.maximum(lines.cumsum(), 1)
        values.append(hits @ precision / hits.sum() if hits.any() else np.nan)
    return np.array(values)


def interval(values: np.ndarray) -> list[float]:
    return [round(float(end), 4) for end in np.nanpercentile(values, [2.5, 97.5])]


def line_metrics(wrong: np.ndarray, score: np.ndarray, risk: np.ndarray) -> dict[str, float]:
    """`score` ranks the lines, and `risk` is the same, calibrated. A line is flagged from a risk of 0.5."""
    flagged = risk >= 0.5
    precision, recall, f1, _ = precision_recall_fscore_support(
        wrong, flagged, average="binary", zero_division=0
    )
    more = {
        "f1": f1,
        "precision": precision,
        "recall": recall,
        "accuracy": accuracy_score(wrong, flagged),
        "log_loss": log_loss(wrong, risk),
        "rejection_area": rejection_area(wrong, score),
        "rejection_area_50": rejection_area(wrong, score, 0.5),
        "rejection_ratio": rejection_ratio(wrong, score),
        "rejection_ratio_50": rejection_ratio(wrong, score, 0.5),
    }
    return (
        ranking(wrong, score)
        | {name: round(float(value), 4) for name, value in more.items()}
        | calibration(wrong, risk)
    )


def function_metrics(failed: np.ndarray, risk: np.ndarray) -> dict[str, object]:
    """The confusion matrix has passing and failing functions as rows, and below and from 0.5 as columns."""
    return {
        "roc_auc": round(float(roc_auc_score(failed, risk)), 4),
        "pr_auc": pr_auc(failed, risk),
        "confusion": confusion_matrix(failed, risk >= 0.5, labels=[False, True]).tolist(),
    }


def resampled_roc_auc(wrong: np.ndarray, score: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """One for each draw; a half where it has lines of one class only."""
    _, ties = np.unique(score, return_inverse=True)
    values = []
    for weights in draws(groups):
        hits, others = np.bincount(ties, weights * wrong), np.bincount(ties, weights * ~wrong)
        pairs = hits.sum() * others.sum()
        values.append(hits @ (others.cumsum() - others / 2) / pairs if pairs else 0.5)
    return np.array(values)
