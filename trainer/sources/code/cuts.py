"""Choose where the model is asked to complete: passages of files, and a typist's pauses in each."""

import random
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from pathlib import Path

from caveat.core.checksums import digest
from caveat.core.context.index import IndexKey, family_of, segments_of
from caveat.core.context.segment import Segment
from caveat.core.context.snippets import REFRESH, Snippet
from caveat.core.context.sources import REACH, Project, Sources, sources_at, without
from caveat.core.prompt.layouts import EDITS, LAYOUTS, edit_snippets, snippets_for
from caveat.core.prompt.window import Window
from caveat.core.requests import Edit
from caveat.core.syntax.languages import Language, of_file
from caveat.core.syntax.scan import Line, scan_lines, state_at_end
from caveat.core.text import indentation, line_end, word_starts
from caveat.trainer.sources.code.folder import SourceFile, spread

_FEWEST_LINES = 8  # of code, to be worth a prefill in a long file
_MANY_FILES = 50  # from which the shortest are passed over
_MOST_CUTS = 100
_WIDEST_LINE = 200
_BLOCK_LINES = 4
_REFERENCE_LINES = 2  # more than the model may write, so that a line which it skipped is seen
_BELOW = 600  # characters after the cursor that a sample keeps
_IN_A_WORD = 0.15  # of the words, in which the typist pauses too
# Shares of the passages. The editor goes without snippets until they are read, and at first without an index.
_WITHOUT_SNIPPETS, _WITHOUT_PROJECT = 0.12, 0.06


@dataclass(frozen=True)
class Cutting:
    """How files are divided."""

    blocks: float = 0.15  # the share of cuts at which the model may write several lines
    size: int = (
        REFRESH  # of a passage, in characters: as much as the editor writes with one choice of snippets
    )


AS_TYPED = Cutting()


@dataclass(frozen=True)
class Cut:
    offset: int  # in the passage's text
    max_lines: int
    right: str  # the closers that an editor would have put right of the cursor
    reference: str  # what the author wrote from here
    seed: int = field(default=0, repr=False)  # With one, the model samples.


@dataclass(frozen=True)
class Passage:
    """Some lines that are written again from top to bottom. Their cut points share a prefill.

    What the author wrote from the cursor to the passage's end is nowhere in what the model is given.
    """

    path: str
    group: str
    split: str
    language: Language
    text: str  # the header, and the file from the anchor to the passage's end
    cuts: tuple[Cut, ...]
    below: str = ""  # what stands below the cursor's line meanwhile, from a line end on
    start: int = 0  # of its first line, in `text`
    above: str = ""  # the file up to there
    name: str = ""  # of the file in its project
    snippets: tuple[Snippet, ...] = ()
    project: Project = field(default=(), compare=False, repr=False)

    @cached_property
    def id(self) -> str:
        others = [source.segment.digest for source in self.project]
        parts = (
            self.language.name,
            EDITS,
            self.text,
            self.cuts,
            self.above,
            self.below,
            self.snippets,
            others,
        )
        return digest(*parts)[:20]

    def window(self, cut: Cut) -> Window:
        window = Window(
            self.text[: cut.offset], cut.right + self.below[: line_end(self.below, _BELOW)], self.language
        )
        return replace(window, path=self.name, snippets=self.snippets, sources=self.sources_at(cut.offset))

    def sources_at(self, offset: int) -> Sources:
        typed = self.above + self.text[self.start : offset]
        return sources_at(typed + self.below, len(typed), self.project)


def _columns(line: Line, rng: random.Random) -> list[int]:
    """A typist pauses before each word, now and then inside one, and sometimes at the line's end."""
    code = line.code.rstrip()
    columns = word_starts(code)
    for word in re.finditer(r"\w{4,}", code):
        if rng.random() < _IN_A_WORD:
            columns.append(word.start() + rng.randint(1, 3))
    return sorted([*columns, len(code)] if rng.random() < 0.1 and code == line.text else columns)


def _closers(line: Line, column: int, language: Language) -> tuple[str, str] | None:
    """What an editor adds for the brackets and quotes just typed, and the author's text up to them."""
    state = state_at_end(line.text[:column], language)
    if not state.brackets and not state.inside:
        return None
    depth = len(state.closers)
    for end in range(column, len(line.text)):
        if len(state_at_end(line.text[: end + 1], language).closers) < depth:
            return (state.closers, line.text[column:end]) if end > column else None
    return None


def _cuts(
    lines: Sequence[Line],
    rows: range,
    text: str,
    shift: int,
    language: Language,
    blocks: float,
    rng: random.Random,
) -> list[Cut]:
    cuts, auto_closing = [], rng.random() < 0.5
    for row in (row for row in rows if _is_typed(lines[row])):
        for column in _columns(lines[row], rng):
            offset = lines[row].start + column
            if closers := _closers(lines[row], column, language) if auto_closing else None:
                cuts.append(Cut(offset + shift, 1, *closers))
                continue
            max_lines = _BLOCK_LINES if rng.random() < blocks else 1
            following = [
                line for line in lines[row : row + 60] if line.code[max(offset - line.start, 0) :].strip()
            ]
            if following:
                last = following[: max_lines + _REFERENCE_LINES][-1]
                cuts.append(Cut(offset + shift, max_lines, "", text[offset : last.end]))
    return cuts[:_MOST_CUTS]


