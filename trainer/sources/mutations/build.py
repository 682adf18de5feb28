"""Build a data set for the defect role from a folder of working code. It needs no model."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from caveat.trainer.data.dataset import ANSWERS, Manifest, write_splits
from caveat.trainer.data.rows import TaskRow
from caveat.trainer.sources.code.folder import SourceFile
from caveat.trainer.sources.mutations.pieces import mixed

SHARES = {"train": 0.45, "validation": 0.4, "test": 0.15}
_CLEAN = {"train": 0.3, "validation": 0.7, "test": 0.0}  # Thresholds need many lines without mutations.


def build_with_mutations(
    files: Sequence[SourceFile],
    lines: Mapping[str, float],
    source: str,
    folder: Path,
    skipped: Callable[[str], None],
) -> None:
    """`lines` is about how many each split gets."""
    writers = Counter[str]()

    def rows(split: str) -> Iterator[TaskRow]:
        clean = round(_CLEAN[split] * lines.get(split, 0))
        for row in mixed(files, split, round(lines.get(split, 0)) - clean, clean, skipped):
            writers[row.answers[0].model] += 1
            yield row

    write_splits(folder, Manifest(source, content=ANSWERS, writers=writers), rows)
