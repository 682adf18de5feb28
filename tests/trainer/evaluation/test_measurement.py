from dataclasses import fields
from types import SimpleNamespace

import numpy as np
import pytest

from caveat.core.records import Thresholds
from caveat.trainer.data.dataset import TooLittle
from caveat.trainer.evaluation import measurement
from caveat.trainer.evaluation.measurement import gating
from caveat.trainer.evaluation.metrics import calibration
from caveat.trainer.features.lines import Lines


def test_calibration_by_hand():
    wrong = np.array([True, False, False, False])
    assert calibration(wrong, np.full(4, 0.25)) == {"calibration_error": 0, "brier_skill": 0}
    assert calibration(wrong, np.array([1, 0, 0, 0.5])) == pytest.approx(
        {"calibration_error": 0.125, "brier_skill": 2 / 3}, abs=1e-4
    )


def test_the_gate_hides_a_line_and_all_after_it():
    known = {
        "first": np.array([1, 0, 0, 1, 1, 1], bool),
        "wrong": np.array([0, 1, 0, 1, 0, 0], bool),
        "exact": np.array([1, 0, 0, 0, 0, 0], bool),
        "breaks_syntax": np.zeros(6, bool),
        "comment_doubt": np.array([0, 0, 0, 0, 0, 0.9]),
    }
    lines = Lines(**dict.fromkeys(field.name for field in fields(Lines)) | known)
    metrics = gating(lines, np.array([0.1, 0.9, 0.1, 0.6, 0.8, 0.1]), Thresholds())
    assert metrics == pytest.approx(
        {
            "first_shown": 2 / 4,
            "first_right_ungated": 3 / 4,
            "first_right": 1 / 2,
            "first_exact": 1 / 2,
            "right_first_shown": 1 / 3,
            "shown_flagged": 1 / 2,
            "flagged_wrong": 1,
            "unflagged_wrong": 0,
        },
        abs=1e-4,
    )


def test_knowing_the_style_of_references_is_no_gain_for_a_defect_detector(monkeypatch):
    place = np.arange(300)
    known = {"wrong": place % 3 == 0, "reference": place % 3 == 2, "group": place // 10}
    lines = Lines(**dict.fromkeys((field.name for field in fields(Lines)), place) | known)
    monkeypatch.setattr(measurement, "lines_of", lambda _: lines)
    monkeypatch.setattr(measurement, "risks", lambda detector, _: detector.risks)

    def gain(role):
        blind, stylist = (
            SimpleNamespace(card=SimpleNamespace(role=role), risks=risks)
            for risks in (np.full(300, 0.5), 0.5 * ~lines.reference)
        )
        return measurement.gain_over(blind, stylist, None)

    assert gain("defect").value == 0
    assert gain("review").shown  # Its labels ask whether a line differs from a reference.
    lines = lines.where(place % 3 != 1)
    with pytest.raises(TooLittle, match="answers in the test split lack right or wrong lines"):
        gain("defect")
