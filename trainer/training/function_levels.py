"""Calibrate a detector of whole functions, and set its thresholds, from its scores of held-out functions."""

import numpy as np
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from caveat.core.detectors.card import Calibration
from caveat.core.records import Thresholds
from caveat.trainer.training.false_alarms import BROKEN_FUNCTIONS, reaches_precision

FEWEST_OF_EACH = 30  # failing functions, and passing ones
# Of passing functions. `balanced` leaves a margin below one in ten, and so does a suspect in others' code.
_OWN = {"quiet": 0.03, "balanced": 0.08, "strict": 0.25}
SUSPECTED = 0.08
_OTHERS = {"quiet": 0.002, "balanced": 0.01, "strict": SUSPECTED}


def levels_for(scores: np.ndarray, failing: np.ndarray, is_own: bool) -> tuple[Calibration, Thresholds]:
    """The model's own blocks fail as often as these do. A mark that lacks its precision is left a suspect."""
    share = float(failing.mean()) if is_own else BROKEN_FUNCTIONS
    fit = LogisticRegression(C=100, class_weight="balanced").fit(scores[:, None], failing)
    line = Calibration(round(float(fit.coef_[0, 0]), 5), round(float(fit.intercept_[0] + logit(share)), 5))
    thresholds = {}
    for name, false_alarms in (_OWN if is_own else _OTHERS).items():
        level = float(np.quantile(scores[~failing], 1 - false_alarms))
        is_sound = name == "strict" or reaches_precision(level, scores, failing, share)
        thresholds[name] = round(float(expit(line.slope * level + line.intercept)), 4) if is_sound else 1.0
    thresholds["quiet"] = max(thresholds["quiet"], thresholds["balanced"])
    return line, Thresholds(**thresholds)
