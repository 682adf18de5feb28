"""Fit the shipped defect detectors on the data sets of defect_datasets.py, and put them into the package.

    python -m recipes.fit_defects WORK

The model's own completions take hours to generate and test. If WORK has none, the detectors that
score them stay as they are shipped.
"""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks.defects import held_out, mixture
from caveat.cli.terminal import progress_bar, warn
from caveat.core.detectors.card import DEFECT, MODEL, OTHERS
from caveat.core.detectors.networks.trainable import TrainableDetector
from caveat.core.detectors.store import GENERIC, SHIPPED
from caveat.core.features.names import DEFECT_FEATURES
from caveat.core.llm.load import load_model
from caveat.core.requests import DEFAULT_MODEL
from caveat.trainer.data.dataset import read_manifest
from caveat.trainer.data.splits import SPLITS
from caveat.trainer.evaluation.defects import defect_lines, roc_auc
from caveat.trainer.experiments.defect_comparison import WITHOUT_STATES, of_detector
from caveat.trainer.features.examples import Splits
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.training.defects import fit_defects
from caveat.trainer.training.starting_points import load_trainable
from recipes.fit_shipped import ship

FEATURES = {"smollm2-360m-defect": DEFECT_FEATURES, GENERIC[DEFECT]: WITHOUT_STATES}


def fitted(
    name: str, features: Sequence[str], author: str, data: dict[str, Splits], runner: Runner
) -> TrainableDetector:
    train, validation, test = (mixture(data, split, author) for split in SPLITS)
    if not train.sources:
        return load_trainable(SHIPPED / name, author)
    detector, lines = fit_defects(features, train, validation, runner), defect_lines(test)
    figure = roc_auc(lines.edited, of_detector(detector).scores(test, lines), lines.exercise)
    assert figure
    detector.card = replace(
        detector.card,
        number_format=runner.model.backend.number_format,
        data={source.dataset.name: read_manifest(source.dataset).splits for source in train.sources},
        metrics={"lines": figure.count, "roc_auc": figure.value},
    )
    return detector


def main(work: Path) -> None:
    with progress_bar() as progress:
        runner = Runner(DEFAULT_MODEL, lambda name: load_model(name, progress=progress), progress, warn)
        data = held_out(work, runner)
        for name, features in FEATURES.items():
            for_others, for_model = (
                fitted(name, features, author, data, runner) for author in (OTHERS, MODEL)
            )
            ship(for_others, SHIPPED / name, for_model)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
