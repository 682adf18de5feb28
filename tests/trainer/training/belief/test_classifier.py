"""Sampling lines, fitting the belief classifier, and comparing it."""

from dataclasses import replace

import pytest
import torch
from sklearn.metrics import roc_auc_score

from caveat.core.belief.sampling import BeliefSpec
from caveat.core.pipelines.completion import Completer
from caveat.core.requests import Request
from caveat.core.syntax.languages import named
from caveat.trainer.training.belief import classifier
from caveat.trainer.training.starting_points import trainable_for
from support.scripted import plain_detectors


@pytest.mark.real
def test_beliefs_are_sampled_once_then_trained_and_compared(
    caveat, dataset, small_model, tmp_path, no_guard, monkeypatch
):
    monkeypatch.setattr("caveat.trainer.training.belief.labels.SHARE_OF_THE_OTHERS", 0.8)
    monkeypatch.setitem(classifier.FEWEST, "train", 5)
    monkeypatch.setitem(classifier.FEWEST, "validation", 1)
    monkeypatch.setattr("caveat.trainer.training.belief.classifier._STEPS", 40)
    monkeypatch.setattr("caveat.trainer.experiments.belief_comparison._ASKED", {"validation": 1, "test": 2})
    labels = "--samples", 4, "--confident", 3, "--uncertain", 3
    (outcome,) = caveat.json("train", dataset, "--detector", "generic", *labels)["detectors"]
    detector = trainable_for(small_model, outcome["name"])
    assert (detector.card.belief.sampling.confident, detector.card.layers) == (3, (30,))
    text = "import os\nimport sys\n\nif __name__ == '__ma"
    for cursor, belief in ((len(text), "confident"), (len("import "), "uncertain")):
        (line,) = (
            Completer(small_model, replace(plain_detectors(), completion=detector.served()))
            .complete(Request(text[:cursor], cursor, named("python"), 1))
            .lines
        )
        assert line.record.belief == belief

    monkeypatch.setattr("caveat.trainer.training.belief.labels.Samples", None)
    report = caveat.json(
        "evaluate",
        dataset,
        "--belief",
        "--detector",
        "smollm2-135m",
        *labels,
        "-o",
        tmp_path / "beliefs.html",
    )
    assert {row["estimator"] for row in report["rows"]} == {
        *("random", "text-only", "line-probability", "hidden-state", "hidden-state+line-probability"),
        *("mind", "sar", "direct-instruction", "few-shot", "detector smollm2-135m"),
    }
    assert [len(report["ablations"][name]) for name in ("layers", "tokens")] == [3, 3]
    assert len(report["histogram"]["wrong"]) == 4
    assert (tmp_path / "beliefs.html").read_text(encoding="utf-8").count("data:image/svg+xml") == 2
    assert "--confident (11) <= --samples (10)" in caveat.refusal("train", dataset, "--confident", 11)


def test_the_classifier_learns_what_only_the_states_tell(monkeypatch):
    monkeypatch.setattr(classifier, "_STEPS", 100)
    torch.manual_seed(0)

    def lines(count):
        states = torch.randn(count, 16)  # The line's probability is noise.
        return classifier.TrainingSet(
            states, torch.randn(count), (states[:, 3] > 0).float(), torch.ones(count) / count
        )

    train, validation, test = lines(400), lines(100), lines(400)
    start = classifier.new_classifier(BeliefSpec(1, 16, "line-mean", True), train).eval()
    before, after = (
        roc_auc_score(test.targets, one(test.states, test.odds).detach())
        for one in (start, classifier.fit(start, train, validation))
    )
    assert before < 0.6 and after > 0.9
