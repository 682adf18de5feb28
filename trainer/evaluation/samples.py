"""What is known of each held-out answer as a whole, and the metrics that need it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from caveat.trainer.data.rows import REFERENCE
from caveat.trainer.evaluation.metrics import function_metrics, pr_auc
from caveat.trainer.features.examples import Examples
from caveat.trainer.features.lines import Lines
from caveat.trainer.features.shards import AnswerShard


@dataclass(frozen=True)
class Samples:
    """Each field has one entry an answer, but for `of_line`, which gives each line's answer."""

    failing: np.ndarray
    tested: np.ndarray  # a test gave its result, or it is the reference beside one that was tested
    reference: np.ndarray
    type: np.ndarray
    given: np.ndarray  # how many lines the prompt gave
    given_wrong: np.ndarray
    of_line: np.ndarray


def samples_of(test: Examples, lines: Lines) -> Samples:
    rows, places = [], []
    for place, part in test.parts():
        assert isinstance(part, AnswerShard)
        task, answer = part.task, part.answer
        given = [line.hallucinated for line in answer.lines if line.given]
        facts = task.key, answer.failing, answer.passed is not None, answer.model == REFERENCE
        rows.append((*facts, answer.type or "", len(given), sum(given)))
        places.append(place)
    tasks, failing, tested, reference, types, given_lines, given_wrong = map(
        np.array, zip(*rows, strict=True)
    )
    tested &= np.isin(tasks, tasks[tested & ~reference])
    return Samples(
        failing, tested, reference, types, given_lines, given_wrong, np.searchsorted(places, lines.part)
    )


def function_risks(samples: Samples, risk: np.ndarray) -> dict[str, np.ndarray]:
    """Of the tested answers. One that wrote no line has no risk."""
    count, highest = len(samples.failing), np.zeros(len(samples.failing))
    np.maximum.at(highest, samples.of_line, risk)
    mean = np.bincount(samples.of_line, risk, count) / np.maximum(
        np.bincount(samples.of_line, minlength=count), 1
    )
    return {"max": highest[samples.tested], "mean": mean[samples.tested]}


def sample_metrics(
    samples: Samples, wrong: np.ndarray, score: np.ndarray, risk: np.ndarray, is_chance: bool
) -> dict[str, Any]:
    """A line that the prompt gave is known to be so. It ranks below all others, for all but chance."""
    given_wrong = np.arange(samples.given.sum()) < samples.given_wrong.sum()
    given_score = np.full(len(given_wrong), score.min() if is_chance else score.min() - 1)
    failing, by_models = samples.failing[samples.of_line], ~samples.reference[samples.of_line]
    failed = samples.failing[samples.tested]
    functions = function_risks(samples, risk) if 0 < failed.sum() < len(failed) else {}
    return {
        "pr_auc_all_lines": pr_auc(
            np.concatenate([wrong, given_wrong]), np.concatenate([score, given_score])
        ),
        "pr_auc_failing": pr_auc(wrong[failing], score[failing]),
        "pr_auc_without_references": pr_auc(wrong[by_models], score[by_models]),
        # An answer without a line would otherwise lift chance above 0.5.
        "functions": {
            name: function_metrics(failed, values * 0 + risk[0] if is_chance else values)
            for name, values in functions.items()
        },
    }


def type_metrics(samples: Samples, wrong: np.ndarray, scores: dict[str, np.ndarray]) -> list[dict[str, Any]]:
    """Within the failing answers of each type."""
    rows = []
    for name in sorted(set(samples.type.tolist()) - {""}):
        own = samples.type[samples.of_line] == name
        counts = {"type": name, "samples": int((samples.type == name).sum()), "lines": int(own.sum())}
        rows.append(
            counts
            | {"pr_auc": {estimator: pr_auc(wrong[own], score[own]) for estimator, score in scores.items()}}
        )
    return sorted(rows, key=lambda row: -row["samples"])
