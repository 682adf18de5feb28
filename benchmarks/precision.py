"""Complete a float32 data set's test split again on the fast path, and compare the two."""

import argparse
import tempfile
from itertools import islice
from pathlib import Path

from benchmarks.detector_quality import examples_of, writer_of
from benchmarks.tables import table
from caveat.core.detectors import store
from caveat.core.detectors.card import COMPLETION
from caveat.core.detectors.networks.trainable import trainable_for
from caveat.core.syntax.languages import named
from caveat.trainer.data.dataset import read_rows
from caveat.trainer.data.rows import Row
from caveat.trainer.evaluation.measurement import risks
from caveat.trainer.evaluation.metrics import ranking
from caveat.trainer.features.lines import lines_of
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.code.build import build_dataset
from caveat.trainer.sources.code.cuts import Cut, Passage


def passage_of(row: Row) -> Passage:
    cuts = tuple(
        Cut(sample.offset, sample.max_lines, sample.after, sample.reference) for sample in row.samples
    )
    return Passage(row.path, row.group, "test", named(row.language), row.text, cuts)


def agreement(old: list[Row], new: list[Row]) -> float:
    """Over each completion's tokens up to the first that differs, where both had read the same text."""
    same = []
    for rows in zip(old, new, strict=True):
        for sample, other in zip(*(row.samples for row in rows), strict=True):
            equal = [ours == theirs for ours, theirs in zip(sample.tokens, other.tokens, strict=False)]
            same += equal if all(equal) else equal[: equal.index(False) + 1]
    return sum(same) / len(same)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--passages", type=int, default=48, help="how many of the first to take")
    arguments = parser.parse_args()

    model = writer_of(arguments.dataset)
    old = list(islice(read_rows(arguments.dataset, "test"), arguments.passages))
    detectors, rows = [trainable_for(model, name) for name in (None, store.GENERIC[COMPLETION])], []
    with tempfile.TemporaryDirectory() as name:
        build_dataset([passage_of(row) for row in old], "", Runner.of(model), Path(name))
        print(f"Top-1 agreement: {agreement(old, list(read_rows(Path(name), 'test'))):.3f}\n")
        for side, dataset in (("float32", arguments.dataset), (model.backend.number_format, Path(name))):
            found = examples_of(dataset, model)["test"]
            every = lines_of(found)
            lines = every.where(first := every.part < len(old))
            shares = float(1 - lines.wrong.mean()), float(1 - lines.wrong[lines.first].mean())
            metrics = [
                ranking(lines.wrong, risks(detector, found)[first])["roc_auc"] for detector in detectors
            ]
            rows.append([side, len(lines.wrong), *shares, *metrics])
    table(
        ["", "Lines", "Right", "First lines right", *(f"ROC-AUC, {detector.name}" for detector in detectors)],
        rows,
    )


if __name__ == "__main__":
    main()
