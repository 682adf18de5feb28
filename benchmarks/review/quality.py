"""Print the shipped review detectors' metrics, beside chance, the text alone and MSP."""

import argparse
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.review.cases import WINDOW, write_cases
from benchmarks.tables import table
from caveat.cli import options
from caveat.core.detectors.card import REVIEW
from caveat.core.detectors.networks.trainable import TrainableDetector, trainable_for
from caveat.core.detectors.store import GENERIC
from caveat.core.progress import silent
from caveat.core.records import SENSITIVITIES
from caveat.trainer.data.rows import REAL_BUG, WORKING
from caveat.trainer.evaluation.baselines import text_only
from caveat.trainer.evaluation.defects import hit
from caveat.trainer.evaluation.measurement import risks
from caveat.trainer.evaluation.metrics import draws, interval, pr_auc
from caveat.trainer.features.examples import Examples, examples
from caveat.trainer.features.lines import Lines, lines_of
from caveat.trainer.features.shards import spec_for
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.mutations.operators import KINDS

Scores = dict[str, np.ndarray]


def scored(test: Examples, train: Lines, detectors: list[TrainableDetector]) -> tuple[Lines, Scores]:
    lines = lines_of(test)
    baselines = {"Text only": text_only(train, lines)[0], "MSP": lines.msp}
    return lines, baselines | {f"`{detector.name}`": risks(detector, test) for detector in detectors}


def among_the_riskiest(lines: Lines, scores: Scores, kinds: np.ndarray) -> None:
    def column(chosen: np.ndarray) -> list[object]:
        cases = [np.flatnonzero(lines.part == part) for part in np.unique(lines.part[chosen])]
        hits = (
            np.mean([hit(lines.wrong[case], None if score is None else score[case]) for case in cases])
            for score in (None, *scores.values())
        )
        return [len(cases), *hits]

    long = np.bincount(lines.part)[lines.part] >= WINDOW
    sets = {"Planted slips": np.isin(kinds, KINDS), **{f"– {kind}": kinds == kind for kind in KINDS}}
    sets |= {"Defects4J's bugs": kinds == REAL_BUG, f"– of {WINDOW} lines": (kinds == REAL_BUG) & long}
    table(
        ["Among the three riskiest", "Cases", "A random line", *scores],
        ([name, *column(chosen)] for name, chosen in sets.items()),
    )


def flagged(lines: Lines, scores: Scores, kinds: np.ndarray, detectors: list[TrainableDetector]) -> None:
    def share(detector: TrainableDetector, level: str, chosen: np.ndarray) -> float:
        return np.mean(scores[f"`{detector.name}`"][chosen] >= getattr(detector.card.thresholds, level))

    sets = {"Working code": kinds == WORKING, "Planted slips": np.isin(kinds, KINDS) & lines.wrong}
    sets["Defects4J's wrong lines"] = (kinds == REAL_BUG) & lines.wrong
    rows = (
        [
            name,
            chosen.sum(),
            f"`{detector.name}`",
            *(f"{share(detector, level, chosen):.2%}" for level in SENSITIVITIES),
        ]
        for name, chosen in sets.items()
        for detector in detectors
    )
    table(["Flagged", "Lines", "Detector", *SENSITIVITIES], rows)


def generations(test: Examples, lines: Lines, scores: Scores) -> None:
    answers = {place: part.answer for place, part in test.parts()}
    parts = [part for part in np.unique(lines.part) if answers[part].passed is not None]
    failed = np.array([not answers[part].passed for part in parts])
    groups = np.array([lines.group[lines.part == part][0] for part in parts])
    rows: list[list[object]] = [["Chance", lines.wrong.mean(), 0.5, 0.5, "", 0.5]]
    for name, score in scores.items():
        most, mean = (
            np.array([pool(score[lines.part == part]) for part in parts]) for pool in (np.max, np.mean)
        )
        spread = interval(
            np.array([roc_auc_score(failed, most, sample_weight=weights) for weights in draws(groups)])
        )
        ranking = pr_auc(lines.wrong, score), roc_auc_score(lines.wrong, score)
        rows.append(
            [
                name,
                *ranking,
                roc_auc_score(failed, most),
                "{:.2f} to {:.2f}".format(*spread),
                roc_auc_score(failed, mean),
            ]
        )
    header = [f"{len(lines.wrong)} lines of {len(parts)} functions", "Lines: PR-AUC", "ROC-AUC"]
    table([*header, "Functions: ROC-AUC by the highest risk", "95% interval", "By the mean"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("dataset", type=Path, help="that the detectors were fitted on")
    options.add_model(parser)
    arguments = parser.parse_args()
    runner, folder = Runner.of(options.model_from(arguments, silent)), arguments.dataset / "cases"
    detectors = [trainable_for(runner.model, name, REVIEW) for name in (GENERIC[REVIEW], arguments.detector)]
    wanted = spec_for((), runner.model, *detectors)
    write_cases(arguments.corpus, folder)
    cases, data = examples(folder, wanted, runner)["test"], examples(arguments.dataset, wanted, runner)
    train = lines_of(data["train"])
    lines, scores = scored(cases, train, detectors)
    kinds = np.array([part.answer.model for _, part in cases.parts()])[lines.part]
    among_the_riskiest(lines, scores, kinds)
    flagged(lines, scores, kinds, detectors)
    generations(data["test"], *scored(data["test"], train, detectors))


if __name__ == "__main__":
    main()
