"""Measure a detector on held-out lines."""

from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score, brier_score_loss, roc_auc_score

from caveat.core.detectors.card import COMPLETION
from caveat.core.detectors.detector import Detector
from caveat.core.records import Thresholds
from caveat.trainer.batches import Batches
from caveat.trainer.examples import Examples
from caveat.trainer.fit import scores
from caveat.trainer.lines import Lines

_BINS = 15


def risks(detector: Detector, examples: Examples) -> np.ndarray:
    with Batches(detector, examples, 64, examples.folder) as batches:
        return detector.calibrated(scores(detector, batches)[0]).numpy().astype(float)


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


def shown_lines(lines: Lines, risk: np.ndarray, gate: float) -> np.ndarray:
    """The lines that come before their completion's first one that is over the gate or breaks the syntax."""
    shown = (risk <= gate) & ~lines.breaks_syntax & (lines.comment_doubt <= gate)
    for index in np.flatnonzero(~lines.first):
        shown[index] &= shown[index - 1]
    return shown


def share(of: np.ndarray, among: np.ndarray) -> float | None:
    return round(float(of[among].mean()), 4) if among.any() else None


def flagging(lines: Lines, risk: np.ndarray, thresholds: Thresholds) -> dict[str, float | None]:
    flagged = risk >= thresholds.balanced
    return {
        "flagged_wrong": share(lines.wrong, flagged),
        "wrong_flagged": share(flagged, lines.wrong),
        "right_flagged": share(flagged, ~lines.wrong),
    }


def gating(lines: Lines, risk: np.ndarray, thresholds: Thresholds) -> dict[str, float | None]:
    shown, flagged = shown_lines(lines, risk, thresholds.gate), risk >= thresholds.balanced
    return {
        "first_shown": share(shown, lines.first),
        "first_right_ungated": share(~lines.wrong, lines.first),
        "first_right": share(~lines.wrong, shown & lines.first),
        "first_exact": share(lines.exact, shown & lines.first),
        "right_first_shown": share(shown, lines.first & ~lines.wrong),
        "shown_flagged": share(flagged, shown),
        "flagged_wrong": share(lines.wrong, shown & flagged),
        "unflagged_wrong": share(lines.wrong, shown & ~flagged),
    }


def measure(detector: Detector, examples: Examples, lines: Lines) -> dict[str, Any]:
    risk, thresholds = risks(detector, examples), detector.card.thresholds
    in_use = ("gate", gating) if detector.card.role == COMPLETION else ("flags", flagging)
    return {
        "lines": len(risk),
        **ranking(lines.wrong, risk),
        **calibration(lines.wrong, risk),
        in_use[0]: in_use[1](lines, risk, thresholds),
    }
