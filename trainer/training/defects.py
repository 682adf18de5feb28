"""Fit a defect detector, or its half for others' code, on one data set or on several."""

import copy
from collections.abc import Sequence
from dataclasses import replace

import torch

from caveat.core.detectors.card import DEFECT, REVIEW, Calibration
from caveat.core.detectors.networks.trainable import TrainableDetector, load_trainable
from caveat.core.detectors.store import GENERIC, SHIPPED
from caveat.core.features.names import PREDICTING_STATES
from caveat.trainer.features.examples import Examples, Mixture
from caveat.trainer.runtime.budget import UNLIMITED, Budget
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.training.batches import Batches
from caveat.trainer.training.config import KINDS, Hyperparameters
from caveat.trainer.training.initial import TrainSample, new_detector, start_from
from caveat.trainer.training.loop import fit


def fit_defects(
    names: Sequence[str],
    train: Examples | Mixture,
    validation: Examples | Mixture,
    runner: Runner,
    hyperparameters: Hyperparameters | None = None,
    budget: Budget = UNLIMITED,
) -> TrainableDetector:
    """`names` are its features. Without hidden states it suits any model."""
    model, hyperparameters = runner.model, hyperparameters or KINDS["defects"].defaults
    identity = model.identity if PREDICTING_STATES in names else None
    start = new_detector(
        TrainSample(train), KINDS["defects"], names, model.middle_layers, hyperparameters, identity, DEFECT
    )
    return _fitted(start, train, validation, runner, hyperparameters, budget)


def refit_for_others(
    detector: TrainableDetector, train: Examples | Mixture, validation: Examples | Mixture, runner: Runner
) -> TrainableDetector:
    """Its members for others' code start anew, on data sets of such code. It scores completions as before."""
    torch.manual_seed(0)
    start, fresh = copy.deepcopy(detector), TrainableDetector(detector.card)
    start.card = replace(start.card, calibration=Calibration())
    for number in start.card.members_for(own=False):
        start.members[number] = fresh.members[number]
    return _fitted(start, train, validation, runner, KINDS["defects"].defaults, UNLIMITED)


def _fitted(
    start: TrainableDetector,
    train: Examples | Mixture,
    validation: Examples | Mixture,
    runner: Runner,
    hyperparameters: Hyperparameters,
    budget: Budget,
) -> TrainableDetector:
    start_from(start, load_trainable(SHIPPED / GENERIC[REVIEW]))
    with (
        Batches(start, train, hyperparameters.batch, train.folder) as train_batches,
        Batches(start, validation, hyperparameters.batch, train.folder) as validation_batches,
    ):
        return fit(start, train_batches, validation_batches, hyperparameters, runner.progress, budget)
