"""A detector is switched to only for a gain that chance does not explain."""

import random
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from caveat.trainer.data.dataset import read_manifest, read_rows, write_splits
from caveat.trainer.data.splits import SPLITS
from caveat.trainer.evaluation.gain import gain_of

UNITS = np.repeat(np.arange(30), 10)


def risks(rng, wrong, strength):
    return expit(strength * (2 * wrong - 1) + rng.normal(size=len(wrong)))


@pytest.mark.parametrize("role", ["completion", "defect"])
def test_a_real_gain_is_shown_and_that_between_two_equals_is_not(role, monkeypatch):
    monkeypatch.setattr("caveat.trainer.evaluation.metrics._RESAMPLES", 200)
    rng, shown = np.random.default_rng(0), {0.5: 0, 1.5: 0}
    for _ in range(20):
        wrong = rng.random(len(UNITS)) < 0.4
        for strength in shown:
            shown[strength] += gain_of(
                role, wrong, UNITS, risks(rng, wrong, strength), risks(rng, wrong, 0.5)
            ).shown
    assert shown[0.5] <= 1 and shown[1.5] == 20


def test_learning_the_base_rate_of_noise_is_no_gain():
    rng = np.random.default_rng(0)
    wrong = rng.random(len(UNITS)) < 0.4
    gain = gain_of("completion", wrong, UNITS, 0.4 + rng.normal(0, 0.01, len(wrong)), rng.random(len(wrong)))
    assert gain.interval[0] > 0 and not gain.shown


@pytest.mark.real
@pytest.mark.parametrize(("runs", "most"), [(1, 0), pytest.param(20, 1, marks=pytest.mark.long)])
def test_retraining_on_labels_with_no_signal_does_not_switch(
    caveat, dataset, no_guard, monkeypatch, runs, most
):
    monkeypatch.setattr("caveat.trainer.evaluation.metrics._RESAMPLES", 1000)

    def noisy(sample):
        lines = (
            replace(line, hallucinated=rng.random() < 0.5, exact=False, wrong_at=None)
            for line in sample.lines
        )
        return replace(sample, lines=tuple(lines))

    outcomes = []
    for seed in range(runs):
        rng = random.Random(seed)
        rows = {
            split: [replace(row, samples=tuple(map(noisy, row.samples))) for row in read_rows(dataset, split)]
            for split in SPLITS
        }
        write_splits(dataset, read_manifest(dataset), rows.get)
        outcomes += caveat.json("train", dataset, "--samples", 0, "--detector", "smollm2-135m")["detectors"]
    switches = sum(outcome["active"] for outcome in outcomes)
    assert switches <= most and outcomes[0]["verdict"].startswith("Nothing was gained")
