"""Fit the large model's detector."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from caveat import core
from caveat.core.detectors.choice import load_detector
from caveat.core.detectors.store import find
from caveat.core.llm.load import load_model
from caveat.trainer.data.dataset import ANSWERS, Manifest, read_task_rows, write_splits
from caveat.trainer.data.rows import Answer, AnswerLine, TaskRow
from caveat.trainer.data.splits import TURNS
from caveat.trainer.data.task import Task
from caveat.trainer.features.functions import read_cases
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.defects.behaviours import groups_of
from caveat.trainer.sources.defects.blocks import build_from_blocks
from caveat.trainer.sources.defects.bodies import exercise_of
from caveat.trainer.training.function_levels import levels_for
from caveat.trainer.training.probes import Design, Labels
from support.detectors import judging_functions

DOUBLE = Task(
    "double",
    "sums",
    "python",
    'def double(x):\n    """Twice as much."""\n',
    "def double(x):\n    return 2 * x\n",
    "assert double(2) == 4\nassert double(3) == 6\n",
)


def test_a_probe_learns_from_pairs_what_only_the_states_hold():
    rng = np.random.default_rng(0)
    failing, of_task = np.arange(600) % 2, rng.normal(size=(300, 40)).repeat(2, 0)
    states, values = 5 + of_task + 0.1 * rng.normal(size=(600, 40)), rng.normal(size=(600, 2))
    states[:, 7] += 0.5 * failing
    bad = np.arange(1, 400, 2)
    design, labels = Design(values, states, 40), Labels(bad, bad - 1, np.ones(200), np.ones(200))
    for penalty, least, most in ((0.01, 0.95, 1), (math.inf, 0.3, 0.7)):
        coefficients = design.fit(labels, penalty)
        scores = design.probe(coefficients).log_odds(values, states)
        assert scores == pytest.approx(design.rows @ coefficients, abs=1e-3)
        assert least <= (scores[401::2] > scores[400::2]).mean() <= most


def test_a_mark_needs_its_precision_and_is_otherwise_a_suspect():
    rng, failing = np.random.default_rng(0), np.arange(2000) % 2 == 1
    scores = rng.normal(size=2000) + 1.3 * failing
    assert 0.8 < roc_auc_score(failing, scores) < 0.85
    (_, own), (_, others) = (levels_for(scores, failing, is_own) for is_own in (True, False))
    assert own.strict < own.balanced < 1
    assert others.strict < others.balanced == 1


def test_samples_are_grouped_by_what_they_return_whether_or_not_they_pass():
    bodies = ["2 * x", "x + x", "x + x", "x * x", "x ** 2", "x + 2", "double(x)"]
    assert groups_of(DOUBLE, [f"def double(x):\n    return {body}\n" for body in bodies]) == (3, 2, 1, 1)
    assert groups_of(replace(DOUBLE, solution=""), ["", ""]) == ()


def test_the_model_s_blocks_are_tested_and_sampled_ten_times(small_model, tmp_path):
    build_from_blocks([exercise_of(DOUBLE, "train")], "sums", Runner.of(small_model), tmp_path)
    (row,) = read_task_rows(tmp_path, "train")
    first, names = row.answers[0], {}
    exec(first.code, names)
    assert (first.passed, sum(first.groups)) == ([names["double"](x) for x in (2, 3)] == [4, 6], 10)
    assert "#" not in first.code


@pytest.fixture
def answers(tmp_path):
    """An answer fails if it subtracts."""

    def rows(split):
        for number in (n for n in range(60) if TURNS[n % len(TURNS)] == split):
            given = []
            for passed, line in ((False, "    x -= -x - -y"), (True, "    x += +x + +y")):
                texts = [f"def add_{number}(x, y):", f"    y = {number}", line, "    return x"]
                lines = (
                    AnswerLine(n, text, text == line and not passed, n == 1)
                    for n, text in enumerate(texts, 1)
                )
                given.append(Answer("someone", "\n".join(texts) + "\n", passed, "", tuple(lines)))
            yield TaskRow(Task(str(number), "sums", "python", "", ""), tuple(given))

    write_splits(tmp_path / "answers", Manifest("answers", content=ANSWERS), rows)
    return tmp_path / "answers"


def test_training_refines_the_large_model_s_detector_which_then_scores_as_it_did_there(
    caveat, tiny, answers, tmp_path
):
    models = {"model": str(tiny()), "large_model": str(tiny("qwen"))}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in models.items()]
    blind = judging_functions(tmp_path / "blind", thresholds=(1, 1, 0))
    (outcome,) = caveat.json("train", answers, "--role=defect", *flags, f"--detector={blind}")["detectors"]
    assert (outcome["active"], outcome["previous"]["metrics"]["roc_auc"]) == (True, 0.5)
    assert outcome["metrics"]["roc_auc"] > 0.9
    listed = {row["name"]: row["active"] for row in caveat.json("detectors", *flags)}
    assert (listed[outcome["name"]], listed["generic-functions"], listed["generic-defect"]) == (
        True,
        False,
        True,
    )

    detector = load_detector(find(outcome["name"]))
    assert detector.probes.failure.states.any()
    runner = Runner.of(load_model(models["large_model"]))
    for case in read_cases(answers, detector, runner, splits=["test"], again=lambda *_: True)[:2]:
        served = core.check(case.answer.code, [2, 3, 4], evidence=False, context="file", **models)
        assert {line.line - 1: line.defect_risk for line in served} == detector.probes.line_risks(
            case.features[0], case.rows
        )

    assert caveat("detectors", "use", "generic-functions", *flags, "--json") == 0
    assert not any(row["active"] for row in json.loads(caveat.out) if row["name"] == outcome["name"])
