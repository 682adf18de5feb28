"""Choose where the model is asked to complete: passages of files, and cut points in each."""

import hashlib
import random
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from caveat.core.prompt.window import Window, stride_of, window_at
from caveat.core.syntax.languages import Language, of_file
from caveat.core.syntax.scan import Line, scan_lines, state_at_end
from caveat.core.text import indentation, line_end
from caveat.trainer.sources.code.folder import SourceFile, spread

_FEWEST_LINES = 18  # of code, to be worth a prefill in a long file
_MOST_CUTS = 80
_WIDEST_LINE = 200
BLOCK_SHARE = 0.22  # of the cuts, where the model may write several lines
_BLOCK_LINES = 5
_REFERENCE_LINES = 2  # more than the model may write, so that a line which it skipped is seen


@dataclass(frozen=True)
class Cut:
    offset: int  # in the passage's text
    max_lines: int
    right: str  # the closers that an editor would have put right of the cursor
    reference: str  # what the author wrote from here


@dataclass(frozen=True)
class Passage:
    """Cut points that share an anchor, and so a prefill."""

    path: str
    group: str
    split: str
    language: Language
    text: str  # the header, and the file from the anchor to some lines past the last cut
    cuts: tuple[Cut, ...]

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(repr((self.language.name, self.text, self.cuts)).encode()).hexdigest()[:20]

    def window(self, cut: Cut, infill: bool) -> Window:
        """The author's next lines are gone. Only a model that fills in the middle sees those after them."""
        end = line_end(self.text, cut.offset + len(cut.reference))
        return Window(self.text[: cut.offset], cut.right + (self.text[end:] if infill else ""), self.language)


def _columns(line: Line, rng: random.Random) -> list[int]:
    """Where a programmer might pause on this line: at its start, between words, in a word, at its end."""
    first, last = len(indentation(line.code)), len(line.code.rstrip())
    columns = [first] if rng.random() < 0.7 else []
    if last - first > 3 and rng.random() < 0.7:
        between = [
            match.end() for match in re.finditer(r"[ .(\[,=]+", line.code[: last - 1]) if match.end() > first
        ]
        columns.append(rng.choice(between if between and rng.random() < 0.6 else range(first + 1, last)))
    return [*columns, last] if rng.random() < 0.05 and last == len(line.text) else columns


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
    lines: Sequence[Line], rows: Sequence[int], text: str, shift: int, language: Language, blocks: float
) -> list[Cut]:
    rng = random.Random(text[lines[rows[0]].start : lines[rows[-1]].end])
    cuts = []
    for row in rows:
        for column in _columns(lines[row], rng):
            offset = lines[row].start + column
            closers = _closers(lines[row], column, language) if rng.random() < 0.5 else None
            if closers:
                cuts.append(Cut(offset + shift, 1, *closers))
                continue
            max_lines = _BLOCK_LINES if rng.random() < blocks else 1
            following = [
                line for line in lines[row : row + 60] if line.code[max(offset - line.start, 0) :].strip()
            ]
            if following:
                last = following[: max_lines + _REFERENCE_LINES][-1]
                cuts.append(Cut(offset + shift, max_lines, "", text[offset : last.end]))
    return sorted(rng.sample(cuts, min(len(cuts), _MOST_CUTS)), key=lambda cut: cut.offset)


def passages_in(
    text: str, name: str, group: str, split: str, language: Language, blocks: float = BLOCK_SHARE
) -> Iterator[Passage]:
    lines = scan_lines(text, language)
    rows = [
        row
        for row, line in enumerate(lines)
        if line.code.strip() and not line.quoted and len(line.text) <= _WIDEST_LINE
    ]
    strides = [list(group) for _, group in groupby(rows, lambda row: stride_of(text, lines[row].start))]
    strides = [stride for stride in strides if len(stride) >= _FEWEST_LINES or len(strides) == 1]
    random.Random(text).shuffle(strides)
    for stride in strides:
        start = lines[stride[0]].start
        before = window_at(text, start, language).before
        if cuts := _cuts(lines, stride, text, len(before) - start, language, blocks):
            end = lines[min(stride[-1] + 70, len(lines) - 1)].end
            yield Passage(name, group, split, language, before + text[start:end], tuple(cuts))


def passages(
    files: Sequence[SourceFile], skipped: Callable[[str], None], blocks: float = BLOCK_SHARE
) -> Iterator[Passage]:
    def of_one(file: SourceFile, text: str) -> Iterator[Passage]:
        return passages_in(text, file.name, file.group, file.split, of_file(file.path), blocks)

    return spread(files, of_one, skipped)
