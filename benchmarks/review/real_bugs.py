"""Rank the lines around the held-out real bugs by `defect_risk` and by `risk`, from one reading.

CAVEAT_DATA=... python -m benchmarks.review.real_bugs
"""

from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.review.reading import ChunkScorer
from benchmarks.tables import table
from caveat.core.features.chunks import chunks
from caveat.core.llm.load import load_model
from caveat.core.requests import DEFAULT_MODEL
from caveat.core.syntax.languages import named
from caveat.core.threads import one_blas_thread
from caveat.trainer.data.rows import TaskRow
from caveat.trainer.evaluation.defects import TOP, mean
from recipes.defect_datasets import bugsinpy, defects4j, size


def hits(scorer: ChunkScorer, case: TaskRow) -> list[bool]:
    """For each of the two risks, whether a wrong line is among the riskiest."""
    answer = case.answers[0]
    wrong = {line.line - 1: line.hallucinated for line in answer.lines}
    lines = scorer.lines(chunks(answer.code, named(case.task.language), wrong, project=()))
    found = [(wrong[row], scores.defect.risk, scores.risk.risk) for row, _, scores in lines if row in wrong]
    edited, *risks = np.array(found).T
    return [bool(edited[np.argsort(-risk)[:TOP]].any()) for risk in risks]


def main() -> None:
    scorer, rows = ChunkScorer(load_model(DEFAULT_MODEL)), []
    for source in (bugsinpy, defects4j):
        cases = islice(filter(None, source(Path(), "test")), size(source.__name__, "test"))
        with one_blas_thread():
            found = np.array([hits(scorer, case) for case in cases])
        figures = (mean(column, np.arange(len(found))) for column in found.T)
        rows.append([source.__name__, len(found), *(f"{one:.0%}" for one in figures)])
    table(["A wrong line among the three riskiest", "Of", "defect_risk", "risk"], rows)


if __name__ == "__main__":
    main()
