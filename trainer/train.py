"""Fit a detector on a data set, store it, and switch to it only if it is the better one."""

import hashlib
import sysconfig
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from caveat.core.detectors import store
from caveat.core.detectors.detector import Detector
from caveat.core.errors import CaveatError
from caveat.core.llm.model import Model
from caveat.core.progress import Progress
from caveat.core.storage import home
from caveat.trainer.build import build_dataset
from caveat.trainer.cuts import passages
from caveat.trainer.dataset import check_labels, read_manifest
from caveat.trainer.examples import Example, examples
from caveat.trainer.fit import REFINING, Recipe, fit, untrained
from caveat.trainer.folder import SPLITS, SourceFile, shuffled
from caveat.trainer.metrics import baselines, lines_of, measure, ranking

_ORDINARY_PASSAGES = 6
_ORDINARY_NOISE = 0.02  # of Brier skill: two equal detectors differ by about this much on so few lines


@dataclass(frozen=True)
class Outcome:
    name: str
    role: str
    active: bool
    summary: str
    metrics: dict[str, Any]
    previous: dict[str, Any]  # the name of the detector that was in use, and its metrics on the same lines


def workspace_for(source: Path, model: Model) -> Path:
    """Where `caveat train` keeps the data set of a folder of code."""
    key = hashlib.sha256(bytes(source.resolve()) + model.identity.fingerprint.encode()).hexdigest()[:16]
    return home() / "datasets" / key


def fitted(
    data: dict[str, list[Example]], start: Detector, recipe: Recipe, dataset: Path, progress: Progress
) -> Detector:
    """A new detector whose card says what it was fitted on, and how it does on the test split."""
    detector = fit(start, data["train"], data["validation"], recipe, progress)
    test, manifest = lines_of(data["test"]), read_manifest(dataset)
    others = {
        name: ranking(test.wrong, score) for name, score in baselines(lines_of(data["train"]), test).items()
    }
    detector.card = replace(
        detector.card,
        metrics=measure(detector, data["test"], test) | {"baselines": others},
        data=asdict(manifest) | {"started_from": start.name or None},
    )
    return detector


def _ordinary_code(model: Model, progress: Progress) -> Sequence[Example]:
    """Completions in Python's standard library, generated once for each model."""
    library = Path(sysconfig.get_path("stdlib"))
    names = shuffled([path.name for path in library.glob("[a-z]*.py")])
    files = [SourceFile(library / name, name, name, "test") for name in names]
    folder = workspace_for(library, model)

    def checking(stage: str, done: float, total: float) -> None:
        progress("Checking on ordinary code", done, total)

    chosen = list(islice(passages(files, lambda reason: None), _ORDINARY_PASSAGES))
    build_dataset(chosen, "standard library", model, folder, checking, None)
    return list(examples(folder, "test", model, checking))


def _holds_on_ordinary_code(new: Detector, current: Detector, model: Model, progress: Progress) -> bool:
    ordinary = _ordinary_code(model, progress)
    if not ordinary or len(set((lines := lines_of(ordinary)).wrong)) < 2:
        return True
    after, before = (measure(detector, ordinary, lines)["brier_skill"] for detector in (new, current))
    return after >= before - _ORDINARY_NOISE


def train(
    dataset: Path, source: Path, model: Model, current: Detector, estimator: str | None, progress: Progress
) -> Outcome:
    """Without an `estimator` the current detector is refined, which takes far less data than a new one."""
    check_labels(dataset)
    data = {split: list(examples(dataset, split, model, progress)) for split in SPLITS}
    if empty := [split for split in SPLITS if not data[split]]:
        raise CaveatError(f"the {empty[0]} split of {dataset} has no labelled line")
    if estimator is None:
        start, recipe = current, REFINING
    else:
        recipe = Recipe()
        start = untrained(data["train"], estimator, model.identity, model.probed_layers, recipe)
    detector = fitted(data, start, recipe, dataset, progress)
    detector.card = replace(detector.card, model=model.identity)
    folder = store.new_folder(source)
    detector.save(folder)

    metrics, previous = detector.card.metrics, measure(current, data["test"], lines_of(data["test"]))
    if metrics["brier_skill"] <= previous["brier_skill"]:
        objection = "does not beat it on the held-out lines"
    elif not _holds_on_ordinary_code(detector, current, model, progress):
        objection = "is worse on ordinary code"
    else:
        objection = None
        store.activate(folder, model.identity)
    if objection:
        summary = f"{current.name} stays in use: {folder.name} {objection}. To switch anyway:"
    else:
        summary = f"{folder.name} beats {current.name} and is now in use. To go back:"
    summary += f" caveat detectors use {folder.name if objection else current.name}"
    earlier = {"name": current.name, "metrics": previous}
    return Outcome(folder.name, detector.card.role, not objection, summary, metrics, earlier)
