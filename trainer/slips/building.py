"""Build a data set for the review role from a folder of working code. It needs no model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from caveat.trainer.dataset import ANSWERS, Manifest, write_splits
from caveat.trainer.folder import SourceFile
from caveat.trainer.slips.pieces import pieces, with_slips
from caveat.trainer.tasks.answers import PLANTED, TaskRow

SHARES = {"train": 0.55, "validation": 0.25, "test": 0.2}  # Thresholds need many right lines.


def build_with_slips(
    files: Sequence[SourceFile],
    lines: Mapping[str, float],
    source: str,
    folder: Path,
    skipped: Callable[[str], None],
) -> None:
    """`lines` is about how many each split gets."""
    writers = {PLANTED: 0}

    def rows(split: str) -> Iterator[TaskRow]:
        for piece in pieces(files, split, round(lines.get(split, 0)), skipped):
            writers[PLANTED] += 1
            yield with_slips(piece)

    write_splits(folder, Manifest(source, content=ANSWERS, writers=writers), rows)
