"""The feature cache, and that a detector is given in use what it was given in training."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from caveat.core.detectors import store
from caveat.core.evidence.checker_pool import CheckerPool
from caveat.core.features.chunks import chunks, extract_chunk_features
from caveat.core.features.names import FEATURES
from caveat.core.features.rivals import rival_features
from caveat.core.pipelines.completion import Completer
from caveat.core.pipelines.review import Reviewer
from caveat.core.requests import Check, Request
from caveat.core.syntax.languages import named
from caveat.trainer.data.dataset import read_rows, read_task_rows
from caveat.trainer.evaluation.measurement import risks
from caveat.trainer.features.examples import examples
from caveat.trainer.features.shards import spec_for
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.code.plan import plan
from caveat.trainer.training.starting_points import trainable_for
from support.scripted import plain_detectors


def read(dataset, split, model, names=("predicting-states",)):
    return examples(dataset, spec_for(names, model), Runner.of(model))[split]


@pytest.mark.real
@pytest.mark.parametrize(
    "features", [None, pytest.param("hidden-states+attention+ranks+lookback", marks=pytest.mark.long)]
)
def test_a_detector_sees_in_the_editor_what_it_saw_in_training(
    features, caveat, dataset, shelves, small_model, no_guard, thin_out
):
    if features:
        thin_out(train=8, validation=3, test=3)
    name = (
        features
        and caveat.json("train", dataset, "--features", features, "--samples", 0)["detectors"][0]["name"]
    )
    detector, (row,) = trainable_for(small_model, name), read_rows(dataset, "validation")
    trained = risks(detector, read(dataset, "validation", small_model, detector.card.features.inner))
    (passage,) = (one for one in plan(shelves, 200, (), pytest.fail) if one.id == row.id)
    live, cuts = [], {cut.offset: cut for cut in passage.cuts}
    # test_plan.py shows that the editor would get the same windows.
    windows = SimpleNamespace(at=lambda request, *_: passage.window(cuts[request.offset]))
    completer = Completer(small_model, replace(plain_detectors(), completion=detector.served()), windows)
    for sample in row.samples:
        request = Request(
            row.text[: sample.offset] + sample.after, sample.offset, named("python"), sample.max_lines
        )
        live += [line.record.risk for line in completer.complete(request).lines]
    assert len(live) == len(trained)
    assert np.abs(live - trained).max() < 0.01


@pytest.mark.real
def test_without_its_cache_a_data_set_is_read_again_to_the_same_features(dataset, small_model):
    generated = list(read(dataset, "validation", small_model))
    shutil.rmtree(dataset / "cache")
    for split in ("train", "test"):
        (dataset / f"{split}.jsonl").write_text("")
    for ours, theirs in zip(read(dataset, "validation", small_model), generated, strict=True):
        assert ours.token_targets.tolist() == theirs.token_targets.tolist()
        similarity = torch.cosine_similarity(
            *(
                torch.tensor(example.line_features.inner["predicting-states"]).float()
                for example in (ours, theirs)
            )
        )
        assert similarity.min() > 0.98


@pytest.mark.real
def test_another_model_reads_the_same_lines(dataset, small_model, tiny_model):
    for split in ("train", "validation"):
        (dataset / f"{split}.jsonl").write_text("")

    def lines(model):
        return [
            span.line.text for example in read(dataset, "test", model) for span in example.line_features.spans
        ]

    assert lines(tiny_model("codellama")) == lines(small_model)


@pytest.mark.parametrize("estimator", ["linear", "mlp", "transformer"])
def test_check_sees_what_training_saw(estimator, caveat, train, source, tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr("caveat.trainer.training.batches._OF_ANSWERS", 0.0)  # as for real files
    caveat.json("dataset", source, "-o", tmp_path / "data", "--limit", 30)
    outcome = train(tmp_path / "data", "--estimator", estimator, "--features", "+".join(FEATURES))
    model = tiny_model()
    detector = trainable_for(model, outcome["name"], "defect")
    assert (store.active(model.identity, "defect").name == outcome["name"]) == outcome["active"]
    assert store.active(model.identity).name == "generic"
    live = []
    for row in read_task_rows(tmp_path / "data", "test"):
        for answer in row.answers:
            rows = range(answer.written[0].line - 1, answer.written[-1].line)
            found = Reviewer(
                model, replace(plain_detectors(), defect=detector.served()), CheckerPool()
            ).check(Check(answer.code, named(row.task.language), rows=rows))
            live += [line.record.risk for lines in found for line in lines]
    data = examples(tmp_path / "data", spec_for((), model, detector), Runner.of(model))
    assert np.abs(live - risks(detector, data["test"])).max() < 0.03


def test_other_features_are_added_to_the_cache_and_replace_none(train, source, reads):
    for features in ("ranks", "lookback", "ranks"):
        train(source, "--estimator", "linear", "--features", features, "--limit", 20)
    assert len(reads) == 40


def test_a_spent_budget_reads_only_enough_to_fit(train, source, reads):
    assert train(source, "--budget", 0.0001)["metrics"]["lines"] > 0
    assert 12 <= len(reads) < 30


@pytest.mark.real
def test_rivals_name_what_the_model_expected(small_model):
    text = (
        "def clamp(value, low, high):\n"
        + "    value = min(value, high)\n" * 2
        + "    value = min(high, value)\n"
    )
    (chunk,) = chunks(text, named("python"), {3})
    line_features, state = extract_chunk_features(small_model, chunk, (), ("rivals",))
    rows = rival_features(chunk.window, state, line_features.spans, "")
    swapped = max(range(len(rows)), key=lambda place: rows[place]["lead_later"])
    assert small_model.tokenizer.bytes_of([state.steps[swapped].id]) == b"high"
    assert (rows[swapped]["is_variable"], rows[swapped]["meant_on_line"]) == (1, 1)
    assert line_features.inner["rivals"].shape == (len(rows), 28)
