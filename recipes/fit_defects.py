"""Fit the shipped defect detectors on the data sets of defect_datasets.py, and put them into the package.

    python -m recipes.fit_defects WORK

The model's own completions take hours to generate and test. If WORK has none, the half of each detector that
scores them stays as it is shipped.
"""

import sys
from dataclasses import asdict, replace
from pathlib import Path

from benchmarks.defects import held_out, mixture
from caveat.cli.terminal import progress_bar, warn
from caveat.core.detectors.card import DEFECT
from caveat.core.detectors.networks.trainable import load_trainable
from caveat.core.detectors.store import GENERIC, SHIPPED
from caveat.core.features.names import DEFECT_FEATURES
from caveat.core.llm.load import load_model
from caveat.core.requests import DEFAULT_MODEL
from caveat.trainer.data.dataset import read_manifest
from caveat.trainer.evaluation.defects import defect_lines, roc_auc
from caveat.trainer.experiments.defect_comparison import WITHOUT_STATES, of_detector
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.training.defects import fit_defects, refit_for_others
from recipes.fit_shipped import ship

FEATURES = {"smollm2-360m-defect": DEFECT_FEATURES, GENERIC[DEFECT]: WITHOUT_STATES}


def main(work: Path) -> None:
    with progress_bar() as progress:
        runner = Runner(DEFAULT_MODEL, lambda name: load_model(name, progress=progress), progress, warn)
        data = held_out(work, runner)
        train, validation, test = (mixture(data, split) for split in ("train", "validation", "test"))
        lines = defect_lines(test)
        for name, features in FEATURES.items():
            if any(source.own for source in train.sources):
                detector = fit_defects(features, train, validation, runner)
            else:
                detector = refit_for_others(load_trainable(SHIPPED / name), train, validation, runner)
            figure = roc_auc(lines.edited, of_detector(detector).scores(test, lines), lines.exercise)
            assert figure
            about = {
                source: asdict(read_manifest(splits["train"].dataset))["splits"]
                for source, splits in data.items()
            }
            detector.card = replace(
                detector.card,
                data=detector.card.data | about | {"number_format": runner.model.backend.number_format},
                metrics={"lines": figure.count, "roc_auc": figure.value},
            )
            ship(detector, name)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
