"""Decide where the model will complete, and refuse what cannot work, before any model loads."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from caveat.core.syntax.languages import named
from caveat.trainer.data.dataset import TooLittle, read_task_rows
from caveat.trainer.data.splits import SPLITS, in_split_turns
from caveat.trainer.sources.code.cuts import AS_TYPED, Passage, passages, passages_in
from caveat.trainer.sources.code.folder import SourceFile, source_files

DEFAULT_LIMIT = 5000
FEWEST_COMPLETIONS = 100


def _first(candidates: Iterable[Passage], limit: int, source: object) -> list[Passage]:
    """Whole passages, until they hold `limit` cut points and each split has one."""
    chosen: dict[str, Passage] = {}
    cuts, lacking = 0, set(SPLITS)
    for passage in candidates:
        if cuts >= limit and not lacking:
            break
        if passage.id not in chosen and (cuts < limit or passage.split in lacking):
            chosen[passage.id] = passage
            cuts += len(passage.cuts)
            lacking.discard(passage.split)
    if lacking or cuts < min(limit, FEWEST_COMPLETIONS):
        files = len({passage.path for passage in chosen.values()})
        raise TooLittle(
            f"{source} has too little code ({cuts} places to complete; files: {files}): training needs "
            f"{FEWEST_COMPLETIONS} places, and files enough to hold some out (three or more)"
        )
    return list(chosen.values())


def plan(source: Path, limit: int, exclude: Sequence[str], skipped: Callable[[str], None]) -> list[Passage]:
    """In a folder of code."""
    return _first(passages(source_files(source, exclude), skipped, AS_TYPED, tuple(exclude)), limit, source)


def plan_in_solutions(dataset: Path, limit: int) -> list[Passage]:
    """In a correct solution of each task of a data set of answers. A task keeps its split."""

    def of_split(split: str) -> Iterator[Passage]:
        for row in read_task_rows(dataset, split):
            task = row.task
            code = task.solution or next((answer.code for answer in row.answers if answer.passed), "")
            file = SourceFile(Path(task.id), task.id, task.key, split)
            yield from islice(passages_in(code, file, named(task.language)), 1)

    return _first(
        in_split_turns({split: of_split(split) for split in SPLITS}), limit, "the set of correct solutions"
    )
