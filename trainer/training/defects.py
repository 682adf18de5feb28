"""Fit a new defect detector, on one data set or on several."""

from collections.abc import Sequence

from caveat.core.detectors.card import DEFECT, REVIEW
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
    start_from(start, load_trainable(SHIPPED / GENERIC[REVIEW]))
    with (
        Batches(start, train, hyperparameters.batch, train.folder) as train_batches,
        Batches(start, validation, hyperparameters.batch, train.folder) as validation_batches,
    ):
        return fit(start, train_batches, validation_batches, hyperparameters, runner.progress, budget)
