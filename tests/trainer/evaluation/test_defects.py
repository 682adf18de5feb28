"""Thresholds and figures of defects, on scores that are made up."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from caveat.trainer.evaluation.defects import DefectLines, among_the_riskiest, ranking, roc_auc, squiggles
from caveat.trainer.training.false_alarms import check_levels, own_levels


def lines_of(*functions, references=()):
    """Each is its exercise and its lines' targets."""
    rows = [
        (target, number, name, name) for number, (name, targets) in enumerate(functions) for target in targets
    ]
    columns, ones = list(map(np.array, zip(*rows, strict=True))), np.ones(len(rows))
    return DefectLines(*columns, ones, ones, np.isin(columns[1], references), ones, ones, ones)


def test_roc_auc_is_scikit_learns_with_ties():
    rng = np.random.default_rng(0)
    wrong = rng.random(200) < 0.3
    score = np.round(wrong + rng.normal(size=200))
    figure = roc_auc(wrong, score, np.arange(200) // 4)
    assert figure.value == pytest.approx(roc_auc_score(wrong, score), abs=1e-4)
    assert figure.interval[0] < figure.value < figure.interval[1]


def test_a_score_that_knows_only_the_task_is_at_chance_within_one():
    lines = lines_of(("easy", [0]), ("easy", [0]), ("easy", [1]), ("hard", [0]), ("hard", [1]), ("hard", [1]))
    found = ranking(lines, np.array([0, 0, 0, 1, 1, 1]))
    assert found["ROC-AUC of failing functions"].value > 0.6
    assert found["ROC-AUC within a task"].value == 0.5


def test_a_score_that_knows_only_the_references_is_at_chance():
    lines = lines_of(("a", [1]), ("a", [0]), ("b", [1]), ("b", [0]), references=[3])
    found = ranking(lines, np.array([1, 1, 1, 0]))
    assert [figure.value for figure in found.values()] == [0.5, 0.5, 0.5]
    assert found["ROC-AUC within a task"].count == 1


def test_squiggles_are_counted_as_the_editor_draws_them():
    lines = lines_of(("a", [0, 1, 0, 0]), ("b", [0, 0]), ("c", [0, 0]))
    found = squiggles(lines, np.array([2, 3, 1, 1, 1, 0, 0, 0]), 1)
    assert [figure.value for figure in found.values()] == [0.5, 0.25, 1, 2, 0.5, 0.25]
    assert among_the_riskiest(lines, np.zeros(8)).value == 0
    assert among_the_riskiest(lines, None).value == 0.75


def test_thresholds_hold_their_rates_on_other_working_code():
    rng = np.random.default_rng(0)
    level = check_levels(rng.logistic(size=3000))["balanced"]
    assert 0.0005 < (rng.logistic(size=200_000) >= level).mean() < 0.002
    scores, targets = rng.normal(size=4000), np.arange(4000) < 400
    level = own_levels(scores + 9 * targets, targets, np.arange(4000) // 4)["balanced"]
    assert 0.15 < (rng.normal(size=(9000, 4)).max(1) >= level).mean() < 0.25
    assert check_levels(scores[:100]) is own_levels(scores[:8], targets[:8], np.arange(8)) is None
