"""Keep the indexes of the projects in use up to date, and lay the open documents over them."""

import threading
import time
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from caveat.core import memory
from caveat.core.context.index import LARGEST_FILE, Index, IndexKey, family_of, update_index
from caveat.core.context.segment import Segment, build_segment
from caveat.core.context.sources import Project, Source, without
from caveat.core.errors import Cancelled, CaveatError, first_line
from caveat.core.files.copies import forget_excluded
from caveat.core.files.git import checkout_stamp
from caveat.core.files.policy import Policy
from caveat.core.progress import Warn
from caveat.core.requests import Edit, Scope
from caveat.core.syntax.languages import Language

MOST_DOCUMENTS = 16
_MOST_INDEXES = 6
_SECONDS_FRESH = 30.0  # Other programs change files too. An idle server does not look.


@dataclass
class _Slot:
    index: Index | None = None
    updater: threading.Thread | None = None
    stamp: tuple[int, ...] = ()
    fresh_until: float = 0.0
    dropped: bool = False


def name_in(scope: Scope, path: str) -> str:
    """As a prompt and an index name a file."""
    if scope.root and Path(path).is_relative_to(scope.root):
        return Path(path).relative_to(scope.root).as_posix()
    return Path(path).name


def usable_edits(scope: Scope, project: Project) -> list[Edit]:
    """Of the file at hand, and of those that it may draw on now."""
    names = {path: name_in(scope, path) for path in {edit.path for edit in scope.edits}}
    allowed = {path for path, name in names.items() if any(name in one.segment.extents for one in project)}
    return [edit for edit in scope.edits if edit.path in allowed or edit.path == scope.path]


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
        self._indexes: dict[IndexKey, _Slot] = {}  # the last used last
        self._lock = threading.Lock()

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self._warn(message)

    def _update(self, key: IndexKey, slot: _Slot) -> None:
        try:
            slot.index = update_index(
                key, slot.index.segments if slot.index else {}, self._warn_once, lambda: slot.dropped
            )
            forget_excluded(self._warn_once)
        except Cancelled:
            return
        except Exception as error:  # Nobody else hears of it on this thread.
            slot.index = None
            self._warn_once(
                f"suggestions do not draw on {key.root}, which cannot be indexed: {first_line(error)}"
            )
        memory.release()

    def _segments(self, scope: Scope, language: Language, wait: bool) -> list[Segment]:
        """An index may be some seconds behind the files, but never behind the rules for reading them."""
        if not (scope.indexed and language.is_code):
            return []
        key = IndexKey(Path(scope.root), family_of(language), scope.exclude)
        with self._lock:
            slot = self._indexes[key] = self._indexes.pop(key, _Slot())
            for old in list(self._indexes)[:-_MOST_INDEXES]:
                self._indexes.pop(old).dropped = True
        if wait and slot.updater:  # It may have listed the files before they changed.
            slot.updater.join()
        with self._lock:
            index, stamp, now = slot.index, checkout_stamp(key.root), time.monotonic()
            outdated = not wait and index is not None and not index.is_usable()
            stale = wait or outdated or stamp != slot.stamp or now > slot.fresh_until
            if stale and not (slot.updater and slot.updater.is_alive()):
                slot.stamp, slot.fresh_until = stamp, now + _SECONDS_FRESH
                slot.updater = threading.Thread(
                    target=self._update, args=(key, slot), name="index", daemon=True
                )
                slot.updater.start()
        if wait and slot.updater:
            slot.updater.join()
            index = slot.index
        return list(index.segments.values()) if index and not outdated else []

    def files_changed(self) -> None:
        """The next use of each index looks at its files again."""
        with self._lock:
            for slot in self._indexes.values():
                slot.fresh_until = 0.0

    def _edited(self, scope: Scope, segments: list[Segment]) -> list[tuple[str, str]]:
        """The name and text of the open documents that may be drawn on, and that the index lacks."""
        texts = {
            path: text
            for path, text in scope.documents
            if len(text) <= LARGEST_FILE and not _holds(segments, name_in(scope, path), text)
        }
        files = {Path(path): path for path in texts if Path(path).is_absolute()}  # The others are untitled.
        root = Path(scope.root) if scope.root else Path(scope.path).parent
        try:
            allowed = Policy(scope.exclude, root).context_among(files, root)
        except CaveatError as error:
            self._warn_once(f"suggestions do not draw on the open documents: {error}")
            allowed = []
        withheld = {files[path] for path in files.keys() - set(allowed)}
        return [(name_in(scope, path), text) for path, text in texts.items() if path not in withheld]

    def project(self, scope: Scope, language: Language, wait: bool) -> Project:
        """The other files. Without `wait`, they are as far as they are known now, which may be not at all."""
        segments = self._segments(scope, language, wait)
        edited = self._edited(scope, segments)[:MOST_DOCUMENTS]
        hidden = {name_in(scope, scope.path), *(name for name, _ in edited)}
        return *(Source(_document_segment(*document)) for document in edited), *without(segments, hidden)

    def close(self) -> None:
        with self._lock:
            while self._indexes:
                self._indexes.popitem()[1].dropped = True
        _document_segment.cache_clear()
