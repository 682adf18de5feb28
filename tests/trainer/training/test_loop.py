"""The training loop, and the thresholds that it sets."""

import numpy as np
import pytest
import torch.nn.functional as F

from caveat.trainer.evaluation.measurement import risks
from caveat.trainer.features.examples import examples
from caveat.trainer.features.shards import spec_for
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.code.folder import SourceFile
from caveat.trainer.sources.mutations.build import build_with_mutations
from caveat.trainer.training.batches import Batches
from caveat.trainer.training.config import KINDS, refinement_of
from caveat.trainer.training.initial import TrainSample, new_detector
from caveat.trainer.training.loop import fit, scores
from caveat.trainer.training.starting_points import trainable_for
from support.shelves import write_shelves

SLOW = "transformer", "published-transformer", "slips"


@pytest.mark.real
@pytest.mark.parametrize(
    "kind",
    [pytest.param(kind, id=name, marks=[pytest.mark.long] * (name in SLOW)) for name, kind in KINDS.items()],
)
def test_each_estimator_learns_with_its_default_hyperparameters(kind, dataset, small_model):
    names = "predicting-states", "statistics", "text"
    train = examples(dataset, spec_for(names, small_model), Runner.of(small_model))["train"]
    start = new_detector(TrainSample(train), kind, names, train.wanted.layers, kind.defaults)
    with Batches(start, train, kind.defaults.batch, dataset) as batches:
        before, after = (
            F.binary_cross_entropy_with_logits(*scores(detector, batches))
            for detector in (start, fit(start, batches, batches, kind.defaults))
        )
    assert after < 0.99 * before


@pytest.fixture
def planted(tmp_path):
    files = []
    for number, path in enumerate(sorted(write_shelves(tmp_path / "code").iterdir())[:6]):
        path.write_text(path.read_text() * 3)
        files.append(
            SourceFile(path, path.name, path.name, ("train", "validation", "validation")[number % 3])
        )
    build_with_mutations(files, {"train": 60, "validation": 150}, "code", tmp_path / "set", print)
    return tmp_path / "set"


def test_thresholds_are_set_on_the_code_without_mutations(tiny_model, planted, tmp_path, monkeypatch):
    monkeypatch.setattr("caveat.trainer.training.false_alarms._FEWEST_LINES", 50)
    runner = Runner.of(tiny_model())
    start = trainable_for(runner.model, None, "defect")
    data = examples(planted, spec_for((), runner.model, start), runner)
    train, validation = (Batches(start, data[split], 16, tmp_path) for split in ("train", "validation"))
    with train, validation:
        detector = fit(start, train, validation, refinement_of("defects"))
    clean = data["validation"].of_domain("working code")
    assert 0 < sum(1 for _ in clean) < sum(1 for _ in data["validation"])
    assert not any(example.line_targets.max() > 0 for example in clean)
    assert (
        np.quantile(risks(detector, clean), 0.97)
        < detector.card.thresholds.strict
        < detector.card.thresholds.balanced
    )
    assert detector.card.thresholds != start.card.thresholds
