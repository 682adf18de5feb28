"""Whether a new detector is better than the one in use: a paired bootstrap on the same held-out lines."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import roc_auc_score

from caveat.core.detectors.card import DEFECT
from caveat.trainer.evaluation.metrics import draws, interval, resampled_roc_auc
from caveat.trainer.features.lines import Lines

_FEWEST_UNITS = 10  # With fewer, a bootstrap's interval is far too narrow.


@dataclass(frozen=True)
class Gain:
    measure: str  # "roc_auc" or "brier_skill"
    value: float  # the new detector's, less that of the one in use
    interval: list[float]  # 95%
    beats_chance: bool  # On labels that are noise, learning the base rate alone would count as a gain.

    @property
    def shown(self) -> bool:
        return self.beats_chance and self.interval[0] > 0

    @property
    def in_words(self) -> str:
        name = "ROC-AUC" if self.measure == "roc_auc" else "Brier skill"
        return f"{name} {self.value:+.3f}, 95% interval {self.interval[0]:+.3f} to {self.interval[1]:+.3f}"


def units_of(lines: Lines) -> np.ndarray:
    """What is drawn together: tasks or packages; where those are few, passages, completions or lines."""
    choices = lines.group, lines.part, lines.first.cumsum()
    return next((units for units in choices if len(set(units)) >= _FEWEST_UNITS), np.arange(len(lines.wrong)))


def gain_of(role: str, wrong: np.ndarray, units: np.ndarray, new: np.ndarray, old: np.ndarray) -> Gain:
    """Squiggles follow the order of the risks, so a defect detector must rank better. The others' risks are
    used as probabilities, so they must come closer to the labels.
    """
    areas = resampled_roc_auc(wrong, new, units)
    if role == DEFECT:
        measure, value = "roc_auc", roc_auc_score(wrong, new) - roc_auc_score(wrong, old)
        values = areas - resampled_roc_auc(wrong, old, units)
    else:
        closer = (np.square(old - wrong) - np.square(new - wrong)) / wrong.var()
        measure, value = "brier_skill", closer.mean()
        values = np.array([np.average(closer, weights=weights) for weights in draws(units)])
    return Gain(measure, round(float(value), 4), interval(values), interval(areas)[0] > 0.5)
