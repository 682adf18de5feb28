"""From a data set to a measured detector: refine one, or fit a new one, with or without a search."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING

from sklearn.metrics import average_precision_score

from caveat.core.detectors.detector import Detector
from caveat.core.features.names import STATISTICS, TEXT
from caveat.core.llm.model import Model
from caveat.trainer.batches import Batches
from caveat.trainer.budget import UNLIMITED, Budget
from caveat.trainer.dataset import read_manifest
from caveat.trainer.examples import Splits
from caveat.trainer.extraction import Wanted
from caveat.trainer.fit import fit, scores
from caveat.trainer.lines import baselines, lines_of
from caveat.trainer.metrics import measure, ranking
from caveat.trainer.recipe import DEFAULT_FEATURES, RECIPES, DetectorSpec, Hyperparameters, kind_of, refining
from caveat.trainer.runner import Runner, digest
from caveat.trainer.untrained import TrainSample, new_detector

if TYPE_CHECKING:
    from caveat.trainer.search import Search


def wanted_for(names: Sequence[str], model: Model, *detectors: Detector, as_answers: bool = False) -> Wanted:
    """What these features and these detectors need of the model."""
    inner = [*names, *(name for detector in detectors for name in detector.card.features.inner_names)]
    return Wanted(
        model.probed_layers,
        tuple(name for name in dict.fromkeys(inner) if name not in (STATISTICS, TEXT)),
        as_answers,
    )


@dataclass(frozen=True)
class Fitted:
    detector: Detector
    search: "Search | None" = None


def _measured(detector: Detector, data: Splits, started_from: str | None) -> Detector:
    """Its card then says what it was fitted on, and how it does on the test split."""
    train, test = lines_of(data["train"]), lines_of(data["test"])
    others = {name: ranking(test.wrong, score) for name, score in baselines(train, test).items()}
    about = asdict(read_manifest(data["train"].dataset)) | {
        "fitted_lines": len(train.wrong),
        "started_from": started_from,
    }
    detector.card = replace(
        detector.card, metrics=measure(detector, data["test"], test) | {"baselines": others}, data=about
    )
    return detector


def _batches(start: Detector, data: Splits, hyperparameters: Hyperparameters) -> tuple[Batches, Batches]:
    lines_of(data["validation"])  # It refuses a split of one class.
    train, validation = (
        Batches(start, data[split], hyperparameters.batch, data[split].folder)
        for split in ("train", "validation")
    )
    return train, validation


def refine(current: Detector, data: Splits, runner: Runner) -> Fitted:
    hyperparameters = refining(current.card.estimator.kind)
    train, validation = _batches(current, data, hyperparameters)
    with train, validation:
        detector = fit(current, train, validation, hyperparameters, runner.progress)
    detector.card = replace(detector.card, model=runner.model.identity)
    return Fitted(_measured(detector, data, current.name))


def fit_new(
    spec: DetectorSpec,
    role: str,
    data: Splits,
    runner: Runner,
    budget: Budget = UNLIMITED,
    hyperparameters: Hyperparameters | None = None,
) -> Fitted:
    kind, names = kind_of(spec.estimator or "transformer", role), spec.features or DEFAULT_FEATURES[role]
    train_sample, model, hyperparameters, found = (
        TrainSample(data["train"]),
        runner.model,
        hyperparameters or RECIPES[kind],
        None,
    )

    def start(hyperparameters: Hyperparameters) -> Detector:
        return new_detector(
            train_sample, kind, names, model.probed_layers, hyperparameters, model.identity, role
        )

    runner.progress("Preparing", 0, 0)
    train, validation = _batches(start(hyperparameters), data, hyperparameters)

    def objective(hyperparameters: Hyperparameters) -> float:
        hyperparameters = replace(hyperparameters, members=1)
        values, targets = scores(fit(start(hyperparameters), train, validation, hyperparameters), validation)
        return float(average_precision_score(targets, values.nan_to_num()))

    with train, validation:
        if spec.trials:
            from caveat.trainer.search import search

            content = [data[split].signature for split in ("train", "validation")]
            kept = data["train"].folder.parent / "searches" / digest(kind, names, hyperparameters, content)
            hyperparameters, found = search(
                kind, hyperparameters, objective, spec.trials, kept, budget, runner.progress
            )
        detector = fit(start(hyperparameters), train, validation, hyperparameters, runner.progress)
    return Fitted(_measured(detector, data, None), found)
