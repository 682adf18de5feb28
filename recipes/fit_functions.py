"""Fit the large model's detectors on the data sets of function_datasets.py, and put them into the package.

    python -m recipes.fit_functions WORK

A probe that is fitted on one source learns its writers' style. So each choice is made by leaving a whole
source out of the fit, with the tasks that it shares with others, and scoring that source.
"""

import math
import shutil
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from caveat.cli.terminal import warn
from caveat.core.checksums import digest
from caveat.core.detectors.card import DEFECT, FUNCTIONS, MODEL, OTHERS, Calibration, FunctionSpec
from caveat.core.detectors.choice import load_detector
from caveat.core.detectors.files import write_detector
from caveat.core.detectors.store import GENERIC, SHIPPED
from caveat.core.features.functions import POOLINGS
from caveat.core.llm.load import load_model
from caveat.core.prompt.layouts import FUNCTION_LAYOUT
from caveat.core.requests import LARGE_MODEL
from caveat.trainer.features.functions import read_cases
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.training.false_alarms import reaches_precision
from caveat.trainer.training.function_levels import levels_for
from caveat.trainer.training.functions import FunctionRows, Penalties, fitted
from caveat.trainer.training.probes import Design, Labels
from recipes.function_datasets import FITTED

NAME = "smollm3-3b-functions"
PENALTIES = (0.03, 0.1, 0.3, 1.0, 3.0, math.inf)
CHOICES = [(poolings, one) for poolings in (POOLINGS, ("question",)) for one in PENALTIES[:-1]]
WITHOUT_STATES = (POOLINGS, math.inf)
_FOLDS = 5
_NOISE = 0.01  # of a ROC-AUC over all sources, about one standard error
Choice = tuple[tuple[str, ...], float]


def rows_in(work: Path, runner: Runner) -> FunctionRows:
    network = load_detector(SHIPPED / GENERIC[DEFECT])
    folders = sorted(manifest.parent for manifest in work.glob("functions/*/manifest.json"))
    return FunctionRows([case for one in folders for case in read_cases(one, network, runner, splits=FITTED)])


def within_tasks(rows: FunctionRows, scores: np.ndarray, source: str) -> np.ndarray:
    """For each pair of the source: 1 where the failing side has the higher score, and a half for a tie."""
    pairs = np.array([pair for pair in rows.pairs if rows.sources[pair[0]] == source]).reshape(-1, 2)
    return (np.sign(scores[pairs[:, 0]] - scores[pairs[:, 1]]) + 1) / 2


class LeftOut:
    """Scores by probes that were fitted without some sources."""

    def __init__(self, rows: FunctionRows) -> None:
        self.rows, self.design, self.scores = rows, cache(rows.design), cache(self._scores)
        self.sources = sorted({rows.sources[bad] for bad, _ in rows.pairs})

    def kept(self, without: Collection[str]) -> np.ndarray:
        return ~np.isin(self.rows.tasks, self.rows.tasks[np.isin(self.rows.sources, list(without))])

    def _scores(self, without: frozenset[str], choice: Choice) -> np.ndarray:
        design = self.design(choice[0])
        return design.rows @ design.fit(self.rows.failure.among(self.kept(without)), choice[1])

    def quality(self, choice: Choice, without: Collection[str] = ()) -> float:
        """The mean of the ROC-AUC over all of a source's functions and within its tasks."""
        found, weights, rows = [], [], self.rows
        for source in (source for source in self.sources if source not in without):
            scores, own = self.scores(frozenset({source, *without}), choice), rows.sources == source
            found.append(
                roc_auc_score(rows.failing[own], scores[own]) + within_tasks(rows, scores, source).mean()
            )
            weights.append(math.sqrt(own.sum()))
        return float(np.average(found, weights=weights)) / 2

    def _on_held_out_tasks(self, choice: Choice, without: Collection[str]) -> float:
        rows, kept = self.rows, self.kept(without)
        scores = out_of_fold(self.design(choice[0]), rows.failure.among(kept), choice[1], folds_of(rows))
        return float(np.mean([scores[bad] > scores[good] for bad, good in rows.pairs if kept[bad]]))

    def best(self, without: Collection[str] = ()) -> Choice:
        """Of those that left-out sources cannot tell from the best, the best on known sources."""
        quality = {choice: self.quality(choice, without) for choice in (*CHOICES, WITHOUT_STATES)}
        alike = [choice for choice, value in quality.items() if value >= max(quality.values()) - _NOISE]
        return max(alike, key=lambda choice: self._on_held_out_tasks(choice, without))


