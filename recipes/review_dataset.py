"""Build the review detectors' data set: public generations, and working code with slips planted in it.

    python recipes/review_dataset.py GENERATIONS CORPUS DATASET

GENERATIONS is a data set. Its test split is the whole one's: benchmarks/review has those of working code.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from caveat.trainer.dataset import read_manifest, read_task_rows, write_splits
from caveat.trainer.folder import source_files
from caveat.trainer.slips.pieces import pieces, with_slips
from caveat.trainer.tasks.answers import TaskRow

LINES = {"train": 12_000, "validation": 5_000, "test": 0}  # of working code
TASKS = {"train": 180, "validation": 45, "test": 160}


def main(generations: Path, corpus: Path, dataset: Path) -> None:
    files = source_files(corpus)

    def rows(split: str) -> Iterator[TaskRow]:
        yield from map(with_slips, pieces(files, split, LINES[split], print))
        yield from (
            row for _, row in zip(range(TASKS[split]), read_task_rows(generations, split), strict=False)
        )

    write_splits(
        dataset, replace(read_manifest(generations), source="generations and planted slips", writers={}), rows
    )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
