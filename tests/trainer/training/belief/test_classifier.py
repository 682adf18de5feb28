"""Sampling lines, fitting the belief classifier, and comparing it."""

import pytest

from caveat.core.detectors.networks.trainable import trainable_for
from caveat.core.pipelines.completion import Completer
from caveat.core.requests import Request
from caveat.core.syntax.languages import named
from caveat.trainer.training.belief import classifier


@pytest.mark.real
def test_beliefs_are_sampled_once_then_trained_and_compared(
    caveat, dataset, small_model, tmp_path, no_guard, monkeypatch
):
    monkeypatch.setattr("caveat.trainer.training.belief.labels.SHARE_OF_THE_OTHERS", 0.4)
    monkeypatch.setitem(classifier.FEWEST, "train", 5)
    monkeypatch.setitem(classifier.FEWEST, "validation", 1)
    monkeypatch.setattr("caveat.trainer.training.belief.classifier._STEPS", 40)
    monkeypatch.setattr("caveat.trainer.experiments.belief_comparison._ASKED", {"validation": 1, "test": 2})
    labels = "--samples", 4, "--confident", 3, "--uncertain", 3
    (outcome,) = caveat.json("train", dataset, "--detector", "generic", *labels)["detectors"]
    detector = trainable_for(small_model, outcome["name"])
    assert (detector.card.belief.sampling.confident, detector.card.layers) == (3, (30,))
    assert outcome["belief"]["test"]["auc"] > 0.65  # On so few lines, rounding alone moves it by a tenth.
    text = "import os\nimport sys\n\nif __name__ == '__ma"
    for cursor, belief in ((len(text), "confident"), (len("import "), "uncertain")):
        (line,) = (
            Completer(small_model, detector.served())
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
