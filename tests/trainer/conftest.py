"""Data that is built once for all workers, and what keeps a training run quick."""

import os
import shutil
from dataclasses import replace
from functools import cache

import pytest
from filelock import FileLock

from caveat.cli import options
from caveat.core.detectors import store
from caveat.core.detectors.card import DEFECT, MODEL, OTHERS, Calibration, Estimator, Features
from caveat.core.detectors.networks.trainable import TrainableDetector
from caveat.core.llm.load import load_model
from caveat.core.llm.model import Model
from caveat.trainer.data.dataset import read_manifest, read_rows, write_splits
from caveat.trainer.data.splits import SPLITS
from caveat.trainer.evaluation import guard
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.code.build import build_dataset
from caveat.trainer.sources.code.folder import record_sources
from caveat.trainer.sources.code.plan import plan
from caveat.trainer.training.starting_points import trainable_for
from support.exercises import write_csv
from support.scripted import card_of
from support.shelves import write_shelves


@pytest.fixture(autouse=True)
def few_repeats(monkeypatch):
    """A few dozen lines need neither hundreds of trees nor a thousand resamples."""
    monkeypatch.setattr("caveat.trainer.evaluation.baselines._TREES", 20)
    monkeypatch.setattr("caveat.trainer.evaluation.metrics._RESAMPLES", 50)


@pytest.fixture(scope="session")
def built_once(tmp_path_factory):
    """The folder that `build` fills, in whichever of xdist's workers asks first."""
    root = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        root = root.parent

    def built_once(name, build):
        folder, done = root / name, root / f"{name}.done"
        with FileLock(root / f"{name}.lock"):
            if not done.exists():
                build(folder)
                done.touch()
        return folder

    return built_once


@pytest.fixture(scope="session")
def shelves(built_once):
    return built_once("shelves", write_shelves)


@pytest.fixture
def real_model(small_model, monkeypatch):
    """The small model, which the command line then uses without loading it again."""
    monkeypatch.setattr(options, "model_from", lambda *_: small_model)
    return small_model


@pytest.fixture
def dataset(built_once, shelves, real_model, tmp_path):
    """A copy of the real model's completions in the shelves."""

    def build(folder):
        record_sources(folder, shelves, ())
        build_dataset(plan(shelves, 200, (), pytest.fail), "shelves", Runner.of(real_model), folder)

    return shutil.copytree(built_once("completions", build), tmp_path / "data")


@pytest.fixture
def thin_out(dataset):
    """Keep every nth completion of the named splits, for tests in which the real model reads them anew."""

    def thin_out(**steps):
        def thinned(split):
            return [
                replace(row, samples=row.samples[:: steps.get(split)]) for row in read_rows(dataset, split)
            ]

        write_splits(dataset, read_manifest(dataset), {split: thinned(split) for split in SPLITS}.get)

    return thin_out


@pytest.fixture
def real_guard(built_once, real_model, home, monkeypatch):
    """The check on ordinary code, on one passage that the real model has completed already."""
    monkeypatch.setattr(guard, "_PASSAGES", 1)

    def build(folder):
        with monkeypatch.context() as elsewhere:
            elsewhere.setenv("CAVEAT_HOME", str(folder))
            detector = trainable_for(real_model, None)
            guard.holds_on_ordinary_code(detector, detector, Runner.of(real_model))

    shutil.copytree(built_once("ordinary", build), home, dirs_exist_ok=True)


@pytest.fixture
def no_guard(monkeypatch):
    """For tests of other things, which the check on ordinary code would only slow."""
    monkeypatch.setattr(guard, "holds_on_ordinary_code", lambda *_: True)


@pytest.fixture(scope="session")
def tiny_model(tiny):
    return cache(lambda family="smollm": load_model(str(tiny(family)), "cpu", 1))


@pytest.fixture
def plain_reviewer(tiny_model, home):
    """The tiny model's active defect detector. It reads one feature, where the shipped one reads many."""
    features, estimator = Features(("log_odds",), (), (), 0, 0, ()), Estimator("published-linear", 1, 1, 1)
    detector, companion = (
        TrainableDetector(
            card_of(features, estimator, calibration=Calibration(1.0, -2.0), role=DEFECT, author=author)
        )
        for author in (OTHERS, MODEL)
    )
    detector.save(home / "detectors" / "plain", companion)
    store.activate(home / "detectors" / "plain", tiny_model().identity)
    return detector


@pytest.fixture
def source(tmp_path):
    return write_csv(tmp_path / "collu.csv")


@pytest.fixture
def train(caveat, tiny, plain_reviewer, no_guard):
    """Train the tiny model's defect detector."""

    def train(source, *flags):
        (outcome,) = caveat.json("train", source, "--model", tiny(), "--role", "defect", *flags)["detectors"]
        return outcome

    return train


@pytest.fixture
def reads(monkeypatch):
    """The prompts that any model has been made to read."""
    prompts, read = [], Model.score
    monkeypatch.setattr(
        Model, "score", lambda model, prompt, *a, **k: prompts.append(prompt) or read(model, prompt, *a, **k)
    )
    return prompts
