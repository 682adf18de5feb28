"""The folders in stored/ were written by earlier releases, and must open whole in every later one."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from caveat import core
from caveat.core.detectors import store
from caveat.core.detectors.card import MODEL, OTHERS
from caveat.core.detectors.choice import load_detector
from caveat.core.evidence.checker_pool import CheckerPool
from caveat.core.llm.choice import chosen_large_model, chosen_model
from caveat.core.model_pool import ModelPool
from caveat.core.pipelines.completion import Completer
from caveat.core.pipelines.review import Reviewer
from caveat.core.pipelines.scored_lines import Detectors
from caveat.core.requests import Check, ModelOptions, Request
from caveat.core.syntax.languages import named
from caveat.trainer.data.dataset import read_manifest
from caveat.trainer.evaluation import guard
from support import SMALL_MODEL
from support.scripted import ScriptedModel

STORED = Path(__file__).with_name("stored")


def completed(detectors):
    completer = Completer(ScriptedModel("total = ¿price\n    return total\n"), detectors)
    return [line.record for line in completer.complete(Request("def f():\n    ", 13, named("python"))).lines]


def checked(detectors):
    (lines,) = Reviewer(ScriptedModel("a = 1\nb = 2"), detectors, CheckerPool()).check(
        Check("a = 1\nb = a\n", named("python"))
    )
    return [line.record for line in lines]


def served(author, path=""):
    pool = ModelPool(pytest.fail, lambda *_: ScriptedModel(""))
    return pool.served(ModelOptions(), False, author, path).detectors


def test_a_detector_of_format_1_gives_the_risks_that_it_gave():
    lines = completed(replace(served(MODEL), completion=load_detector(STORED / "detector-1")))
    assert [line.risk for line in lines] == pytest.approx([0.7756, 0.002], abs=2e-4)
    assert [line.belief for line in lines] == ["uncertain", "confident"]


def test_a_review_detector_of_format_2_gives_the_risks_that_it_gave():
    lines = checked(replace(served(OTHERS), review=load_detector(STORED / "detector-2")))
    assert [line.risk for line in lines] == pytest.approx([0.2933, 0.3557], abs=2e-4)


def test_the_detector_of_format_3_that_active_json_names_gives_the_risks_and_beliefs_that_it_gave(home):
    shutil.copytree(STORED / "home-1", home)
    detector, lines = served(MODEL).completion, completed(served(MODEL))
    assert (detector.name, detector.card.belief.token) == ("detector-3", "line-mean")
    assert [line.risk for line in lines] == pytest.approx([0.8028, 0.0071], abs=2e-4)
    assert [line.belief for line in lines] == ["uncertain", "confident"]


def test_both_halves_of_a_defect_detector_of_format_4_give_the_risks_that_they_gave():
    completion, review = (load_detector(STORED / f"detector-{format}") for format in (1, 2))
    own, others = (load_detector(STORED / "detector-4", author) for author in (MODEL, OTHERS))
    lines = *completed(Detectors(completion, own)), *checked(Detectors(completion, others, review))
    assert [line.defect_risk for line in lines] == pytest.approx([0.5605, 0.002, 0.9878, 0.9948], abs=2e-4)


def test_the_last_releases_choices_and_counts_hold(home, caveat):
    shutil.copytree(STORED / "home-2", home)
    lines = *completed(served(MODEL, "/shop/a.py")), *checked(served(OTHERS, "/shop/a.py"))
    assert [line.risk for line in lines] == pytest.approx([0.725, 0.0822, 0.6602, 0.9527], abs=2e-4)
    assert [line.defect_risk for line in lines] == pytest.approx([0.2096, 0.0188, 0.8592, 0.9828], abs=2e-4)
    assert served(OTHERS).review is None  # Elsewhere it names one that was shipped then.
    assert (chosen_model(), chosen_large_model()) == (SMALL_MODEL, "none")
    assert caveat.json("stats")["characters_saved"] == 90
    assert [row["role"] for row in caveat.json("detectors") if not row["shipped"]] == ["completion", "review"]
    store.activate(store.find("generic-defect"), ScriptedModel("").identity, Path("/shop"))
    assert served(OTHERS, "/shop/a.py").review is None


@pytest.mark.real
def test_the_real_model_gives_the_risks_that_it_gave():
    stored = json.loads((STORED / "risks-135m.json").read_text())
    options = {"model": SMALL_MODEL, "evidence": False}
    now = [
        line.risk
        for line in core.check(stored["code"], detector=STORED / "home-2/detectors/review-4", **options)
    ]
    before, lines = stored["check"], stored["code"].split("\n")
    for case in stored["complete"]:
        *above, line = lines[: case["line"]]
        code = "\n".join([*above, line.removesuffix(line.lstrip())])
        completed = core.complete(code, max_lines=1, detector=STORED / "detector-135m", **options)
        if completed.text == case["text"]:  # Rounding may tip a near tie between two tokens.
            now += [record.risk for record in completed.lines]
            before = before + case["risks"]
    differences = np.abs(np.subtract(now, before))
    assert len(now) >= len(stored["check"]) + len(stored["complete"]) - 2
    assert differences.mean() < 0.01
    assert differences.max() < 0.1


@pytest.mark.parametrize(
    ("format", "role", "detector"),
    [
        (1, "completion", STORED / "detector-1"),
        (2, "defect", STORED / "detector-4"),
        (3, "completion", "generic"),
    ],
)
def test_a_data_set_trains_a_detector_of_its_time(
    format, role, detector, caveat, tiny, tmp_path, monkeypatch
):
    monkeypatch.setattr(guard, "holds_on_ordinary_code", lambda *_: False)
    dataset = shutil.copytree(STORED / f"dataset-{format}", tmp_path / "data")
    flags = "--model", tiny(), "--role", role, "--detector", detector, "--samples", 0
    (outcome,) = caveat.json("train", dataset, *flags)["detectors"]
    assert outcome["metrics"]["lines"] == read_manifest(dataset).splits["test"]["lines"]
