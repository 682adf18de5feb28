"""Compare defect detectors, with and without hidden states, with the text alone and token probability."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import logit

from caveat.core.detectors import store
from caveat.core.detectors.card import DEFECT
from caveat.core.detectors.networks.trainable import TrainableDetector
from caveat.core.features.names import DEFECT_FEATURES, PREDICTING_STATES
from caveat.trainer.data.dataset import author_of, read_manifest
from caveat.trainer.data.rows import PLANTED, REAL_BUG, WORKING
from caveat.trainer.evaluation.baselines import boosted_trees
from caveat.trainer.evaluation.defects import (
    DefectLines,
    Figure,
    among_the_riskiest,
    defect_lines,
    mean,
    ranking,
    squiggles,
)
from caveat.trainer.features.examples import Examples, Mixture, examples
from caveat.trainer.features.lines import lines_of
from caveat.trainer.features.shards import spec_for
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.training.batches import Batches
from caveat.trainer.training.defects import fit_defects
from caveat.trainer.training.false_alarms import check_levels, own_levels
from caveat.trainer.training.loop import line_scores
from caveat.trainer.training.starting_points import trainable_for

WITHOUT_STATES = tuple(name for name in DEFECT_FEATURES if name != PREDICTING_STATES)
CHANCE = "Chance"
Figures = dict[str, dict[str, dict[str, Any]]]  # by what is measured, and by the scorer


@dataclass(frozen=True)
class Scorer:
    scores: Callable[[Examples | Mixture, DefectLines], np.ndarray]
    level: float | None  # from which `balanced` flags


def of_detector(detector: TrainableDetector) -> Scorer:
    def scores(held_out: Examples | Mixture, lines: DefectLines) -> np.ndarray:
        with Batches(detector, held_out, 16, held_out.folder) as batches:
            return line_scores(detector, batches)[1].numpy().astype(float)

    line = detector.card.calibration
    return Scorer(scores, float((logit(detector.card.thresholds.balanced) - line.intercept) / line.slope))


def baselines(train: DefectLines, validation: DefectLines) -> dict[str, Scorer]:
    """Their thresholds are set as a detector's are."""
    known, rng = train.where(train.target >= 0), np.random.default_rng(0)
    trees = boosted_trees(known.text, known.target)

    def scorer(score: Callable[[DefectLines], np.ndarray]) -> Scorer:
        if validation.own.any():
            levels = own_levels(score(validation), validation.target, validation.function)
        else:
            levels = check_levels(score(validation)[validation.domain == WORKING])
        return Scorer(lambda _, lines: score(lines), levels["balanced"] if levels else None)

    return {
        "Text alone": scorer(lambda lines: trees(lines.text)),
        "Token probability": scorer(lambda lines: lines.msp),
        CHANCE: scorer(lambda lines: rng.exponential(size=len(lines.target))),
    }


def _figures(name: str, lines: DefectLines, score: np.ndarray, scorer: Scorer) -> dict[str, Figure | None]:
    own, found = bool(lines.own.any()), dict[str, Figure | None]()
    level, cases = scorer.level, np.isin(lines.domain, (PLANTED, REAL_BUG))
    working = lines.domain == WORKING
    if not (cases | working).all():
        found |= ranking(lines, np.zeros(len(score)) if name == CHANCE else score)
    if own and level is not None:
        found |= squiggles(lines.where(lines.greedy), score[lines.greedy], level)
    if cases.any():
        found["A wrong line among the three riskiest"] = among_the_riskiest(
            lines.where(cases), None if name == CHANCE else score[cases]
        )
    flaggable = {"Wrong lines flagged": cases & lines.edited, "Working lines flagged": working}
    for title, chosen in flaggable.items() if level is not None else ():
        found[title] = mean(score[chosen] >= level, lines.function[chosen])
    return found


def figures(test: Examples | Mixture, scorers: Mapping[str, Scorer]) -> Figures:
    """`test` is all the model's own, or all written by others. Squiggles are of greedy completions."""
    lines, table = defect_lines(test), dict[str, dict[str, dict[str, Any]]]()
    for name, scorer in scorers.items():
        for title, figure in _figures(name, lines, scorer.scores(test, lines), scorer).items():
            if figure:
                table.setdefault(title, {})[name] = asdict(figure)
    return table


def cells(table: Figures) -> tuple[list[str], list[list[str]]]:
    """A header and rows."""
    names = list(dict.fromkeys(name for row in table.values() for name in row))

    def cell(title: str, figure: dict[str, Any] | None) -> str:
        style = (
            ".2f"
            if title.startswith(("ROC", "Squiggles"))
            else ".2%"
            if title.startswith("Working")
            else ".0%"
        )
        return format(Figure(**figure), style) if figure else ""

    return ["", "Of", *names], [
        [title, str(next(iter(row.values()))["count"]), *(cell(title, row.get(name)) for name in names)]
        for title, row in table.items()
    ]


def compare_defects(dataset: Path, detector: str | None, runner: Runner, share: float) -> dict[str, Any]:
    current = trainable_for(runner.model, store.named_for(DEFECT, detector), DEFECT, None, author_of(dataset))
    data = examples(dataset, spec_for(DEFECT_FEATURES, runner.model, current), runner, share=share)
    for split in data.values():
        lines_of(split)  # It refuses a split of one class.
    fitted = {
        title: fit_defects(names, data["train"], data["validation"], runner)
        for title, names in {"With hidden states": DEFECT_FEATURES, "Without": WITHOUT_STATES}.items()
    }
    scorers = {name: of_detector(one) for name, one in {current.name: current, **fitted}.items()}
    scorers |= baselines(defect_lines(data["train"]), defect_lines(data["validation"]))
    return {
        "model": runner.model.identity.name,
        "source": read_manifest(dataset).source,
        "figures": figures(data["test"], scorers),
    }
