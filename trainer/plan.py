"""Decide what a run will generate, and refuse what cannot work, before any model loads."""

from collections.abc import Callable, Sequence
from pathlib import Path

from caveat.core.errors import CaveatError
from caveat.trainer.cuts import Passage, passages
from caveat.trainer.dataset import is_dataset
from caveat.trainer.folder import SPLITS, source_files

DEFAULT_LIMIT = 5000
FEWEST_COMPLETIONS = 100


def plan(source: Path, limit: int, exclude: Sequence[str], skipped: Callable[[str], None]) -> list[Passage]:
    """Whole passages, until they hold `limit` cut points and each split has one."""
    if not source.exists():
        raise CaveatError(f"{source} does not exist")
    if not source.is_dir():
        raise CaveatError(f"{source} is a file: give a folder of code, or a data set")
    if is_dataset(source):
        raise CaveatError(f"{source} is a data set already")
    chosen: dict[str, Passage] = {}
    cuts, lacking = 0, set(SPLITS)
    for passage in passages(source_files(source, exclude), skipped):
        if cuts >= limit and not lacking:
            break
        if passage.id not in chosen and (cuts < limit or passage.split in lacking):
            chosen[passage.id] = passage
            cuts += len(passage.cuts)
            lacking.discard(passage.split)
    if lacking or cuts < min(limit, FEWEST_COMPLETIONS):
        files = len({passage.path for passage in chosen.values()})
        raise CaveatError(
            f"{source} has too little code ({cuts} places to complete; files: {files}): training needs "
            f"{FEWEST_COMPLETIONS} places, and files enough to hold some out (three or more)"
        )
    return list(chosen.values())


def check_output(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise CaveatError(f"{folder} is a file, not a folder")
    if not is_dataset(folder) and any(folder.glob("[!.]*")):
        raise CaveatError(f"{folder} is not empty and is no data set: choose another folder")
