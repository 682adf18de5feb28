"""Score the held-out lines with each estimator on each set of features. Each fit's scores are kept."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from caveat.core.detectors.card import COMPLETION, REVIEW
from caveat.core.detectors.detector import Detector
from caveat.core.storage import write_atomically
from caveat.trainer.batches import Batches
from caveat.trainer.examples import Splits
from caveat.trainer.fit import fit, scores
from caveat.trainer.lines import Lines, text_only, unsupervised
from caveat.trainer.metrics import risks
from caveat.trainer.recipe import RECIPES, kind_of
from caveat.trainer.runner import digest
from caveat.trainer.untrained import Probe, untrained


@dataclass(frozen=True)
class Entrant:
    estimator: str
    features: tuple[str, ...]  # none for a baseline
    validation: np.ndarray  # each line's score
    test: np.ndarray
    risk: np.ndarray  # on the test split, calibrated on the validation split


def baseline_entrants(lines: dict[str, Lines]) -> Iterator[Entrant]:
    train, validation, test = lines["train"], lines["validation"], lines["test"]
    chance = np.full(len(test.wrong), train.wrong.mean())
    yield Entrant("random", (), np.zeros(len(validation.wrong)), chance, chance)
    pairs = zip((validation, test), text_only(train, validation, test), strict=True)
    held_out = [{"text-only": by_text} | unsupervised(one) for one, by_text in pairs]
    for name in held_out[0]:
        on_validation, on_test = (one[name] for one in held_out)
        platt = make_pipeline(StandardScaler(), LogisticRegression()).fit(
            np.arcsinh(on_validation)[:, None], validation.wrong
        )
        yield Entrant(
            name, (), on_validation, on_test, platt.predict_proba(np.arcsinh(on_test)[:, None])[:, 1]
        )


def detector_entrant(detector: Detector, data: Splits) -> Entrant:
    validation, test = risks(detector, data["validation"]), risks(detector, data["test"])
    return Entrant(f"detector {detector.name}", (), validation, test, test)


def fitted_entrants(
    data: Splits, probe: Probe, estimators: Sequence[str], names: tuple[str, ...]
) -> Iterator[Entrant]:
    """The published estimators, each on these features. They share their batches."""
    folder, content = data["train"].folder, [split.signature for split in data.values()]
    batches: list[Batches] = []
    try:
        for estimator in estimators:
            kind = kind_of(estimator, REVIEW)
            recipe = RECIPES[kind]
            path = folder.parent / "scores" / digest(kind, names, recipe, content)
            try:
                kept = load_file(path)
            except (OSError, SafetensorError):
                # In this role its text features include the line's position, as text-only's do.
                start = untrained(probe, kind, names, data["train"].wanted.layers, recipe, role=COMPLETION)
                batches = batches or [Batches(start, split, recipe.batch, folder) for split in data.values()]
                train, validation, test = batches
                detector = fit(start, train, validation, recipe)
                values = {"validation": scores(detector, validation)[0], "test": scores(detector, test)[0]}
                values["risk"] = detector.calibrated(values["test"])
                kept = {name: one.double().numpy() for name, one in values.items()}
                write_atomically(path, save(kept))
            yield Entrant(estimator, names, **kept)
    finally:
        for one in batches:
            one.close()