def _is_typed(line: Line) -> bool:
    return bool(line.code.strip()) and not line.quoted and len(line.text) <= _WIDEST_LINE


def _stretches(lines: Sequence[Line], size: int) -> Iterator[range]:
    """Each begins with code, and ends outside any string."""
    start = None
    for row, line in enumerate(lines):
        if start is not None and line.start - lines[start].start > size and not line.quoted:
            yield range(start, row)
            start = None
        if start is None and _is_typed(line):
            start = row
    if start is not None:
        yield range(start, len(lines))


def _worth_a_prefill(lines: Sequence[Line], rows: range, language: Language) -> bool:
    """Imports do not count: every file has some, and editors write many of them."""
    typed = (lines[row] for row in rows if _is_typed(lines[row]))
    return (
        sum(not (language.imports and re.match(language.imports, line.code)) for line in typed)
        >= _FEWEST_LINES
    )


def _below(lines: Sequence[Line], rows: range, text: str, rng: random.Random) -> str:
    """The passage is an insertion, or the rest of its block is not written yet, or nothing below it is."""
    draw, end = rng.random(), rows.stop
    if draw < 0.2:
        return "\n"
    if draw < 0.65:
        depth = min(len(indentation(lines[row].text)) for row in rows if _is_typed(lines[row]))
        while end < len(lines) and (
            not _is_typed(lines[end]) or len(indentation(lines[end].text)) >= max(depth, 1)
        ):
            end += 1
        while end > rows.stop and not lines[end - 1].text.strip():
            end -= 1
    return text[lines[end - 1].end :][:REACH]


def passages_in(
    text: str,
    file: SourceFile,
    language: Language,
    cutting: Cutting = AS_TYPED,
    segments: Callable[[], Sequence[Segment]] = tuple,
    short_too: bool = True,
) -> Iterator[Passage]:
    """`segments` gives the index of the file's project. With `short_too`, even a few lines give a passage."""
    lines = scan_lines(text, language)
    stretches = list(_stretches(lines, cutting.size))
    stretches = [rows for rows in stretches if _worth_a_prefill(lines, rows, language)] or (
        stretches if short_too else []
    )
    random.Random(text).shuffle(stretches)
    for rows in stretches:
        rng = random.Random(text[lines[rows.start].start : lines[rows.stop - 1].end])
        below, draw = _below(lines, rows, text, rng), rng.random()
        project = without(segments(), [file.name_in_project]) if draw > _WITHOUT_PROJECT else ()
        for passage, window in _passage(text, lines, rows, below, file, language, project, cutting, rng):
            yield replace(passage, snippets=snippets_for(window)) if draw > _WITHOUT_SNIPPETS else passage


def passage_after_edits(
    text: str, rows: range, file: SourceFile, project: Project, edits: Sequence[Edit]
) -> Iterator[Passage]:
    """These rows, as they are written after the edits; nothing if they hold no code."""
    lines, path = scan_lines(text, language := of_file(file.path)), str(file.path)
    below, rng = text[lines[rows.stop - 1].end :][:REACH], random.Random(text)
    for passage, window in _passage(text, lines, rows, below, file, language, project, AS_TYPED, rng):
        snippets = *snippets_for(window), *edit_snippets(window, edits, path, rows.start)
        yield replace(passage, snippets=snippets)


def _passage(
    text: str,
    lines: Sequence[Line],
    rows: range,
    below: str,
    file: SourceFile,
    language: Language,
    project: Project,
    cutting: Cutting,
    rng: random.Random,
) -> Iterator[tuple[Passage, Window]]:
    """If it has a cut point: without snippets, and with the window at its start."""
    start, end = lines[rows.start].start, lines[rows.stop - 1].end
    window = LAYOUTS[EDITS].at_cursor(text[:start] + below, start, language)
    if cuts := _cuts(lines, rows, text, len(window.before) - start, language, cutting.blocks, rng):
        passage = Passage(
            file.name,
            file.group,
            file.split,
            language,
            window.before + text[start:end],
            tuple(cuts),
            below,
            start=len(window.before),
            above=text[:start][-2 * REACH :],
            name=file.name_in_project,
            project=project,
        )
        yield passage, replace(window, sources=sources_at(text[:start] + below, start, project))


def passages(
    files: Sequence[SourceFile],
    skipped: Callable[[str], None],
    cutting: Cutting = AS_TYPED,
    exclude: tuple[str, ...] = (),
) -> Iterator[Passage]:
    @cache
    def index_of(root: Path | None, family: str) -> list[Segment]:
        return segments_of(IndexKey(root.resolve(), family, exclude), skipped) if root else []

    def of_one(file: SourceFile, text: str) -> Iterator[Passage]:
        language = of_file(file.path)
        segments = partial(index_of, file.project, family_of(language))
        return passages_in(text, file, language, cutting, segments, len(files) < _MANY_FILES)

    return spread(files, of_one, skipped)
