"""The linear probes with which a detector judges whole functions. They are stored beside its line network."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from caveat.core.detectors.card import FunctionSpec
from caveat.core.features.functions import POOLINGS, FunctionFeatures
from caveat.core.numerics import sigmoid
from caveat.core.records import Belief

PREFIX = "function."


@dataclass(frozen=True)
class Probe:
    values: np.ndarray  # a weight for each named feature
    states: np.ndarray  # and one for each number of the states. Without any, it suits every model.
    bias: np.ndarray

    def log_odds(self, values: np.ndarray, states: np.ndarray) -> np.ndarray:
        """One for each row of both."""
        flat = states.reshape(len(values), -1).astype(np.float32)
        return values @ self.values + self.bias + (flat @ self.states if self.states.size else 0)


@dataclass(frozen=True)
class FunctionProbes:
    spec: FunctionSpec
    failure: Probe  # that the function is wrong
    blame: Probe  # that a line is the wrong one, if the function is
    agreement: Probe  # that two of the model's attempts at the function would return the same

    @classmethod
    def of(cls, spec: FunctionSpec, weights: Mapping[str, np.ndarray]) -> "FunctionProbes":
        """Raises a KeyError or a ValueError unless the weights fit the spec."""
        size, probes = len(spec.layers) * spec.width, []
        for name, values, states in (
            ("failure", spec.values, len(POOLINGS) * size),
            ("blame", spec.lines, size),
            ("agreement", spec.values, len(POOLINGS) * size),
        ):
            probe = Probe(*(weights[f"{PREFIX}{name}.{part}"] for part in ("values", "states", "bias")))
            if (probe.values.shape, probe.bias.shape) != ((len(values),), (1,)) or probe.states.shape not in (
                (states,),
                (0,),
            ):
                raise ValueError(f"the probe {name} is not of its size")
            probes.append(probe)
        return cls(spec, *probes)

    @property
    def weights(self) -> dict[str, np.ndarray]:
        return {
            f"{PREFIX}{name}.{part}": np.asarray(array, np.float32)
            for name in ("failure", "blame", "agreement")
            for part, array in vars(getattr(self, name)).items()
        }

    def _of_function(self, probe: Probe, features: FunctionFeatures) -> float:
        return float(probe.log_odds(features.values.pick(self.spec.values), features.states)[0])

    def score(self, features: FunctionFeatures) -> float:
        """Before calibration."""
        return self._of_function(self.failure, features)

    def risk(self, features: FunctionFeatures) -> float:
        line = self.spec.calibration
        return round(float(sigmoid(np.array(line.slope * self.score(features) + line.intercept))), 4)

    def sureness(self, features: FunctionFeatures) -> float:
        return self._of_function(self.agreement, features)

    def belief(self, features: FunctionFeatures) -> Belief:
        return "confident" if self.sureness(features) > 0 else "uncertain"

    def line_risks(self, features: FunctionFeatures, rows: set[int]) -> dict[int, float]:
        """Of these rows, the riskiest first. That one has the function's risk, and the others their share."""
        blame = self.blame.log_odds(features.lines.pick(self.spec.lines), features.line_states).tolist()
        asked = sorted((-value, row) for value, row in zip(blame, features.rows, strict=True) if row in rows)
        risk = self.risk(features)
        return {row: round(risk * float(np.exp(asked[0][0] - value)), 4) for value, row in asked}
