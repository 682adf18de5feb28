"""The metrics, against scikit-learn, LM-Polygraph, and sums done by hand."""

from itertools import islice

import numpy as np
import pytest
from sklearn import metrics

from caveat.trainer.evaluation.metrics import (
    draws,
    line_metrics,
    rejection_area,
    rejection_ratio,
    resampled_pr_auc,
)
from caveat.trainer.evaluation.samples import Samples, sample_metrics

rng = np.random.default_rng(0)
WRONG = rng.random(300) < 0.3
SCORE = rng.normal(WRONG * 1.0)


def test_the_bootstrap_draws_whole_tasks_and_agrees_with_scikit_learn():
    groups, score = np.arange(300) // 10, SCORE.round(1)
    for weights, ours in islice(zip(draws(groups), resampled_pr_auc(WRONG, score, groups), strict=True), 20):
        assert weights.sum() == 300
        assert (weights.reshape(30, 10).std(1) == 0).all()
        assert ours == pytest.approx(
            metrics.average_precision_score(WRONG.repeat(weights), score.repeat(weights))
        )


def test_the_rejection_area_is_lm_polygraphs():
    """The values are those of PredictionRejectionArea in LM-Polygraph 0.7.0."""
    wrong, score = np.arange(50) % 3 == 0, np.sin(np.arange(50))
    assert rejection_area(wrong, score) == pytest.approx(0.6351155)
    assert rejection_area(wrong, score, 0.5) == pytest.approx(0.6707973)


def test_the_rejection_ratio_runs_from_chance_to_an_oracle():
    assert rejection_ratio(WRONG, np.zeros(300)) == pytest.approx(0)
    assert rejection_ratio(WRONG, WRONG + rng.random(300) / 2, 0.5) == pytest.approx(1)


def test_the_metrics_of_four_lines_match_sums_by_hand():
    wrong, risk = np.array([True, False, True, False]), np.array([0.9, 0.6, 0.4, 0.2])
    wanted = {"pr_auc": 5 / 6, "roc_auc": 0.75, "f1": 0.5, "precision": 0.5, "recall": 0.5, "accuracy": 0.5}
    wanted |= {
        "log_loss": -np.log(0.9 * 0.4 * 0.4 * 0.8) / 4,
        "rejection_area": (1 + 1 / 2 + 2 / 3 + 1 / 2) / 4,
    }
    metrics = line_metrics(wrong, risk, risk)
    assert {name: metrics[name] for name in wanted} == pytest.approx(wanted, abs=1e-4)


def test_given_lines_failing_samples_and_functions_by_hand():
    yes_no = np.array([True, False])
    samples = Samples(
        yes_no,
        np.ones(2, bool),
        ~yes_no,
        np.array(["", ""]),
        np.array([3, 3]),
        np.array([1, 0]),
        np.array([0, 0, 1, 1]),
    )
    wrong, risk = np.array([True, False, False, False]), np.array([0.6, 0.1, 0.7, 0.2])
    metrics = sample_metrics(samples, wrong, risk, risk, False)
    assert (metrics["pr_auc_failing"], metrics["pr_auc_all_lines"]) == (
        1,
        pytest.approx((1 / 2 + 2 / 10) / 2),
    )
    assert metrics["functions"]["max"] == {"roc_auc": 0, "pr_auc": 0.5, "confusion": [[0, 1], [0, 1]]}
    assert metrics["functions"]["mean"]["confusion"] == [[1, 0], [1, 0]]
    assert sample_metrics(samples, wrong, 0 * risk, 0 * risk, True)["pr_auc_all_lines"] == 0.2
