"""Print the shipped detectors' metrics on a data set's test split, as the tables of docs/figures.md."""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.tables import table
from caveat.core.detectors import store
from caveat.core.detectors.card import COMPLETION
from caveat.core.llm.load import load_model
from caveat.core.llm.model import Model
from caveat.core.records import Thresholds
from caveat.trainer.data.dataset import read_manifest
from caveat.trainer.evaluation.baselines import baselines
from caveat.trainer.evaluation.measurement import gating, risks
from caveat.trainer.evaluation.metrics import calibration, ranking
from caveat.trainer.features.examples import Splits, examples
from caveat.trainer.features.lines import Lines, lines_of
from caveat.trainer.features.shards import spec_for
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.training.config import DEFAULT_FEATURES
from caveat.trainer.training.starting_points import trainable_for

RESAMPLES = 1000


def writer_of(dataset: Path) -> Model:
    identity = read_manifest(dataset).model
    assert identity
    return load_model(identity.name)


def examples_of(dataset: Path, model: Model) -> Splits:
    return examples(dataset, spec_for(DEFAULT_FEATURES[COMPLETION], model), Runner.of(model))


def subsets(lines: Lines) -> dict[str, np.ndarray]:
    return {
        "All": np.ones_like(lines.first),
        "First": lines.first,
        "Later": ~lines.first,
        "Python": lines.language == "python",
        "Java": lines.language == "java",
        "JS, TS": np.isin(lines.language, ["javascript", "typescript"]),
    }


def with_interval(lines: Lines, figure: Callable[[np.ndarray], float]) -> str:
    """The figure, and its 95% interval from a bootstrap over packages."""
    rng = np.random.default_rng(0)
    groups = [np.flatnonzero(lines.group == group) for group in np.unique(lines.group)]
    draws = (rng.integers(len(groups), size=len(groups)) for _ in range(RESAMPLES))
    low, high = np.percentile(
        [figure(np.concatenate([groups[n] for n in draw])) for draw in draws], [2.5, 97.5]
    )
    return f"{figure(np.arange(len(lines.wrong))):.3f} ({low:.3f} to {high:.3f})"


def report(lines: Lines, scores: dict[str, np.ndarray], detectors: list[str]) -> None:
    wrong, parts, best = lines.wrong, subsets(lines), detectors[-1]
    print(f"{len(set(lines.group))} packages: {', '.join(sorted(set(lines.group)))}\n")
    counts = [["lines", *(int(part.sum()) for part in parts.values())]]
    counts += [["share wrong", *(float(wrong[part].mean()) for part in parts.values())]]
    rows = [
        [name, *(float(roc_auc_score(wrong[p], score[p])) for p in parts.values())]
        for name, score in scores.items()
    ]
    table(["ROC-AUC", *parts], counts + rows)

    def overall(name: str) -> list[object]:
        risk = scores[name]
        metrics = ranking(wrong, risk) | (calibration(wrong, risk) if risk.max() <= 1 else {})
        return [
            name,
            *(metrics.get(key, "") for key in ("pr_auc", "pr_auc_right", "calibration_error", "brier_skill")),
        ]

    table(["", "PR-AUC, wrong", "PR-AUC, right", "Calibration error", "Brier skill"], map(overall, scores))

    def error(name: str, rows: np.ndarray) -> float:
        return 1 - float(roc_auc_score(wrong[rows], scores[name][rows]))

    def saving(other: str) -> str:
        return with_interval(lines, lambda rows: 1 - error(best, rows) / error(other, rows))

    print(f"ROC-AUC of {best}: {with_interval(lines, lambda rows: 1 - error(best, rows))}\n")
    rivals = ["text-only", "msp", "line-probability", *detectors[:-1]]
    table(
        ["Against", f"Share of ranking error that {best} removes"], ([name, saving(name)] for name in rivals)
    )

    gates = {
        name: gating(lines, scores[name], Thresholds())
        for name in ("text-only", "line-probability", *detectors)
    }
    table(["Gate", *gates], ([key, *(gate[key] for gate in gates.values())] for key in gates[best]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    arguments = parser.parse_args()

    model = writer_of(arguments.dataset)
    data = examples_of(arguments.dataset, model)
    train, test = lines_of(data["train"]), data["test"]
    lines = lines_of(test)
    if shared := set(lines.group) & set(train.group):
        raise SystemExit(f"not held out: {', '.join(sorted(shared))}")
    shipped = [
        entry
        for entry in store.entries()
        if entry.shipped and entry.card and entry.card.role == COMPLETION and entry.card.suits(model.identity)
    ]
    names = [entry.folder.name for entry in shipped]
    report(
        lines,
        baselines(train, lines) | {name: risks(trainable_for(model, name), test) for name in names},
        names,
    )


if __name__ == "__main__":
    main()
