"""Keep the indexes of the projects in use up to date, and lay the open documents over them."""

import threading
import time
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from caveat.core import memory
from caveat.core.context.index import LARGEST_FILE, IndexKey, family_of, update_index
from caveat.core.context.segment import Segment, build_segment
from caveat.core.context.sources import Project, Source, without
from caveat.core.errors import Cancelled, first_line
from caveat.core.files.git import checkout_stamp
from caveat.core.progress import Warn
from caveat.core.requests import Scope
from caveat.core.syntax.languages import Language

MOST_DOCUMENTS = 16
_MOST_INDEXES = 6
_SECONDS_FRESH = 30.0  # Other programs change files too. An idle server does not look.


@dataclass
class _Index:
    segments: dict[str, Segment] = field(default_factory=dict)
    updater: threading.Thread | None = None
    stamp: tuple[int, ...] = ()
    fresh_until: float = 0.0
    dropped: bool = False


def name_in(scope: Scope, path: str) -> str:
    """As a prompt and an index name a file."""
    if scope.root and Path(path).is_relative_to(scope.root):
        return Path(path).relative_to(scope.root).as_posix()
    return Path(path).name


@lru_cache(maxsize=2 * MOST_DOCUMENTS)
def _document_segment(name: str, text: str) -> Segment:
    return build_segment([(name, text)])


def _holds(segments: list[Segment], name: str, text: str) -> bool:
    found = ((segment, segment.extents[name]) for segment in segments if name in segment.extents)
    return any(
        segment.read(extent.start, extent.stop) == text.encode(errors="replace") for segment, extent in found
    )


class Projects:
    """Any thread may use it."""

    def __init__(self, warn: Warn) -> None:
        self._warn, self._warned = warn, set[str]()
        self._indexes: dict[IndexKey, _Index] = {}  # the last used last
        self._lock = threading.Lock()

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self._warn(message)

    def _update(self, key: IndexKey, index: _Index) -> None:
        try:
            index.segments = update_index(key, index.segments, self._warn_once, lambda: index.dropped)
        except Cancelled:
            return
        except Exception as error:  # Nobody else hears of it on this thread.
            self._warn_once(
                f"suggestions do not draw on {key.root}, which cannot be indexed: {first_line(error)}"
            )
        memory.release()

    def _index(self, scope: Scope, language: Language, wait: bool) -> _Index:
        if not (scope.indexed and language.is_code):
            return _Index()
        key = IndexKey(Path(scope.root), family_of(language), scope.exclude)
        with self._lock:
            index = self._indexes[key] = self._indexes.pop(key, _Index())
            for old in list(self._indexes)[:-_MOST_INDEXES]:
                self._indexes.pop(old).dropped = True
            stamp, now = checkout_stamp(key.root), time.monotonic()
            stale = wait or stamp != index.stamp or now > index.fresh_until
            if stale and not (index.updater and index.updater.is_alive()):
                index.stamp, index.fresh_until = stamp, now + _SECONDS_FRESH
                index.updater = threading.Thread(
                    target=self._update, args=(key, index), name="index", daemon=True
                )
                index.updater.start()
        if wait and index.updater:
            index.updater.join()
        return index

    def files_changed(self) -> None:
        """The next use of each index looks at its files again."""
        with self._lock:
            for index in self._indexes.values():
                index.fresh_until = 0.0

    def project(self, scope: Scope, language: Language, wait: bool) -> Project:
        """The other files. Without `wait`, they are as far as they are known now, which may be not at all."""
        segments = list(self._index(scope, language, wait).segments.values())
        others = ((name_in(scope, path), text) for path, text in scope.documents if len(text) <= LARGEST_FILE)
        edited = [(name, text) for name, text in others if not _holds(segments, name, text)][:MOST_DOCUMENTS]
        hidden = {name_in(scope, scope.path), *(name for name, _ in edited)}
        return *(Source(_document_segment(*document)) for document in edited), *without(segments, hidden)

    def close(self) -> None:
        with self._lock:
            while self._indexes:
                self._indexes.popitem()[1].dropped = True
        _document_segment.cache_clear()
