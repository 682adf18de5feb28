"""A detector as it is served: from the features of some lines to each one's calibrated risk and belief."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from caveat.core.belief.classifier import TOKENS, confidence, line_log_odds, line_states
from caveat.core.belief.verdict import belief_of
from caveat.core.detectors.card import DEFECT, Card
from caveat.core.detectors.probes import FunctionProbes
from caveat.core.detectors.scorers import SCORERS, Inputs, Member, Scores
from caveat.core.errors import CaveatError
from caveat.core.features.line_features import LineFeatures, with_counts
from caveat.core.features.votes import VOTED_LOG_ODDS
from caveat.core.numerics import sigmoid, standardised
from caveat.core.records import Belief


@dataclass(frozen=True)
class LineScore:
    risk: float
    step: int  # of the decoding: the token where the line most likely goes wrong
    chances: tuple[float, ...] = ()  # that each token is right, if those before it are


def inputs_of(card: Card, weights: Mapping[str, np.ndarray], features: LineFeatures) -> Inputs:
    """What a detector's networks get, in serving and in training alike."""

    def scaled(kind: str, values: np.ndarray) -> np.ndarray:
        return standardised(values, weights[f"{kind}_scale.mean"], weights[f"{kind}_scale.spread"])

    wanted = card.features
    states = np.hstack([features.tokens.values[:, :0], *(features.inner[name] for name in wanted.inner)])
    if states.shape[1] != wanted.state_size:
        raise CaveatError("the detector is damaged: its features are not of this model's size")
    return Inputs(
        scaled("token", features.tokens.pick(wanted.tokens)),
        (scaled("state", states) @ weights["basis"]).astype(np.float16).astype(np.float32),
        features.tokens.pick((VOTED_LOG_ODDS if VOTED_LOG_ODDS in wanted.tokens else "log_odds",))[:, 0],
        np.array([line for line, span in enumerate(features.spans) for _ in span.steps]),
        scaled("line", features.lines.pick(wanted.lines)),
    )


def numpy_scorer(card: Card, weights: Mapping[str, np.ndarray]) -> Callable[[Inputs], Scores]:
    scorer = SCORERS[card.estimator.kind]

    def mean(inputs: Inputs) -> Scores:
        members = (Member(weights, f"members.{n}") for n in range(card.estimator.members))
        lines, tokens = zip(*(scorer(member, inputs) for member in members), strict=True)
        return np.mean(lines, axis=0), np.mean(tokens, axis=0)

    return mean


@dataclass(frozen=True, eq=False)
class Detector:
    card: Card
    weights: Mapping[str, np.ndarray]  # float32, by their names in the stored file
    scorer: Callable[[Inputs], Scores]  # the members' mean scores, before calibration
    name: str = ""

    @cached_property
    def probes(self) -> FunctionProbes:
        """Of a detector that judges whole functions."""
        assert self.card.function
        return FunctionProbes.of(self.card.function, self.weights)

    def _scores(self, features: LineFeatures) -> Scores:
        features = with_counts(features) if self.card.role == DEFECT else features
        return self.scorer(inputs_of(self.card, self.weights, features))

    def log_odds(self, features: LineFeatures) -> list[float]:
        """One for each of the spans, before calibration."""
        return list(map(float, self._scores(features)[0]))

    def predict(self, features: LineFeatures) -> list[LineScore]:
        """One for each of the spans."""
        lines, tokens = self._scores(features)
        calibration = self.card.calibration
        risks = sigmoid(calibration.slope * lines.astype(float) + calibration.intercept)
        scores, chances = [], iter(sigmoid(tokens.astype(float)).tolist())
        for span, risk in zip(features.spans, risks.tolist(), strict=True):
            in_line, first_wrong, right_so_far = tuple(islice(chances, len(span.steps))), {}, 1.0
            for step, right in zip(span.steps, in_line, strict=True):
                first_wrong[step], right_so_far = right_so_far * (1 - right), right_so_far * right
            scores.append(LineScore(risk, max(first_wrong, key=first_wrong.__getitem__), in_line))
        return scores

    def beliefs(self, features: LineFeatures) -> list[Belief]:
        """One for each of the spans."""
        spec = self.card.belief
        if spec is None:
            return [belief_of(span.probability) for span in features.spans]
        states = line_states(features, spec.token)[
            :, -spec.width :
        ]  # The last layer is the last that was read.
        odds = confidence(spec, self.weights, states, line_log_odds(features))
        return ["confident" if value > 0 else "uncertain" for value in odds]

    def check_shapes(self) -> None:
        """Raises a KeyError or a ValueError unless the weights fit the card. It scores a token of zeros."""
        wanted, spec = self.card.features, self.card.belief
        sizes = {"token": len(wanted.tokens), "line": len(wanted.lines), "state": wanted.state_size}
        shapes: dict[str, tuple[int, ...]] = {
            f"{kind}_scale.{part}": (size,) for kind, size in sizes.items() for part in ("mean", "spread")
        }
        shapes |= {"basis": (wanted.state_size, wanted.components)} | (
            {"belief.mean": (spec.width,)} if spec else {}
        )
        for name, shape in shapes.items():
            if self.weights[name].shape != shape:
                raise ValueError(f"{name} is not of the shape {shape}")

        def zeros(*shape: int) -> np.ndarray:
            return np.zeros((1, *shape), np.float32)

        inputs = Inputs(
            zeros(sizes["token"]), zeros(wanted.components), zeros(), np.array([0]), zeros(sizes["line"])
        )
        self.scorer(inputs)
        if self.card.function:
            FunctionProbes.of(self.card.function, self.weights)
        if spec:
            confidence(spec, self.weights, TOKENS[spec.token](zeros(1, spec.width)), zeros())
