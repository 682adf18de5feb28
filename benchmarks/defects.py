"""Print the shipped defect detectors' figures on the test splits that recipes/defect_datasets.py made."""

import argparse
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import logit

from benchmarks.tables import table
from caveat.core.detectors.card import COMPLETION, DEFECT
from caveat.core.detectors.choice import detector_for
from caveat.core.detectors.networks.trainable import TrainableDetector
from caveat.core.detectors.store import GENERIC
from caveat.core.features.names import DEFECT_FEATURES
from caveat.core.llm.load import load_model
from caveat.core.requests import DEFAULT_MODEL
from caveat.trainer.data.dataset import MANIFEST
from caveat.trainer.evaluation.defects import DefectLines, defect_lines
from caveat.trainer.experiments.defect_comparison import Scorer, baselines, cells, figures, of_detector
from caveat.trainer.features.examples import UNKNOWN, Examples, Mixture, Splits, examples
from caveat.trainer.features.shards import spec_for
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.training.starting_points import trainable_for

TESTED = ("tasks", "packages", "members", "answers", "bugsinpy", "defects4j", "planted", "working")


def held_out(work: Path, runner: Runner) -> dict[str, Splits]:
    wanted = spec_for(DEFECT_FEATURES, runner.model, defects=True)
    folders = (manifest.parent for manifest in sorted(work.glob(f"defects/*/{MANIFEST}")))
    return {folder.name: examples(folder, wanted, runner) for folder in folders}


def mixture(data: dict[str, Splits], split: str, author: str) -> Mixture:
    return Mixture(tuple(splits[split] for splits in data.values() if splits[split].author == author))


def as_served(detector: TrainableDetector, runner: Runner) -> Scorer:
    """A completion's risk of a defect is never above its risk of differing from the author's line."""
    plain, completion = of_detector(detector), detector_for(runner.model, None, COMPLETION)
    calibration = detector.card.calibration

    def scores(test: Examples | Mixture, lines: DefectLines) -> np.ndarray:
        if not lines.own.any():
            return plain.scores(test, lines)
        risks = [
            score.risk
            for example in test
            for score, target in zip(
                completion.predict(example.line_features), example.line_targets, strict=True
            )
            if target != UNKNOWN
        ]
        return np.minimum(
            plain.scores(test, lines), (logit(risks) - calibration.intercept) / calibration.slope
        )

    return replace(plain, scores=scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    runner = Runner(DEFAULT_MODEL, load_model)
    data = held_out(parser.parse_args().work, runner)

    @cache
    def scorers(author: str) -> dict[str, Scorer]:
        return {
            title: as_served(trainable_for(runner.model, name, DEFECT, author=author), runner)
            for title, name in {"With hidden states": None, "Without": GENERIC[DEFECT]}.items()
        } | baselines(*(defect_lines(mixture(data, split, author)) for split in ("train", "validation")))

    for source in TESTED:
        if source not in data:
            print(f"{source}: not measured, since the folder has no such data set\n")
            continue
        header, rows = cells(figures(test := data[source]["test"], scorers(test.author)))
        table([source, *header[1:]], rows)


if __name__ == "__main__":
    main()
