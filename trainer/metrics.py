"""Measure a detector on held-out lines, beside chance and the baselines."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score, brier_score_loss, roc_auc_score

from caveat.core.detectors.card import Thresholds
from caveat.core.detectors.detector import Detector
from caveat.trainer.examples import Example
from caveat.trainer.fit import scores

_BINS = 15


@dataclass(frozen=True)
class Lines:
    """The labelled lines of some examples. Each field has one entry a line."""

    wrong: np.ndarray
    exact: np.ndarray
    breaks_syntax: np.ndarray
    first: np.ndarray  # of its completion's lines of code
    comment_doubt: np.ndarray  # 1 - probability of the least likely comment between it and the code before
    group: np.ndarray
    language: np.ndarray
    probability: np.ndarray  # as in the line record
    msp: np.ndarray  # minus the sum of its tokens' log-probabilities, each token taken whole
    perplexity: np.ndarray
    max_entropy: np.ndarray
    text: np.ndarray  # [line, feature]


def lines_of(examples: Sequence[Example]) -> Lines:
    rows = []
    for example in examples:
        reading, first, comment = example.reading, True, 0.0
        by_line = reading.tokens.pick(("own_logprob", "entropy")).split([len(s.steps) for s in reading.spans])
        for span, label, tokens, text in zip(
            reading.spans, example.labels, by_line, reading.lines.values, strict=True
        ):
            if label is None:
                comment = max(comment, 1 - span.probability)
                continue
            msp = -float(tokens[:, 0].sum())
            facts = label.hallucinated, label.exact, label.breaks_syntax, first, comment
            baselines = span.probability, msp, msp / len(tokens), float(tokens[:, 1].max()), text.numpy()
            rows.append((*facts, example.group, example.language, *baselines))
            first, comment = False, 0.0
    return Lines(*(np.array(column) for column in zip(*rows, strict=True)))


def risks(detector: Detector, examples: Sequence[Example]) -> np.ndarray:
    return detector.calibrated(scores(detector, examples)).numpy().astype(float)


def baselines(train: Lines, test: Lines) -> dict[str, np.ndarray]:
    text_only = HistGradientBoostingClassifier(
        learning_rate=0.06, max_iter=300, early_stopping=False, max_leaf_nodes=15
    )
    return {
        "random": np.full(len(test.wrong), train.wrong.mean()),
        "text-only": text_only.fit(train.text, train.wrong).predict_proba(test.text)[:, 1],
        "perplexity": test.perplexity,
        "max-entropy": test.max_entropy,
        "msp": test.msp,
        "line-probability": 1 - test.probability,
    }


def ranking(wrong: np.ndarray, score: np.ndarray) -> dict[str, float]:
    return {
        "roc_auc": round(float(roc_auc_score(wrong, score)), 4),
        "pr_auc": round(float(average_precision_score(wrong, score)), 4),
        "pr_auc_right": round(float(average_precision_score(~wrong, -score)), 4),
    }


def calibration(wrong: np.ndarray, risk: np.ndarray) -> dict[str, float]:
    """The expected calibration error over equal-width bins, and the Brier skill over the base rate."""
    bins = np.minimum((risk * _BINS).astype(int), _BINS - 1)
    error = np.abs(np.bincount(bins, risk - wrong)).sum() / len(wrong)
    skill = 1 - brier_score_loss(wrong, risk) / wrong.var()
    return {"calibration_error": round(float(error), 4), "brier_skill": round(float(skill), 4)}


def shown_lines(lines: Lines, risk: np.ndarray, gate: float) -> np.ndarray:
    """The lines that come before their completion's first one that is over the gate or breaks the syntax."""
    shown = (risk <= gate) & ~lines.breaks_syntax & (lines.comment_doubt <= gate)
    for index in np.flatnonzero(~lines.first):
        shown[index] &= shown[index - 1]
    return shown


def gating(lines: Lines, risk: np.ndarray, thresholds: Thresholds) -> dict[str, float | None]:
    def share(of: np.ndarray, among: np.ndarray) -> float | None:
        return round(float(of[among].mean()), 4) if among.any() else None

    shown, flagged = shown_lines(lines, risk, thresholds.gate), risk >= thresholds.balanced
    return {
        "first_shown": share(shown, lines.first),
        "first_right_ungated": share(~lines.wrong, lines.first),
        "first_right": share(~lines.wrong, shown & lines.first),
        "first_exact": share(lines.exact, shown & lines.first),
        "right_first_shown": share(shown, lines.first & ~lines.wrong),
        "shown_flagged": share(flagged, shown),
        "flagged_wrong": share(lines.wrong, shown & flagged),
        "unflagged_wrong": share(lines.wrong, shown & ~flagged),
    }


def measure(detector: Detector, examples: Sequence[Example], lines: Lines) -> dict[str, Any]:
    risk = risks(detector, examples)
    return {
        "lines": len(risk),
        **ranking(lines.wrong, risk),
        **calibration(lines.wrong, risk),
        "gate": gating(lines, risk, detector.card.thresholds),
    }
