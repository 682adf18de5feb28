"""Build a data set from a repository's own bug fixes: the lines that a small fix changed were broken."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from caveat.core.files.copies import renew
from caveat.core.files.git import root_of
from caveat.core.files.listing import Listing
from caveat.trainer.data.dataset import ANSWERS, Manifest, TooLittle, write_splits
from caveat.trainer.data.rows import TaskRow
from caveat.trainer.data.splits import TURNS, shuffled
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.defects.fixes import fixes_in_history, row_of

_DEFAULT_FIXES, _FEWEST_FIXES = 400, 20
_LINES_A_FIX = 10


def build_from_history(
    repository: Path, exclude: Sequence[str], limit: int | None, source: str, folder: Path, runner: Runner
) -> None:
    """Split by commit. `limit` counts samples, and each fix gives two: the code before it, and after."""
    root, rows, names = root_of(repository), dict[str, TaskRow](), set[str]()
    found = (
        (fix, row) for fix in fixes_in_history(repository, exclude) if (row := row_of(fix, _LINES_A_FIX))
    )
    runner.progress("Finding bug fixes", 0, 0)
    for fix, row in islice(found, limit // 2 if limit else _DEFAULT_FIXES):
        rows[row.task.id] = row
        names.update(fix.names)
    renew(folder, Listing.of(root, sorted(names), exclude))
    if len(rows) < min(_FEWEST_FIXES, (limit or _DEFAULT_FIXES) // 2):
        raise TooLittle(
            f"the history of {source} has {len(rows)} commits that call themselves a fix and change a few "
            f"lines of one file, and training needs {_FEWEST_FIXES}"
        )
    order = shuffled(list(rows))
    write_splits(
        folder,
        Manifest(source, content=ANSWERS),
        lambda split: (
            rows[commit] for turn, commit in enumerate(order) if TURNS[turn % len(TURNS)] == split
        ),
    )
