"""Ask one checker what it says of a project after a change that it did not say before."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from caveat.core.checksums import digest, stamp_of
from caveat.core.errors import CaveatError
from caveat.core.evidence.changes.change import WORD, FileChange, Overlay
from caveat.core.evidence.changes.comparison import EarlierComplaints, Fingerprint, fingerprints, unmatched
from caveat.core.evidence.changes.dependents import MODULES, dependents
from caveat.core.evidence.changes.mirror import mirrored
from caveat.core.evidence.changes.versions import Complaints, Inquiry, Version, later_texts
from caveat.core.evidence.check_context import Checker
from caveat.core.evidence.checker_pool import CheckerPool, CheckerReport
from caveat.core.evidence.inspection import identity
from caveat.core.evidence.launches import launch_for, path_for
from caveat.core.evidence.project import own_repository
from caveat.core.evidence.providers.base import CheckerFailed, Diagnostic
from caveat.core.records import (
    BAD_ARGUMENTS,
    DEPENDENTS,
    SYNTAX,
    TYPE_ERROR,
    UNKNOWN_ATTRIBUTE,
    UNKNOWN_MODULE,
    Unchecked,
)
from caveat.core.requests import Comparison
from caveat.core.syntax.languages import named
from caveat.core.text import with_lf

_PRECEDENTS_A_NAME, _MOST_PRECEDENTS = 8, 60  # files
_MOST_BROKEN = 200  # untouched files
# Where code that was there before draws the same complaint, the checker does not understand what it uses.
_BY_PRECEDENT = (UNKNOWN_ATTRIBUTE, UNKNOWN_MODULE, BAD_ARGUMENTS, TYPE_ERROR)
Questions = dict[Path, tuple[Comparison, set[int]]]  # for each file to examine, with the rows to ask about
FileReport = tuple[Path, str, CheckerReport]  # with the file's text after the change


def _is_utf8(path: Path, text: str) -> bool:
    """Checkers read no other encoding, so any other file is shown to them in a mirror."""
    return with_lf(path.read_bytes().decode("utf-8-sig", "replace")) == text


class Breakage:
    def __init__(self, checker: Checker, inquiry: Inquiry) -> None:
        self._checker, self._inquiry, self._change = checker, inquiry, inquiry.change
        self._modules = (
            MODULES.get(checker.name)
            if inquiry.whole_project and own_repository(inquiry.change.root)
            else None
        )
        self._suffixes = tuple(
            suffix for name in checker.languages for suffix in named(name).suffixes.split()
        )
        self._changed = [
            file
            for file in self._change.files
            if file.language.name in checker.languages
            or (self._modules and file.place.suffix in self._modules.other_suffixes)
            if inquiry.origin_of(file.place)
        ]
        self._files = {
            file.path: file for file in self._changed if file.path and file.language.name in checker.languages
        }
        self._transcoded: dict[Path, str] = {}

    @cached_property
    def _texts(self) -> dict[Path, str]:
        """Of the project's files in the checker's languages, after the change."""
        return later_texts(self._inquiry, self._suffixes)

    @contextmanager
    def _version(self, overlay: Overlay) -> Iterator[Version]:
        overlay = {**self._transcoded, **overlay}
        with (
            mirrored(
                self._change.root, overlay, self._texts if overlay and self._modules else self._files
            ) as root,
            closing(CheckerPool()) as pool,
        ):
            yield Version(self._inquiry, overlay, root, pool)

    def _cache_key(self) -> str:
        origin = self._inquiry.origin_of(self._changed[0].place)
        if not (origin and self._inquiry.cached and self._change.earlier_id):
            return ""
        language = self._checker.languages[0]
        launch = launch_for(
            self._checker,
            language,
            replace(origin, path=str(self._change.root / path_for(origin, language).name)),
        )
        installed = stamp_of(self._change.root / "node_modules")
        return digest(
            self._change.root,
            self._change.earlier_id,
            launch.command,
            launch.options,
            stamp_of(Path(launch.command[0])),
            installed,
        )

    def _precedents(self, later: Complaints) -> list[Path]:
        """Untouched files that use the names which are blamed on the new lines."""
        blamed = (
            word
            for path, file in self._files.items()
            for one in later.get(path, ())
            if one.start[0] in file.added
            and one.end[0] < len(file.lines)
            and self._checker.kind_of(one) in _BY_PRECEDENT
            for word in WORD.findall(file.lines[one.end[0]][: one.end[1]])[-1:]
        )
        found = (
            path
            for word in dict.fromkeys(blamed)
            for path in islice(
                (path for path, text in self._texts.items() if word in text and path not in self._files),
                _PRECEDENTS_A_NAME,
            )
        )
        return [
            path for path in list(dict.fromkeys(found))[:_MOST_PRECEDENTS] if self._inquiry.origin_of(path)
        ]

    def _comparisons(
        self, earlier: Mapping[Path, Sequence[Fingerprint]], later: Complaints, texts: Mapping[Path, str]
    ) -> Questions:
        """For each file that is changed or has a new complaint."""
        prints = {path: fingerprints(found, texts[path]) for path, found in later.items()}
        precedents, places = (
            {one[:2] for found in earlier.values() for one in found},
            {*later, *(file.place for file in self._changed)},
        )
        new = unmatched({path: found for path, found in earlier.items() if path in places}, prints)
        removed, result = frozenset().union(*(file.removed_names for file in self._changed)), {}
        for path, found in later.items():
            added = self._files[path].added if path in self._files else frozenset()
            fresh = [
                one
                for index, one in enumerate(found)
                if (path, index) in new
                and not (
                    one.start[0] in added
                    and self._checker.kind_of(one) in _BY_PRECEDENT
                    and prints[path][index][:2] in precedents
                    and not self._is_general(one)
                )
            ]
            rows = {one.start[0] for one in fresh if added.isdisjoint(range(one.start[0], one.end[0] + 1))}
            # Two parsers may blame neighbouring lines for one error.
            near = {
                one.start[0] + step
                for one in fresh
                if self._checker.kind_of(one) == SYNTAX
                for step in (-1, 1)
            }
            inherited = frozenset(map(identity, found)).difference(map(identity, fresh))
            if rows or added:
                result[path] = Comparison(inherited, frozenset(rows), removed), {*rows, *added, *near}
        return result

    @staticmethod
    def _is_general(diagnostic: Diagnostic) -> bool:
        """A message such as "Expected 2 arguments" names nothing, and so may be about any other call."""
        return not any(mark in diagnostic.message for mark in "`':")

    def _in_the_project(self, later: Version, affected: Sequence[Path]) -> Questions:
        texts = {path: self._texts[path] for path in affected}
        found = later.survey(self._checker, texts)
        if not any(found.values()):
            return self._comparisons({}, found, texts)
        # Each earlier file under its later path. Code may have moved out of any that is changed.
        olds = {
            path: path
            for path in (*(path for path in found if found[path]), *self._precedents(found))
            if path not in self._files
        }
        olds |= {
            file.old_path: file.place
            for file in self._changed
            if file.old_path and file.old_path.name.endswith(self._suffixes)
        }
        known = EarlierComplaints(self._cache_key())
        asked = {path for path in olds if known.get(path) is None}
        with ExitStack() as stack:
            versions: list[Version] = []

            def compared(paths: set[Path]) -> Questions:
                if paths:
                    versions[:] = versions or [stack.enter_context(self._version(self._change.earlier))]
                    old_texts = {path: versions[0].text(path) for path in sorted(paths)}
                    old = versions[0].survey(self._checker, old_texts)
                    known.add({path: fingerprints(old[path], text) for path, text in old_texts.items()})
                return self._comparisons(
                    {new: known.get(old) or [] for old, new in olds.items()}, found, texts
                )

            result = compared(asked)
            # Generated files may have changed since, so an untouched line is never blamed from the cache.
            doubtful = {
                old for old, new in olds.items() if new in result and result[new][0].untouched
            } - asked
            return compared(doubtful) if doubtful else result

    def _alone(self, later: Version, file: FileChange) -> Questions:
        """Both texts of one file, among the later version of the others."""

        def complaints(text: str) -> list[Diagnostic]:
            found = later.pool.complaints(
                self._checker, later.question(file.place, text, file), self._inquiry.cancelled
            )
            return [one for one in found if self._checker.kind_of(one)]

        after = "\n".join(file.lines)
        found = complaints(after)
        earlier = fingerprints(complaints(file.before), file.before) if found and file.before else []
        return self._comparisons({file.place: earlier}, {file.place: found}, {file.place: after})

    def _affected(self) -> list[Path]:
        if not (self._modules and self._changed):
            return []
        paths = [
            path
            for path in dependents(self._modules, self._changed, self._texts)
            if self._inquiry.origin_of(path)
        ]
        on_disk = (path for path in paths if path not in self._change.later)
        self._transcoded = {
            path: self._texts[path] for path in on_disk if not _is_utf8(path, self._texts[path])
        }
        return paths

    def _gap(self, reason: str, cause: str = "") -> FileReport:
        first = self._changed[0]
        return first.place, first.after, CheckerReport((), (Unchecked("", DEPENDENTS, reason, cause),))

    def reports(self) -> Iterator[FileReport]:
        if not (affected := self._affected()) and not self._files:
            return
        with ExitStack() as stack:
            try:
                later = stack.enter_context(self._version(self._change.later))
            except CheckerFailed as failure:
                raise CaveatError(str(failure)) from failure
            alone = [file for path, file in self._files.items() if path not in affected]
            for path, file in islice(self._files.items(), 1 if self._checker.batch and affected else 0):
                later.pool.warm(later.question(path, file.after, file))
            try:
                questions, gaps = self._in_the_project(later, affected), []
            except CheckerFailed as failure:
                later.pool.close()
                questions, gaps, alone = {}, [self._gap(str(failure), failure.cause)], [*self._files.values()]
            for number, file in enumerate(alone):
                try:
                    questions |= self._alone(later, file)
                except (
                    CheckerFailed
                ) as failure:  # It is not tried again, and each file that is left says why.
                    gaps = [self._without_checker(later, left, failure) for left in alone[number:]]
                    break
            yield from gaps
            yield from self._examined(later, questions)

    @staticmethod
    def _without_checker(later: Version, file: FileChange, failure: CheckerFailed) -> FileReport:
        question = replace(later.question(file.place, file.after, file), rows=tuple(file.added) or (0,))
        return file.place, file.after, later.pool.failed(question, str(failure), failure.cause)

    def _examined(self, later: Version, comparisons: Questions) -> Iterator[FileReport]:
        untouched = sorted(comparisons.keys() - self._files.keys())
        for path in (*sorted(comparisons.keys() & self._files.keys()), *untouched[:_MOST_BROKEN]):
            (comparison, rows), file = comparisons[path], self._files.get(path)
            text = file.after if file else self._texts[path]
            question = replace(
                later.question(path, text, file), rows=tuple(sorted(rows)), comparison=comparison
            )
            yield path, text, later.pool.examine(question, self._inquiry.cancelled)
        if more := untouched[_MOST_BROKEN:]:
            yield self._gap(f"{len(more):,} of them have new complaints, beyond the first {_MOST_BROKEN}")
