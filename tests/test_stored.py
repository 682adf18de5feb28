"""The folders in stored/ were written by earlier releases, and must open whole in every later one."""

import shutil
from pathlib import Path

import pytest

from caveat.core.completer import Completer
from caveat.core.detectors.detector import load_detector
from caveat.core.evidence.examiner import Examiner
from caveat.core.request import Check, Request
from caveat.core.reviewer import Reviewer
from caveat.core.syntax.languages import named
from caveat.trainer import ordinary
from caveat.trainer.dataset import read_manifest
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
    reviewer = Reviewer(ScriptedModel("a = 1\nb = 2"), load_detector(STORED / "detector-2"), Examiner())
    (lines,) = reviewer.check(Check("a = 1\nb = a\n", named("python")))
    assert [line.record.risk for line in lines] == pytest.approx([0.2933, 0.3557], abs=2e-4)


@pytest.mark.parametrize(("format", "role"), [(1, "completion"), (2, "review")])
def test_a_data_set_trains_a_detector_of_its_time(
    format, role, caveat, tiny, tmp_path, one_thread, monkeypatch
):
    monkeypatch.setattr(ordinary, "holds_on_ordinary_code", lambda *_: False)
    dataset = shutil.copytree(STORED / f"dataset-{format}", tmp_path / "data")
    flags = "--model", tiny(), "--role", role, "--detector", STORED / f"detector-{format}", "--samples", 0
    (outcome,) = caveat.json("train", dataset, *flags)["detectors"]
    assert outcome["metrics"]["lines"] == read_manifest(dataset).splits["test"]["lines"]
