"""Build the review detectors' data set: public generations, and working code with and without slips.

    python recipes/review_dataset.py GENERATIONS CORPUS DATASET

GENERATIONS is a data set. Its test split is the whole one's: benchmarks/review has those of working code.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from caveat.trainer.data.dataset import read_manifest, read_task_rows, write_splits
from caveat.trainer.data.rows import TaskRow
from caveat.trainer.sources.code.folder import source_files
from caveat.trainer.sources.mutations.pieces import mixed

LINES = {"train": (12_000, 8_000), "validation": (5_000, 12_000), "test": (0, 0)}  # with slips, and without


def main(generations: Path, corpus: Path, dataset: Path) -> None:
    files = source_files(corpus)

    def rows(split: str) -> Iterator[TaskRow]:
        yield from mixed(files, split, *LINES[split], print)
        yield from read_task_rows(generations, split)

    write_splits(
        dataset, replace(read_manifest(generations), source="generations and planted slips", writers={}), rows
    )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
