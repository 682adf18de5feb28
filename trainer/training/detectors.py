"""From a data set to a detector: refine one, or fit a new one, with or without a search."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from sklearn.metrics import average_precision_score

from caveat.core.checksums import digest
from caveat.core.detectors.card import DEFECT
from caveat.core.detectors.networks.trainable import TrainableDetector
from caveat.trainer.features.examples import Splits
from caveat.trainer.features.lines import lines_of
from caveat.trainer.runtime.budget import UNLIMITED, Budget
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.training.batches import Batches
from caveat.trainer.training.config import (
    DEFAULT_FEATURES,
    DetectorSpec,
    Hyperparameters,
    kind_for,
    refinement_of,
)
from caveat.trainer.training.defects import fit_defects
from caveat.trainer.training.initial import TrainSample, new_detector
from caveat.trainer.training.loop import fit, scores

if TYPE_CHECKING:
    from caveat.trainer.training.search import Search


@dataclass(frozen=True)
class Fitted:
    detector: TrainableDetector
    search: "Search | None" = None


def _batches(
    start: TrainableDetector, data: Splits, hyperparameters: Hyperparameters
) -> tuple[Batches, Batches]:
    lines_of(data["validation"])  # It refuses a split of one class.
    train, validation = (
        Batches(start, data[split], hyperparameters.batch, data[split].folder)
        for split in ("train", "validation")
    )
    return train, validation


def refine(current: TrainableDetector, data: Splits, runner: Runner, budget: Budget = UNLIMITED) -> Fitted:
    hyperparameters = refinement_of(current.card.estimator.kind)
    train, validation = _batches(current, data, hyperparameters)
    with train, validation:
        detector = fit(current, train, validation, hyperparameters, runner.progress, budget)
    detector.card = replace(detector.card, model=runner.model.identity)
    return Fitted(detector)


def fit_new(
    spec: DetectorSpec,
    role: str,
    data: Splits,
    runner: Runner,
    budget: Budget = UNLIMITED,
    hyperparameters: Hyperparameters | None = None,
) -> Fitted:
    kind, names = kind_for(spec.estimator, role), spec.features or DEFAULT_FEATURES[role]
    if role == DEFECT and not (spec.estimator or spec.trials):
        return Fitted(fit_defects(names, data["train"], data["validation"], runner, budget))
    train_sample, model, hyperparameters, found = (
        TrainSample(data["train"]),
        runner.model,
        hyperparameters or kind.defaults,
        None,
    )

    def start(hyperparameters: Hyperparameters) -> TrainableDetector:
        return new_detector(
            train_sample, kind, names, data["train"].wanted.layers, hyperparameters, model.identity, role
        )

    runner.progress("Preparing", 0, 0)
    train, validation = _batches(start(hyperparameters), data, hyperparameters)

    def objective(hyperparameters: Hyperparameters) -> float:
        hyperparameters = replace(hyperparameters, members=1)
        values, targets = scores(fit(start(hyperparameters), train, validation, hyperparameters), validation)
        return float(average_precision_score(targets, values.nan_to_num()))

    with train, validation:
        if spec.trials:
            from caveat.trainer.training.search import search

            content = [data[split].signature for split in ("train", "validation")]
            kept = (
                data["train"].folder.parent / "searches" / digest(kind.name, names, hyperparameters, content)
            )
            hyperparameters, found = search(
                kind, hyperparameters, objective, spec.trials, kept, budget.share(0.75), runner.progress
            )
        detector = fit(start(hyperparameters), train, validation, hyperparameters, runner.progress, budget)
    return Fitted(detector, found)
