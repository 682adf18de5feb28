"""The folders in stored/ were written by earlier releases, and must open whole in every later one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from caveat import core
from caveat.core.detectors.choice import detector_for
from caveat.core.detectors.detector import load_detector
from caveat.core.evidence.checker_pool import CheckerPool
from caveat.core.pipelines.completion import Completer
from caveat.core.pipelines.review import Reviewer
from caveat.core.requests import Check, Request
from caveat.core.syntax.languages import named
from caveat.trainer.data.dataset import read_manifest
from caveat.trainer.evaluation import guard
from support import SMALL_MODEL
from support.scripted import ScriptedModel

STORED = Path(__file__).with_name("stored")


def test_a_detector_of_format_1_gives_the_risks_that_it_gave():
    completer = Completer(
        ScriptedModel("total = ¿price\n    return total\n"), load_detector(STORED / "detector-1")
    )
    lines = completer.complete(Request("def f():\n    ", 13, named("python"))).lines
    assert [line.record.risk for line in lines] == pytest.approx([0.7756, 0.002], abs=2e-4)
    assert [line.record.belief for line in lines] == ["uncertain", "confident"]


def test_a_detector_of_format_2_gives_the_risks_that_it_gave():
    reviewer = Reviewer(ScriptedModel("a = 1\nb = 2"), load_detector(STORED / "detector-2"), CheckerPool())
    (lines,) = reviewer.check(Check("a = 1\nb = a\n", named("python")))
    assert [line.record.risk for line in lines] == pytest.approx([0.2933, 0.3557], abs=2e-4)


def test_the_detector_of_format_3_that_active_json_names_gives_the_risks_and_beliefs_that_it_gave(home):
    shutil.copytree(STORED / "home-1", home)
    model = ScriptedModel("total = ¿price\n    return total\n")
    detector = detector_for(model, None)
    lines = Completer(model, detector).complete(Request("def f():\n    ", 13, named("python"))).lines
    assert (detector.name, detector.card.belief.token) == ("detector-3", "line-mean")
    assert [line.record.risk for line in lines] == pytest.approx([0.8028, 0.0071], abs=2e-4)
    assert [line.record.belief for line in lines] == ["uncertain", "confident"]


def test_a_detector_of_format_4_gives_the_defect_risks_that_it_gave():
    completion, review, defect = (load_detector(STORED / f"detector-{format}") for format in (1, 2, 4))
    completer = Completer(
        ScriptedModel("total = ¿price\n    return total\n"), completion, defect_detector=defect
    )
    own = completer.complete(Request("def f():\n    ", 13, named("python"))).lines
    reviewer = Reviewer(ScriptedModel("a = 1\nb = 2"), review, CheckerPool(), defect)
    (others,) = reviewer.check(Check("a = 1\nb = a\n", named("python")))
    risks = [line.record.defect_risk for line in (*own, *others)]
    assert risks == pytest.approx([0.5605, 0.002, 0.9878, 0.9948], abs=2e-4)


@pytest.mark.real
def test_the_real_model_gives_the_risks_that_it_gave():
    stored = json.loads((STORED / "risks-135m.json").read_text())
    options = {"model": SMALL_MODEL, "evidence": False}
    now = [line.risk for line in core.check(stored["code"], detector="generic-review", **options)]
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
        (2, "review", STORED / "detector-2"),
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
