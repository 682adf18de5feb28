"""Keep track of Caveat's copies of the user's code, and delete them once a file is no longer to be read.

An index, a data set or the start of an agent's turn is a folder. It holds a record of the files that it
was made from.
"""

import json
import os
import shutil
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from caveat.core.errors import CaveatError, first_line
from caveat.core.files.ignored import ignored_among
from caveat.core.files.listing import Listing
from caveat.core.files.policy import Policy, UnreadableSettings
from caveat.core.progress import Warn
from caveat.core.storage import (
    cache_folder,
    check_format,
    close_to_others,
    home,
    structured,
    write_atomically,
)

RECORD, LOCK = ".files.json", ".lock"
_FORMAT = 1
_IN_HOME = {
    "datasets",
    "detectors",
    "hooks",
    "told",
    "active.json",
    "active.lock",
    "model.json",
    "stats.json",
    "stats.lock",
}


def indexes_folder() -> Path:
    return cache_folder() / "indexes"


def turns_folder() -> Path:
    """For the files as they were when an agent's turn began."""
    return cache_folder() / "turns"


def datasets_folder() -> Path:
    """For those that the user has not given a folder."""
    return home() / "datasets"


def recorded(folder: Path) -> Listing | None:
    """None where the record is missing or damaged."""
    try:
        fields = json.loads((folder / RECORD).read_bytes())
        check_format(fields, _FORMAT, folder / RECORD)
        return structured(fields, Listing)
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None


def record(folder: Path, listing: Listing) -> None:
    """Call it before any of the code is written there."""
    if recorded(folder) != listing:
        write_atomically(folder / RECORD, json.dumps({"format": _FORMAT} | asdict(listing)).encode())


def renew(folder: Path, listing: Listing) -> None:
    """Record what a data set is about to be made from. What came of any other file goes first.

    A data set in a folder of the user's choice keeps its splits until the new ones replace them.
    """
    earlier = recorded(folder)
    if earlier is None or not set(earlier.names) <= set(listing.names):
        try:
            for split in folder.glob("*.jsonl") if folder.parent == datasets_folder() else ():
                split.unlink()
            if (folder / "cache").is_dir():
                shutil.rmtree(folder / "cache")
        except OSError as error:
            raise CaveatError(f"cannot clear {folder} of its earlier files: {error.strerror}") from error
    record(folder, listing)


def _is_withheld(listing: Listing, policy: Policy) -> bool:
    """A slip in a settings file stops the reading, but is no reason to delete anything."""
    root = Path(listing.root)
    paths = [root / name for name in listing.names]
    for path in paths:
        with suppress(UnreadableSettings):
            if policy.refusal_by_name(path):
                return True
    return bool(root.is_dir() and ignored_among(paths, root))


def _delete(folder: Path) -> None:
    """The record goes last, so that what cannot be deleted now is found again."""
    for path in sorted(folder.iterdir(), key=lambda path: path.name == RECORD):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        elif path.name != LOCK:
            path.unlink(missing_ok=True)


def _review(folder: Path, own: Policy) -> None:
    listing, is_index = recorded(folder), folder.parent == indexes_folder()
    if listing is None:
        if is_index and any(folder.glob("*.npy")):  # Nothing says what it holds, and it is only a cache.
            _delete(folder)
        return
    root = Path(listing.root)
    applies = own.exclude and own.root and (root.is_relative_to(own.root) or own.root.is_relative_to(root))
    if not applies and not listing.rules_have_changed():
        return
    current = Listing.of(root, listing.names, listing.exclude)
    policy = Policy((*listing.exclude, *own.exclude), own.root) if applies else Policy(listing.exclude, root)
    if not _is_withheld(listing, policy):
        record(folder, current)
    elif is_index:
        _delete(folder)
    else:
        from filelock import FileLock, Timeout  # It imports asyncio, which would slow down every hook.

        with suppress(Timeout), FileLock(folder / LOCK, timeout=0):  # A run that uses it may finish first.
            _delete(folder)


def _close_folders() -> None:
    """CAVEAT_HOME may name a folder that holds more than Caveat's files, and that is left as it is."""
    entries = set(os.listdir(home())) if home().is_dir() else None  # noqa: PTH208
    folders = [indexes_folder(), datasets_folder(), home() / "detectors"]
    for folder in (*folders, *([home()] if entries is not None and entries <= _IN_HOME else [])):
        close_to_others(folder)


def forget_excluded(warn: Warn, own: Policy | None = None) -> None:
    """Delete each index and data set that holds a file which is now excluded or ignored.

    `own` has an editor's globs and its workspace. Otherwise only projects whose rules have changed are read.
    """
    try:
        _close_folders()
        if (cache_folder() / "checked").is_dir():  # Earlier releases kept names from the code there.
            shutil.rmtree(cache_folder() / "checked")
        folders = [*indexes_folder().glob("*/"), *datasets_folder().glob("*/"), *turns_folder().glob("*/")]
    except FileNotFoundError:  # Another process is doing the same.
        return
    except OSError as error:
        warn(f"Caveat's copies of your code cannot be looked after: {error}")
        return
    for folder in folders:
        try:
            _review(folder, own or Policy())
        except FileNotFoundError:  # Another process has deleted it.
            continue
        except (OSError, CaveatError) as error:
            warn(f"{folder} may hold code that is excluded now, and can be deleted: {first_line(error)}")
