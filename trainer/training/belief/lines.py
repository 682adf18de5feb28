"""The sampled lines of a split as columns."""

from dataclasses import dataclass, fields
from itertools import islice

import numpy as np

from caveat.core.belief.classifier import line_log_odds, line_states
from caveat.core.belief.sampling import Sampling
from caveat.trainer.features.examples import Examples
from caveat.trainer.training.belief.labels import counted

_MOST_LINES = 10_000  # of a split, so that memory does not grow with it


@dataclass(frozen=True)
class Sampled:
    """Each field has one entry a line."""

    repetitions: np.ndarray
    wrong: np.ndarray
    weight: np.ndarray  # how many lines it stands for
    group: np.ndarray
    language: np.ndarray
    number: np.ndarray  # its place among those that `counted` yields
    odds: np.ndarray  # the log-odds of its probability
    text: np.ndarray  # [line, feature]
    states: np.ndarray  # [line, layer, width]

    def where(self, chosen: np.ndarray) -> "Sampled":
        return Sampled(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def confident(self, sampling: Sampling) -> np.ndarray:
        return self.repetitions >= sampling.confident

    def decided(self, sampling: Sampling) -> "Sampled":
        """Without the lines between the thresholds."""
        return self.where(self.confident(sampling) | (self.repetitions < sampling.uncertain))

    def fewer(self, sampling: Sampling) -> int:
        """The number of lines in the smaller class."""
        return int(min(self.confident(sampling).sum(), (self.repetitions < sampling.uncertain).sum()))


def sampled(examples: Examples, sampling: Sampling, token: str) -> Sampled:
    rows = []
    for number, (line, count) in enumerate(islice(counted(examples, sampling), _MOST_LINES)):
        states = line_states(line.line_features, token)[line.place].reshape(len(examples.wanted.layers), -1)
        odds = float(line_log_odds(line.line_features)[line.place])
        facts = count, line.wrong, line.weight, line.row.group, line.row.language, number
        rows.append((*facts, odds, line.line_features.lines.values[line.place].copy(), states.copy()))
    if not rows:
        return Sampled(*(np.zeros(0, bool) for _ in fields(Sampled)))
    return Sampled(*(np.array(column) for column in zip(*rows, strict=True)))
