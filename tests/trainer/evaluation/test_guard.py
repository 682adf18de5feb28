"""The check that keeps a detector which is worse on ordinary code out of use."""

import copy
from dataclasses import replace

import pytest

from caveat.trainer.evaluation import guard
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.training.starting_points import trainable_for


def shifted(detector, log_odds):
    other, calibration = copy.deepcopy(detector), detector.card.calibration
    other.card = replace(
        other.card, calibration=replace(calibration, intercept=calibration.intercept + log_odds)
    )
    return other


def assert_only_the_spoilt_one_is_refused(current, runner):
    sound, spoilt = shifted(current, 0.01), shifted(current, 4.0)
    assert guard.holds_on_ordinary_code(sound, current, runner)
    assert not guard.holds_on_ordinary_code(spoilt, current, runner)
    assert guard.holds_on_ordinary_code(current, spoilt, runner)


@pytest.mark.real
def test_a_spoilt_completion_detector_is_refused_and_a_sound_one_accepted(real_guard, small_model):
    assert_only_the_spoilt_one_is_refused(trainable_for(small_model, None), Runner.of(small_model))


def test_a_spoilt_defect_detector_is_refused_and_a_sound_one_accepted(
    plain_reviewer, tiny_model, monkeypatch
):
    monkeypatch.setattr(guard, "_PASSAGES", 1)
    assert_only_the_spoilt_one_is_refused(plain_reviewer, Runner.of(tiny_model()))
