"""Print the shipped review detectors' figures: on held-out tasks, and on held-out packages' working code."""

import argparse
import time
from pathlib import Path

import numpy as np

from benchmarks.tables import table
from caveat.core.detectors.card import REVIEW, SENSITIVITIES
from caveat.core.detectors.choice import detector_for
from caveat.core.detectors.store import GENERIC
from caveat.core.features.excerpts import excerpts, read_excerpt
from caveat.core.llm.identity import DEFAULT_MODEL
from caveat.core.llm.load import load_model
from caveat.core.source import read_source
from caveat.core.syntax.languages import of_file
from caveat.trainer.folder import source_files

LEAST_LINES, MOST_LINES = 60, 140  # of a file


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--threads", type=int, default=0)
    arguments = parser.parse_args()
    model = load_model(DEFAULT_MODEL, threads=arguments.threads)
    detectors = [detector_for(model, name, REVIEW) for name in (GENERIC[REVIEW], None)]

    metrics = {one.name: one.card.metrics for one in detectors}
    flags = {name: figures["flags"] for name, figures in metrics.items()}
    rows = detectors[-1].card.metrics["baselines"] | {name: metrics[name] | flags[name] for name in metrics}
    keys = ("pr_auc", "roc_auc", "calibration_error", "flagged_wrong", "wrong_flagged", "right_flagged")
    table(
        [f"{detectors[-1].card.metrics['lines']} lines", *keys],
        ([name, *(row.get(key, "") for key in keys)] for name, row in rows.items()),
    )

    files = {}
    for file in source_files(arguments.corpus):
        if (
            file.split == "test"
            and file.group not in files
            and LEAST_LINES <= file.path.read_bytes().count(b"\n") <= MOST_LINES
        ):
            files[file.group] = file.path
    risks: list[list[float]] = [[] for _ in detectors]
    began, features = time.perf_counter(), detectors[-1].card.features
    for path in files.values():
        for excerpt in excerpts(read_source(path), of_file(path), range(MOST_LINES + 1)):
            reading, _ = read_excerpt(model, excerpt, features.layers, features.inner_names)
            for own, detector in zip(risks, detectors, strict=True):
                own += [
                    doubt.risk
                    for span, doubt in zip(reading.spans, detector.judge(reading), strict=True)
                    if span.is_code
                ]
    seconds = time.perf_counter() - began
    print(f"{len(risks[0])} lines of {len(files)} packages, {len(risks[0]) / seconds:.1f} a second\n")
    table(
        ["Working code that is flagged", *SENSITIVITIES],
        (
            [
                one.name,
                *(
                    f"{np.mean([one.card.thresholds.flags(risk, level) for risk in own]):.1%}"
                    for level in SENSITIVITIES
                ),
            ]
            for one, own in zip(detectors, risks, strict=True)
        ),
    )


if __name__ == "__main__":
    main()
