"""Rank the lines around every held-out real bug by `defect_risk`, by `risk` and by baselines.

CAVEAT_DATA=... python -m benchmarks.review.real_bugs
"""

import argparse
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
from caveat.trainer.evaluation.defects import hit, mean
from recipes.defect_datasets import bugsinpy, defects4j

COLUMNS = ("defect_risk", "risk", "Token probability", "The line's length", "Chance", "risk less defect_risk")


def hits(scorer: ChunkScorer, case: TaskRow) -> list[float]:
    answer = case.answers[0]
    wrong = {line.line - 1: line.hallucinated for line in answer.lines}
    lines = scorer.lines(chunks(answer.code, named(case.task.language), wrong, project=()))
    found = [
        (wrong[row], scores.defect.risk, scores.risk.risk, -sum(span.logprobs), len(span.line.code.strip()))
        for row, span, scores in lines
        if row in wrong
    ]
    edited, *rankings = np.array(found).T
    by_defect_risk, by_risk, *baselines = (hit(edited > 0, ranking) for ranking in (*rankings, None))
    return [by_defect_risk, by_risk, *baselines, by_risk - by_defect_risk]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=0)
    scorer = ChunkScorer(load_model(DEFAULT_MODEL, threads=parser.parse_args().threads))
    for source in (bugsinpy, defects4j):
        with one_blas_thread():
            found = np.array([hits(scorer, case) for case in source(Path(), "test") if case])
        figures = (f"{mean(column, np.arange(len(found))):.0%}" for column in found.T)
        table(
            ["A wrong line among the three riskiest", "Of", *COLUMNS],
            [[source.__name__, len(found), *figures]],
        )


if __name__ == "__main__":
    main()
