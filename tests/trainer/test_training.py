"""Building a data set and training on it, with the real small model."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from caveat.cli import options
from caveat.core.detectors import store
from caveat.core.detectors.choice import detector_for
from caveat.core.llm.model import Model
from caveat.core.pipelines.completion import Completer
from caveat.core.requests import Request
from caveat.core.syntax.languages import named
from caveat.trainer.data.dataset import read_rows
from caveat.trainer.evaluation import guard
from caveat.trainer.evaluation.measurement import risks
from caveat.trainer.features.examples import examples
from caveat.trainer.features.parts import wanted_for
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.code.build import build_dataset
from caveat.trainer.sources.code.plan import plan
from caveat.trainer.training.belief import teaching
from support.exercises import write_csv
from support.shelves import write_shelves

pytestmark = pytest.mark.real


def read(dataset, split, model, names=("predicting-states",)):
    return examples(dataset, wanted_for(names, model), Runner.of(model))[split]


@pytest.fixture(scope="module")
def code(tmp_path_factory):
    return write_shelves(tmp_path_factory.mktemp("shelves"))


@pytest.fixture(scope="module")
def built(code, small_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    build_dataset(plan(code, 200, (), pytest.fail), "shelves", Runner.of(small_model), folder)
    return folder


@pytest.fixture
def dataset(built, tmp_path):
    return shutil.copytree(built, tmp_path / "data")


@pytest.fixture(autouse=True)
def loaded_once(small_model, monkeypatch):
    monkeypatch.setattr(options, "model_from", lambda *_: small_model)


def test_an_interrupted_build_resumes_and_generates_only_what_is_missing(
    caveat, code, dataset, built, monkeypatch
):
    generated, decode_many = [], Model.decode_many

    def watched(model, bundles, layers):
        for bundle in decode_many(model, bundles, layers):
            yield bundle
            generated.append(bundle.name)
            if len(generated) == 1:
                raise KeyboardInterrupt

    first, second = sorted(dataset.glob("cache/*/*.safetensors"))[:2]
    first.unlink()
    second.write_bytes(second.read_bytes()[:100])
    monkeypatch.setattr(Model, "decode_many", watched)
    assert caveat("dataset", code, "-o", dataset) == 130
    splits = caveat.json("dataset", code, "-o", dataset)["splits"]
    assert sorted(generated) == [first.name, second.name]
    assert splits == json.loads((built / "manifest.json").read_text())["splits"]
    assert list(splits) == ["train", "validation", "test"]
    assert all(0 < counts["hallucinated"] < counts["lines"] for counts in splits.values())


@pytest.mark.parametrize("features", [None, "hidden-states+attention+ranks+lookback"])
def test_a_detector_sees_in_the_editor_what_it_saw_in_training(
    features, caveat, dataset, small_model, monkeypatch
):
    monkeypatch.setattr(guard, "holds_on_ordinary_code", lambda *_: False)
    name = (
        features
        and caveat.json("train", dataset, "--features", features, "--samples", 0)["detectors"][0]["name"]
    )
    detector, (row,) = detector_for(small_model, name), read_rows(dataset, "validation")
    trained = risks(detector, read(dataset, "validation", small_model, detector.card.features.inner_names))
    live = []
    for sample in row.samples:
        request = Request(
            row.text[: sample.offset] + sample.after, sample.offset, named("python"), sample.max_lines
        )
        live += [line.record.risk for line in Completer(small_model, detector).complete(request).lines]
    assert len(live) == len(trained)
    assert np.median(np.abs(live - trained)) < 0.01


def test_without_its_cache_a_data_set_is_read_again_to_the_same_features(dataset, small_model):
    generated = list(read(dataset, "validation", small_model))
    shutil.rmtree(dataset / "cache")
    for ours, theirs in zip(read(dataset, "validation", small_model), generated, strict=True):
        assert ours.token_targets.tolist() == theirs.token_targets.tolist()
        similarity = torch.cosine_similarity(
            *(example.line_features.inner["predicting-states"].float() for example in (ours, theirs))
        )
        assert similarity.min() > 0.98


def test_another_model_reads_the_same_lines(dataset, small_model, tiny):
    from caveat.core.llm.load import load_model

    def lines(model):
        return [
            span.line.text for example in read(dataset, "test", model) for span in example.line_features.spans
        ]

    assert lines(load_model(str(tiny("codellama")), "cpu")) == lines(small_model)


@pytest.mark.parametrize("estimator", ["linear", "mlp", "transformer"])
def test_each_estimator_is_fitted_stored_and_usable(caveat, dataset, small_model, estimator, monkeypatch):
    monkeypatch.setattr(guard, "holds_on_ordinary_code", lambda *_: False)
    (outcome,) = caveat.json("train", dataset, "--estimator", estimator, "--samples", 0)["detectors"]
    assert {"name", "role", "active", "metrics", "previous"} <= set(outcome)
    assert outcome["metrics"]["roc_auc"] > 0.7
    assert {"random", "text-only", "msp"} <= set(outcome["metrics"]["baselines"])
    assert not outcome["active"]
    assert store.active(small_model.identity).name == "smollm2-135m"
    detector = detector_for(small_model, outcome["name"])
    assert (detector.card.estimator.kind, detector.card.features.layers) == (
        estimator,
        small_model.probed_layers,
    )


def test_a_better_detector_is_switched_to_and_nothing_is_overwritten(
    caveat, dataset, small_model, home, monkeypatch
):
    poor = detector_for(small_model, None)
    poor.card = replace(poor.card, calibration=replace(poor.card.calibration, intercept=4.0))
    poor.save(home / "detectors" / "poor")
    store.activate(home / "detectors" / "poor", small_model.identity)
    monkeypatch.setattr(guard, "_PASSAGES", 1)
    (outcome,) = caveat.json("train", dataset, "--samples", 0)["detectors"]
    assert outcome["active"]
    assert outcome["previous"]["name"] == "poor"
    assert outcome["metrics"]["brier_skill"] > outcome["previous"]["metrics"]["brier_skill"]
    assert store.active(small_model.identity).name == outcome["name"]
    assert caveat("train", dataset, "--samples", 0) == 0
    assert "held-out lines" in caveat.out
    assert len(list((home / "detectors").iterdir())) == 3


def test_collu_bench_trains_both_roles(caveat, tmp_path, monkeypatch):
    monkeypatch.setattr(guard, "_PASSAGES", 1)
    outcomes = caveat.json("train", write_csv(tmp_path / "collu.csv"), "--limit", 30, "--samples", 0)[
        "detectors"
    ]
    started = [(outcome["role"], outcome["previous"]["name"]) for outcome in outcomes]
    assert started == [("review", "generic-review"), ("completion", "smollm2-135m")]
    active = {row["name"] for row in caveat.json("detectors") if row["active"] and not row["shipped"]}
    assert active == {outcome["name"] for outcome in outcomes if outcome["active"]}


def test_completions_are_compared_too(caveat, dataset, tmp_path):
    flags = "--features", "probabilities", "--estimator", "linear", "-o", tmp_path / "report.html"
    rows = {row["estimator"]: row for row in caveat.json("evaluate", dataset, *flags)["rows"]}
    assert min(rows[name]["pr_auc"] for name in ("msp", "detector smollm2-135m")) > rows["random"]["pr_auc"]
    assert "reads its own output" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_beliefs_are_sampled_once_then_trained_and_compared(
    caveat, dataset, small_model, tmp_path, monkeypatch
):
    monkeypatch.setattr(guard, "holds_on_ordinary_code", lambda *_: False)
    monkeypatch.setattr("caveat.trainer.training.belief.labels.SHARE_OF_THE_OTHERS", 0.4)
    monkeypatch.setitem(teaching.FEWEST, "train", 5)
    monkeypatch.setitem(teaching.FEWEST, "validation", 1)
    monkeypatch.setattr("caveat.trainer.training.belief.classifier._STEPS", 40)
    monkeypatch.setattr("caveat.trainer.experiments.belief_comparison._ASKED", {"validation": 1, "test": 2})
    labels = "--samples", 4, "--confident", 3, "--uncertain", 3
    (outcome,) = caveat.json("train", dataset, "--detector", "generic", *labels)["detectors"]
    detector = detector_for(small_model, outcome["name"])
    assert (detector.card.belief.sampling.confident, detector.card.layers) == (3, (30,))
    assert outcome["belief"]["test"]["auc"] > 0.8
    text = "import os\nimport sys\n\nif __name__ == '__ma"
    for cursor, belief in ((len(text), "confident"), (len("import "), "uncertain")):
        (line,) = (
            Completer(small_model, detector)
            .complete(Request(text[:cursor], cursor, named("python"), 1))
            .lines
        )
        assert line.record.belief == belief

    monkeypatch.setattr("caveat.trainer.training.belief.labels.Samples", None)
    report = caveat.json("evaluate", dataset, "--belief", *labels, "-o", tmp_path / "beliefs.html")
    assert {row["estimator"] for row in report["rows"]} == {
        *("random", "text-only", "line-probability", "hidden-state", "hidden-state+line-probability"),
        *("mind", "sar", "direct-instruction", "few-shot", "detector smollm2-135m"),
    }
    assert [len(report["ablations"][name]) for name in ("layers", "tokens")] == [3, 3]
    assert len(report["histogram"]["wrong"]) == 4
    assert (tmp_path / "beliefs.html").read_text(encoding="utf-8").count("data:image/svg+xml") == 2
    assert "--confident (11) <= --samples (10)" in caveat.refusal("train", dataset, "--confident", 11)


def test_a_data_set_as_people_save_it_and_break_it(caveat, dataset):
    clean, path = list(read_rows(dataset, "test")), dataset / "test.jsonl"
    text = path.read_text()
    for encoding in ("utf-8-sig", "utf-16"):
        path.write_bytes((text + "\n").replace("\n", "\r\n").encode(encoding))
        assert list(read_rows(dataset, "test")) == clean
    path.write_text('\n{"id": "a"}\n')
    assert "test.jsonl, line 2, lacks the field 'path'" in caveat.refusal("train", dataset)
    row = json.loads(text.splitlines()[0])
    for change, cause in (
        ({"text": None}, "null stands where a string should"),
        ({"text": ""}, "outside its text"),
        (
            {"id": "new", "samples": [sample | {"tokens": [10**6]} for sample in row["samples"]]},
            "has no token 1000000",
        ),
    ):
        path.write_text(json.dumps(row | change))
        assert cause in caveat.refusal("train", dataset)
    manifest = json.loads((dataset / "manifest.json").read_text())
    for change, cause in (
        ({"format": 3}, "newer Caveat"),
        ({"format": "one"}, 'its format is "one", not a whole number'),
        ({"model": None}, "unfinished"),
        ({"splits": {}}, "both kinds"),
    ):
        (dataset / "manifest.json").write_text(json.dumps(dict(reversed((manifest | change).items()))))
        assert cause in caveat.refusal("train", dataset)
