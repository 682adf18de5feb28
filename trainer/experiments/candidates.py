"""Score the held-out lines with each estimator on each set of features. Each fit's scores are kept."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from caveat.core.checksums import digest
from caveat.core.detectors.card import COMPLETION, DEFECT
from caveat.core.detectors.networks.trainable import TrainableDetector
from caveat.core.storage import write_atomically
from caveat.trainer.evaluation.baselines import text_only, unsupervised
from caveat.trainer.evaluation.measurement import risks
from caveat.trainer.features.examples import Splits
from caveat.trainer.features.lines import Lines
from caveat.trainer.training.batches import Batches
from caveat.trainer.training.config import kind_for
from caveat.trainer.training.initial import TrainSample, new_detector
from caveat.trainer.training.loop import fit, scores


@dataclass(frozen=True)
class Candidate:
    estimator: str
    features: tuple[str, ...]  # none for a baseline
    validation: np.ndarray  # each line's score
    test: np.ndarray
    risk: np.ndarray  # on the test split, calibrated on the validation split


def baseline_candidates(lines: dict[str, Lines]) -> Iterator[Candidate]:
    train, validation, test = lines["train"], lines["validation"], lines["test"]
    chance = np.full(len(test.wrong), train.wrong.mean())
    yield Candidate("random", (), np.zeros(len(validation.wrong)), chance, chance)
    pairs = zip((validation, test), text_only(train, validation, test), strict=True)
    held_out = [{"text-only": by_text} | unsupervised(split_lines) for split_lines, by_text in pairs]
    for name in held_out[0]:
        on_validation, on_test = (by_name[name] for by_name in held_out)
        platt = make_pipeline(StandardScaler(), LogisticRegression()).fit(
            np.arcsinh(on_validation)[:, None], validation.wrong
        )
        yield Candidate(
            name, (), on_validation, on_test, platt.predict_proba(np.arcsinh(on_test)[:, None])[:, 1]
        )


def detector_candidate(detector: TrainableDetector, data: Splits) -> Candidate:
    validation, test = risks(detector, data["validation"]), risks(detector, data["test"])
    return Candidate(f"detector {detector.name}", (), validation, test, test)


def fitted_candidates(
    data: Splits, train_sample: TrainSample, estimators: Sequence[str], names: tuple[str, ...]
) -> Iterator[Candidate]:
    """The published estimators, each on these features. They share their batches."""
    folder, content = data["train"].folder, [split.signature for split in data.values()]
    batches: list[Batches] = []
    try:
        for estimator in estimators:
            kind = kind_for(estimator, DEFECT)
            hyperparameters = kind.defaults
            path = folder.parent / "scores" / digest(kind.name, names, hyperparameters, content)
            try:
                kept = load_file(path)
            except (OSError, SafetensorError):
                # In this role its text features include the line's position, as text-only's do.
                start = new_detector(
                    train_sample, kind, names, data["train"].wanted.layers, hyperparameters, role=COMPLETION
                )
                batches = batches or [
                    Batches(start, split, hyperparameters.batch, folder) for split in data.values()
                ]
                train, validation, test = batches
                detector = fit(start, train, validation, hyperparameters)
                values = {"validation": scores(detector, validation)[0], "test": scores(detector, test)[0]}
                values["risk"] = detector.calibrated(values["test"])
                kept = {name: tensor.double().numpy() for name, tensor in values.items()}
                write_atomically(path, save(kept))
            yield Candidate(estimator, names, **kept)
    finally:
        for split_batches in batches:
            split_batches.close()
