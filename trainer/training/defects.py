"""Fit a defect detector of the default kind, on one data set or on several."""

from collections.abc import Sequence
from dataclasses import replace

from caveat.core.detectors.card import DEFECT, OTHERS
from caveat.core.detectors.networks.trainable import TrainableDetector
from caveat.core.features.names import DEFECT_FEATURES, PREDICTING_STATES
from caveat.trainer.features.examples import Examples, Mixture
from caveat.trainer.runtime.budget import UNLIMITED, Budget
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.training.batches import Batches
from caveat.trainer.training.config import KINDS
from caveat.trainer.training.initial import TrainSample, new_detector, start_from
from caveat.trainer.training.loop import fit
from caveat.trainer.training.starting_points import PRETRAINED, load_trainable


def fit_defects(
    names: Sequence[str],
    train: Examples | Mixture,
    validation: Examples | Mixture,
    runner: Runner,
    budget: Budget = UNLIMITED,
) -> TrainableDetector:
    """`names` are its features. Without any from inside the model it suits every model."""
    model, kind = runner.model, KINDS["defects"]
    identity = None if {*names} <= {*DEFECT_FEATURES} - {PREDICTING_STATES} else model.identity
    settings = kind.defaults
    start = new_detector(TrainSample(train), kind, names, model.middle_layers, settings, identity, DEFECT)
    if train.author == OTHERS:
        start_from(start, load_trainable(PRETRAINED))
    else:  # On the model's own lines, the states overfit long before they help.
        settings = replace(settings, state_decay=10 * settings.state_decay)
    with (
        Batches(start, train, settings.batch, train.folder) as train_batches,
        Batches(start, validation, settings.batch, train.folder) as validation_batches,
    ):
        return fit(start, train_batches, validation_batches, settings, runner.progress, budget)
