"""Fit shipped detectors on a data set of the default model's, and put them into the package.

    python recipes/fit_shipped.py DATASET

Completions give the completion detectors, and answers the weights that a new defect detector starts from.
Each model keeps its belief classifier, which fit_beliefs.py makes.
"""

import copy
import shutil
import sys
from dataclasses import replace
from pathlib import Path

from sklearn.metrics import log_loss

from caveat.cli.terminal import progress_bar, warn
from caveat.core.detectors.card import COMPLETION, REVIEW
from caveat.core.detectors.networks.trainable import TrainableDetector
from caveat.core.detectors.store import GENERIC, SHIPPED
from caveat.core.features.names import RIVALS, STATISTICS, TEXT
from caveat.core.llm.load import load_model
from caveat.core.requests import DEFAULT_MODEL
from caveat.trainer.data.dataset import ANSWERS, read_manifest
from caveat.trainer.evaluation.measurement import record_on_card, risks
from caveat.trainer.features.examples import Splits, examples
from caveat.trainer.features.lines import lines_of
from caveat.trainer.features.shards import spec_for
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.training.config import DEFAULT_FEATURES, SLIPS, DetectorSpec
from caveat.trainer.training.detectors import fit_new
from caveat.trainer.training.starting_points import PRETRAINED, load_trainable

ESTIMATOR = "mlp"  # It validates best.
FEATURES, FOR_ANY_MODEL = DEFAULT_FEATURES[COMPLETION], (STATISTICS, TEXT)
OTHER_SIZES = ("smollm2-135m", "smollm2-1.7b")  # They get the generic detector, beside their own classifier.


def ship(detector: TrainableDetector, folder: Path, companion: TrainableDetector | None = None) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    detector.save(folder, companion)


def ship_in_place(fitted: TrainableDetector, name: str) -> None:
    """Of the one of this name: for the same model, and with its belief classifier."""
    detector, old = copy.deepcopy(fitted), load_trainable(SHIPPED / name)
    detector.card = replace(detector.card, model=old.card.model)
    detector.believe_as(old.belief)
    ship(detector, SHIPPED / name)


def validation_loss(detector: TrainableDetector, data: Splits) -> float:
    return float(log_loss(lines_of(data["validation"]).wrong, risks(detector, data["validation"])))


def pretrain(dataset: Path, runner: Runner) -> None:
    names = (STATISTICS, TEXT, RIVALS)
    data = examples(dataset, spec_for(names, runner.model), runner)
    detector = fit_new(DetectorSpec(SLIPS, names), REVIEW, data, runner).detector
    record_on_card(detector, data)
    detector.card = replace(detector.card, model=None)
    ship(detector, PRETRAINED)


def main(dataset: Path) -> None:
    with progress_bar() as progress:
        runner = Runner(DEFAULT_MODEL, lambda name: load_model(name, progress=progress), progress, warn)
        if read_manifest(dataset).content == ANSWERS:
            pretrain(dataset, runner)
            return
        data = examples(dataset, spec_for(FEATURES, runner.model), runner)
        # The two differ in the inner features alone, so the generic one shows what those are worth.
        specs = (DetectorSpec(ESTIMATOR, features) for features in (FOR_ANY_MODEL, FEATURES))
        generic, own = (fit_new(spec, COMPLETION, data, runner).detector for spec in specs)
        losses = {detector: validation_loss(detector, data) for detector in (generic, own)}
        warn("validation loss without and with the inner features: {:.4f}, {:.4f}".format(*losses.values()))
        best = min(losses, key=losses.__getitem__)
        for detector in {generic, best}:
            record_on_card(detector, data)
        ship_in_place(best, "smollm2-360m")
        ship_in_place(generic, GENERIC[COMPLETION])
        generic.card = replace(generic.card, metrics={})  # They are not these models' figures.
        for name in OTHER_SIZES:
            ship_in_place(generic, name)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
