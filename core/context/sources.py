"""What one request may draw on: the rest of its own file, and other files."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from os.path import commonprefix

import numpy as np

from caveat.core.context.segment import NAME_WIDTH, Segment, build_segment
from caveat.core.text import line_end, line_start

REACH = 100_000  # characters of the file, above the cursor and below it


@dataclass(frozen=True)
class Source:
    """A segment, without some stretches of its text."""

    segment: Segment
    hidden: tuple[range, ...] = ()

    def shows(self, places: np.ndarray) -> np.ndarray:
        shown = np.ones(len(places), bool)
        for stretch in self.hidden:
            shown &= (places < stretch.start) | (places > stretch.stop)
        return shown

    def uses_of(self, names: Sequence[str]) -> list[np.ndarray]:
        """For each name, the indices of its uses in the segment."""
        segment = self.segment
        wanted = np.array([name.encode(errors="replace")[:NAME_WIDTH] for name in names], segment.names.dtype)
        bounds = (
            segment.use_starts[segment.names.searchsorted(wanted, side)].tolist()
            for side in ("left", "right")
        )
        every = [np.arange(start, end) for start, end in zip(*bounds, strict=True)]
        return [uses[self.shows(segment.uses[uses])] for uses in every] if self.hidden else every


Project = tuple[Source, ...]


def without(segments: Iterable[Segment], paths: Collection[str]) -> Project:
    return tuple(
        Source(segment, tuple(segment.extents[path] for path in paths if path in segment.extents))
        for segment in segments
    )


@lru_cache(maxsize=256)
def _text_of(segment: Segment, name: str) -> str:
    return segment.read(segment.extents[name].start, segment.extents[name].stop).decode(errors="replace")


def texts_with(project: Project, word: str, near: str, most: int) -> Iterator[tuple[str, str]]:
    """The name and text of the files that use a word. Of too many, the nearest by their names to `near`."""
    found = list[tuple[str, Segment]]()
    for source in project:
        segment, (uses,) = source.segment, source.uses_of([word])
        numbers = np.unique(segment.file_starts.searchsorted(segment.uses[uses], "right")) - 1
        found += ((segment.paths[number], segment) for number in numbers.tolist())
    found.sort(key=lambda pair: -len(commonprefix([pair[0], near])))  # noqa: RUF071
    return ((name, _text_of(segment, name)) for name, segment in found[:most])


@dataclass(frozen=True)
class Sources:
    file: Segment  # of two parts: what stands above the cursor's line, and what stands below it
    project: Project

    @property
    def cursor(self) -> int:
        """In the file's segment."""
        return int(self.file.file_starts[1])


@lru_cache(maxsize=4)  # It stays the same while the user types in one line.
def _file_segment(above: str, below: str) -> Segment:
    return build_segment([("above", above), ("below", below)])


def sources_at(text: str, offset: int, project: Project = ()) -> Sources:
    """The project must not show this file, whose text on disk may hold the very line that is wanted."""
    start, end = line_start(text, offset), line_end(text, offset)
    above = text[line_start(text, max(start - REACH, 0)) : start]
    return Sources(_file_segment(above, text[end + 1 : end + REACH]), project)
