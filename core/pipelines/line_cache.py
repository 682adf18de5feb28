"""Keep the scores of checked lines on disk, so that one is read again only when the code near it changes."""

import hashlib
import json
import logging
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from caveat.core.errors import CaveatError
from caveat.core.records import ScoredLine
from caveat.core.storage import cache_folder, structured, write_atomically

log = logging.getLogger(__name__)

_FORMAT = 1
_ABOVE, _BELOW = 8, 2  # the lines whose change counts
_MOST_OLD_LINES = 2000  # of other versions of a file, such as another branch's
_SECONDS_KEPT = 30 * 24 * 3600


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def _sweep(folder: Path) -> None:
    for path in folder.glob("*.json"):
        if path.stat().st_mtime < time.time() - _SECONDS_KEPT:
            path.unlink(missing_ok=True)


class LineCache:
    """One file's. Without it a check gives the same findings, only later, so its failures go to the log."""

    def __init__(self, lines: Sequence[str], identity: object) -> None:
        """`identity` is the file's path, and all else that the scores depend on."""
        self._lines, self._path = lines, cache_folder() / "checked" / f"{_digest(_FORMAT, identity)}.json"
        self._stored: dict[str, object] = {}
        try:
            self._stored = dict(json.loads(self._path.read_bytes()))
        except FileNotFoundError:
            pass
        except (OSError, ValueError, TypeError) as error:
            log.info("the cache %s is not used: %s", self._path, error)

    def _key(self, row: int) -> str:
        return _digest(self._lines[max(row - _ABOVE, 0) : row], self._lines[row : row + 1 + _BELOW])

    def get(self, row: int) -> ScoredLine | None:
        if (stored := self._stored.get(self._key(row))) is None:
            return None
        try:
            line = structured(stored, ScoredLine)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            log.info("a line of the cache %s is not used: %s", self._path, error)
            return None
        return replace(line, record=replace(line.record, line=row + 1, text=self._lines[row]))

    def add(self, lines: Sequence[ScoredLine]) -> None:
        """Before any evidence. Their text is not stored."""
        for line in lines:
            key = self._key(line.record.line - 1)
            self._stored.pop(key, None)
            self._stored[key] = asdict(replace(line, record=replace(line.record, text="")))

    def save(self) -> None:
        kept = list(self._stored.items())[-len(self._lines) - _MOST_OLD_LINES :]
        try:
            if self._path.name.startswith("00") and self._path.parent.exists():  # Now and then is enough.
                _sweep(self._path.parent)
            write_atomically(self._path, json.dumps(dict(kept)).encode())
        except (CaveatError, OSError) as error:
            log.info("the scores are not cached: %s", error)
