"""Fit shipped detectors on a data set, and put them into the package.

    python recipes/fit_shipped.py DATASET

Completions give the detector of the model that wrote them, and answers the default model's review detector.
The default model's also give the generic ones, so they come first. fit_beliefs.py comes last.
"""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

from sklearn.metrics import log_loss

from caveat.cli.terminal import progress_bar, warn
from caveat.core.detectors.card import COMPLETION, REVIEW
from caveat.core.detectors.networks.trainable import TrainableDetector, trainable_for
from caveat.core.detectors.store import GENERIC, SHIPPED
from caveat.core.features.names import PREDICTING_STATES, RIVALS, STATISTICS, TEXT
from caveat.core.llm.load import load_model
from caveat.core.requests import DEFAULT_MODEL
from caveat.trainer.data.dataset import ANSWERS, read_manifest
from caveat.trainer.evaluation.measurement import record_on_card, risks
from caveat.trainer.features.examples import Splits, examples
from caveat.trainer.features.lines import lines_of
from caveat.trainer.features.parts import wanted_for
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.training.config import DEFAULT_FEATURES, SLIPS, DetectorSpec
from caveat.trainer.training.detectors import fit_new, refine

# These validate best.
ESTIMATORS = {COMPLETION: "mlp", REVIEW: SLIPS}
FEATURES = DEFAULT_FEATURES | {REVIEW: (PREDICTING_STATES, *DEFAULT_FEATURES[REVIEW])}
FOR_ANY_MODEL = {COMPLETION: (STATISTICS, TEXT), REVIEW: (STATISTICS, TEXT, RIVALS)}


def ship(detector: TrainableDetector, name: str) -> None:
    shutil.rmtree(SHIPPED / name, ignore_errors=True)
    detector.save(SHIPPED / name)


def validation_loss(detector: TrainableDetector, data: Splits) -> float:
    return float(log_loss(lines_of(data["validation"]).wrong, risks(detector, data["validation"])))


def main(dataset: Path) -> None:
    manifest = read_manifest(dataset)
    role = REVIEW if manifest.content == ANSWERS else COMPLETION
    model = manifest.model.name if manifest.model else DEFAULT_MODEL
    name = model.rpartition("/")[2].lower().removesuffix("-instruct")
    if role == REVIEW:
        name += "-review"
    with progress_bar() as progress:
        runner = Runner(model, lambda name: load_model(name, progress=progress), progress, warn)
        data = examples(dataset, wanted_for(FEATURES[role], runner.model), runner)
        candidates = [fit_new(DetectorSpec(ESTIMATORS[role], FEATURES[role]), role, data, runner).detector]
        record_on_card(candidates[0], data)
        if model == DEFAULT_MODEL:
            # The two differ in the inner features alone, so the generic one shows what those are worth.
            generic = fit_new(
                DetectorSpec(ESTIMATORS[role], FOR_ANY_MODEL[role]), role, data, runner
            ).detector
            record_on_card(generic, data)
            generic.card = replace(generic.card, model=None)
            ship(generic, GENERIC[role])
        else:
            # The generic one has seen many more lines than a slow model can write.
            candidates.append(refine(trainable_for(runner.model, GENERIC[role], role), data, runner).detector)
            record_on_card(candidates[1], data, GENERIC[role])
        losses = [validation_loss(detector, data) for detector in candidates]
        warn(f"validation losses: {losses}")
        ship(candidates[losses.index(min(losses))], name)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
