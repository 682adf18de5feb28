"""Measure a detector on held-out lines."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from caveat.core.detectors.card import COMPLETION, DEFECT
from caveat.core.detectors.networks.trainable import TrainableDetector
from caveat.core.records import Thresholds
from caveat.trainer.data.dataset import TooLittle, read_manifest
from caveat.trainer.evaluation.baselines import baselines
from caveat.trainer.evaluation.gain import Gain, gain_of, units_of
from caveat.trainer.evaluation.metrics import calibration, ranking
from caveat.trainer.features.examples import Examples, Splits
from caveat.trainer.features.lines import Lines, lines_of
from caveat.trainer.training.batches import Batches
from caveat.trainer.training.loop import scores


def risks(detector: TrainableDetector, examples: Examples) -> np.ndarray:
    with Batches(detector, examples, 64, examples.folder) as batches:
        return detector.calibrated(scores(detector, batches)[0]).numpy().astype(float)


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


def measure(detector: TrainableDetector, examples: Examples, lines: Lines) -> dict[str, Any]:
    risk, thresholds = risks(detector, examples), detector.card.thresholds
    in_use = ("gate", gating) if detector.card.role == COMPLETION else ("flags", flagging)
    return {
        "lines": len(risk),
        **ranking(lines.wrong, risk),
        **calibration(lines.wrong, risk),
        in_use[0]: in_use[1](lines, risk, thresholds),
    }


def gain_over(current: TrainableDetector, new: TrainableDetector, test: Examples) -> Gain:
    """For defects, references are left out: they all pass, so knowing a person's style would be a gain."""
    role, every = new.card.role, lines_of(test)
    judged = ~(every.reference & (role == DEFECT))
    lines = every.where(judged)
    if len(set(lines.wrong)) < 2:
        raise TooLittle("the models' answers in the test split lack right or wrong lines: give more data")
    return gain_of(role, lines.wrong, units_of(lines), *(risks(one, test)[judged] for one in (new, current)))


def record_on_card(detector: TrainableDetector, data: Splits, started_from: str | None = None) -> None:
    """Its card then says what it was fitted on, and how it does on the test split."""
    train, test = lines_of(data["train"]), lines_of(data["test"])
    others = {name: ranking(test.wrong, score) for name, score in baselines(train, test).items()}
    about = asdict(read_manifest(data["train"].dataset)) | {
        "fitted_lines": len(train.wrong),
        "started_from": started_from,
    }
    detector.card = replace(
        detector.card,
        metrics=measure(detector, data["test"], test) | {"baselines": others},
        data=about,
        number_format=data["train"].number_format,
    )