def out_of_fold(design: Design, labels: Labels, penalty: float, groups: Sequence[object]) -> np.ndarray:
    """Each row's score by a probe that was fitted without its group."""
    groups, scores = np.array(groups), np.zeros(len(groups))
    for group in np.unique(groups):
        scores[groups == group] = design.rows[groups == group] @ design.fit(
            labels.among(groups != group), penalty
        )
    return scores


def folds_of(rows: FunctionRows) -> list[int]:
    return [int(digest(str(task)), 16) % _FOLDS for task in rows.tasks]


def _best(name: str, quality: Callable[[float], float]) -> float:
    found = {penalty: round(quality(penalty), 3) for penalty in PENALTIES}
    print(f"{name}, by the penalty on the states: {found}")
    return max(found, key=found.__getitem__)


def _penalties(rows: FunctionRows, left_out: LeftOut) -> Penalties:
    (poolings, failure), lines = left_out.best(), rows.lines
    print("Failure:", {choice: round(left_out.quality(choice), 3) for choice in (*CHOICES, WITHOUT_STATES)})
    sources = [one.case.source for one in lines.functions for _ in one.features.rows]

    def blame(penalty: float) -> float:
        scores = out_of_fold(lines.design, lines.labels, penalty, sources)
        return float(
            np.average(scores[lines.labels.rows] > scores[lines.labels.against], weights=lines.labels.weights)
        )

    def agreement(penalty: float) -> float:
        """It has one source, so tasks are left out."""
        scores = out_of_fold(left_out.design(poolings), rows.agreement, penalty, folds_of(rows))
        return float(np.corrcoef(scores[rows.agreement.rows], rows.agreement.targets)[0, 1])

    return Penalties(failure, _best("Blame", blame), _best("Agreement", agreement), poolings)


def _ship(name: str, rows: FunctionRows, penalties: Penalties, runner: Runner) -> None:
    model, network, is_generic = runner.model, load_detector(SHIPPED / GENERIC[DEFECT]), name != NAME
    reads = ((), 0) if is_generic else (model.function_layers, model.backend.width)
    probes = fitted(rows, FunctionSpec(rows.value_names, rows.line_names, *reads, Calibration()), penalties)
    scores = out_of_fold(rows.design(penalties.poolings), rows.failure, penalties.failure, folds_of(rows))
    sources, counts = np.unique(rows.sources, return_counts=True)
    parts, blocks = [], rows.likeliest_blocks(runner.name)
    in_project = blocks & np.array([one.case.answer.place is not None for one in rows.functions])
    for author in (OTHERS, MODEL):
        own = blocks & ~in_project if author == MODEL else ~rows.written_by(runner.name)
        line, thresholds = levels_for(scores[own], rows.failing[own], author == MODEL)
        if is_generic:  # Nobody has measured the precision of its marks with another model.
            thresholds = replace(thresholds, quiet=1.0, balanced=1.0)
        risks, failing = expit(line.slope * scores[in_project] + line.intercept), rows.failing[in_project]
        in_context = author == OTHERS or reaches_precision(
            thresholds.balanced, risks, failing, failing.mean()
        )
        card = replace(
            network.card,
            model=None if is_generic else model.identity,
            author=author,
            thresholds=thresholds,
            layout=FUNCTION_LAYOUT,
            number_format=model.backend.number_format,
            function=replace(probes.spec, calibration=line, marks_in_context=in_context),
            data={"functions": dict(zip(sources.tolist(), counts.tolist(), strict=True))},
            metrics={"lines": int(own.sum()), "unit": "functions"}
            | {"roc_auc": round(float(roc_auc_score(rows.failing[own], scores[own])), 4)},
        )
        print(name, author, card.metrics, line, thresholds, in_context)
        parts.append((card, {**network.weights, **probes.weights}))
    shutil.rmtree(SHIPPED / name, ignore_errors=True)
    write_detector(SHIPPED / name, parts)


def main(work: Path) -> None:
    runner = Runner(LARGE_MODEL, load_model, warn=warn)
    rows = rows_in(work, runner)
    print(penalties := _penalties(rows, LeftOut(rows)))
    _ship(NAME, rows, penalties, runner)
    _ship(GENERIC[FUNCTIONS], rows, Penalties(math.inf, math.inf, math.inf), runner)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
