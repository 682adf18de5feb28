"""Rank the lines around the held-out real bugs by `defect_risk` and by `risk`, from one reading.

CAVEAT_DATA=... python -m benchmarks.review.real_bugs
"""

from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.tables import table
from caveat.core.detectors.card import DEFECT, REVIEW
from caveat.core.detectors.choice import detector_for
from caveat.core.features.chunks import chunks, extract_chunk_features
from caveat.core.llm.load import load_model
from caveat.core.llm.model import Model
from caveat.core.pipelines.scored_lines import Detectors
from caveat.core.requests import DEFAULT_MODEL
from caveat.core.syntax.languages import named
from caveat.core.threads import one_blas_thread
from caveat.trainer.data.rows import TaskRow
from caveat.trainer.evaluation.defects import TOP, mean
from recipes.defect_datasets import bugsinpy, defects4j, size


def hits(model: Model, detectors: Detectors, case: TaskRow) -> list[bool]:
    """For each of the two risks, whether a wrong line is among the riskiest."""
    answer, found = case.answers[0], []
    wrong = {line.line - 1: line.hallucinated for line in answer.lines}
    for chunk in chunks(answer.code, named(case.task.language), wrong, project=()):
        features, _ = extract_chunk_features(model, chunk, detectors.layers, detectors.inner)
        for span, scores in zip(
            features.spans, detectors.scores(features, detectors.risks(features)), strict=True
        ):
            if (row := chunk.row + span.index) in wrong:
                found.append((wrong[row], scores.defect.risk, scores.risk.risk))
    edited, *risks = np.array(found).T
    return [bool(edited[np.argsort(-risk)[:TOP]].any()) for risk in risks]


def main() -> None:
    model, rows = load_model(DEFAULT_MODEL), []
    detectors = Detectors(*(detector_for(model, None, role) for role in (REVIEW, DEFECT)))
    for source in (bugsinpy, defects4j):
        cases = islice(filter(None, source(Path(), "test")), size(source.__name__, "test"))
        with one_blas_thread():
            found = np.array([hits(model, detectors, case) for case in cases])
        figures = (mean(column, np.arange(len(found))) for column in found.T)
        rows.append([source.__name__, len(found), *(f"{one.value} {one.interval}" for one in figures if one)])
    table(["A wrong line among the three riskiest", "Of", "defect_risk", "risk"], rows)


if __name__ == "__main__":
    main()
