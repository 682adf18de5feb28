"""Fit the large model's detector without one source, and score that source; for each in turn.

    python -m benchmarks.left_out WORK

WORK holds the data sets of recipes/function_datasets.py. The penalty and the threshold are chosen without
that source too. The last column is for probes that saw the source, but not the task.
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.functions import by_writer, shown
from benchmarks.tables import table
from caveat.core.features.functions import MARGIN
from caveat.core.llm.load import load_model
from caveat.core.requests import LARGE_MODEL
from caveat.core.threads import one_blas_thread
from caveat.trainer.data.rows import WORKING
from caveat.trainer.evaluation.defects import mean, roc_auc
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.training.function_levels import SUSPECTED
from recipes.fit_functions import WITHOUT_STATES, LeftOut, folds_of, out_of_fold, rows_in, within_tasks


def main(work: Path) -> None:
    rows = rows_in(work, Runner(LARGE_MODEL, load_model))
    left_out, folds, found = LeftOut(rows), folds_of(rows), []
    margin, length = (rows.values[:, rows.value_names.index(name)] for name in (MARGIN, "tokens"))
    seen, seen_plain = (
        out_of_fold(left_out.design(poolings), rows.failure, penalty, folds)
        for poolings, penalty in (left_out.best(), WITHOUT_STATES)
    )
    for source in left_out.sources:
        own, choice, alone = rows.sources == source, left_out.best([source]), frozenset([source])
        scores, plain = (left_out.scores(alone, one) for one in (choice, WITHOUT_STATES))
        elsewhere = [
            left_out.scores(alone | {other}, choice)[(rows.sources == other) & ~rows.failing]
            for other in left_out.sources
            if other != source
        ]
        suspect = scores >= np.quantile(np.concatenate(elsewhere), 1 - SUSPECTED)
        cases, writer = [rows.functions[row].case for row in np.flatnonzero(own)], np.zeros(len(own))
        if all(case.answer.model != WORKING for case in cases):  # The two sides of a fix have one writer.
            writer[own] = by_writer(cases)
        pairs, *others = (within_tasks(rows, one, source) for one in (scores, plain, margin, length, writer))
        gain = within_tasks(rows, seen, source) - within_tasks(rows, seen_plain, source)
        tasks = np.array([rows.tasks[bad] for bad, _ in rows.pairs if own[bad]])
        found.append(
            [
                source,
                own.sum(),
                shown(roc_auc(rows.failing[own], scores[own], rows.tasks[own])),
                shown(mean(pairs, tasks)),
                *(f"{one.mean():.2f}" for one in others),
                *(f"{suspect[own & (rows.failing == side)].mean():.0%}" for side in (True, False)),
                shown(mean(pairs - others[0], tasks), "+.2f"),
                shown(mean(gain, tasks), "+.2f"),
            ]
        )
    within = "Within a task", "Without states", "No less Yes", "Length", "Writer"
    rest = "Failing suspect", "Passing suspect", "The states' gain", "On held-out tasks"
    table(["Left out", "Functions", "ROC-AUC", *within, *rest], found)


if __name__ == "__main__":
    with one_blas_thread():
        main(Path(sys.argv[1]))
