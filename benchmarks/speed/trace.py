"""An editing trace: lines are taken out of real files, and written again with pauses."""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, groupby
from pathlib import Path

from caveat.core.files.source import read_source
from caveat.core.requests import Request
from caveat.core.syntax.languages import of_file
from caveat.core.syntax.scan import Line, scan_lines
from caveat.core.text import indentation
from caveat.trainer.sources.code.folder import source_files

_LINES = 4  # at each spot
_SIZES = range(8_000, 40_000)
_APART = 2_000


@dataclass(frozen=True)
class Burst:
    """Text typed up to a pause. Before it, the rest of the last line goes in at once, as if accepted."""

    accepted: str
    typed: str


@dataclass(frozen=True)
class Visit:
    """Open or switch to a file, move to a place, and write there."""

    project: Path
    path: Path
    text: str  # of the file when the visit begins
    offset: int
    bursts: tuple[Burst, ...]
    rest: str  # of the last line

    def requests(self, max_lines: int) -> Iterator[Request]:
        before = self.text[: self.offset]
        for burst in self.bursts:
            before += burst.accepted + burst.typed
            yield Request(before + self.text[self.offset :], len(before), of_file(self.path), max_lines)


def _bursts(lines: list[Line], rng: random.Random) -> tuple[tuple[Burst, ...], str]:
    """A pause at the start of each line, and one inside it."""
    bursts, rest = [], ""
    for line in lines:
        start = len(indentation(line.text))
        between = [found.end() for found in re.finditer(r"[ .(\[,=]+", line.text[:-1]) if found.end() > start]
        pause = rng.choice(between if between and rng.random() < 0.6 else range(start + 1, len(line.text)))
        bursts += [Burst(rest, "\n" + line.text[:start]), Burst("", line.text[start:pause])]
        rest = line.text[pause:]
    return tuple(bursts), rest


def _visits(project: Path, path: Path, rng: random.Random) -> list[Visit]:
    """Two places in a file, or none. What is to be written is not in the file, nor in any cache."""
    text = read_source(path)
    lines = scan_lines(text, of_file(path)) if len(text) in _SIZES else []
    runs = (lines[row : row + _LINES] for row in range(1, len(lines) - _LINES))
    spots = [
        run
        for run in runs
        if all(
            line.text[:1].isspace() and not line.quoted and 3 < len(line.code.strip()) < 90 for line in run
        )
    ]
    upper, lower = sorted(rng.choices(spots or [[]], k=2), key=lambda run: run and run[0].start)
    if not spots or lower[0].start - upper[-1].end < _APART:
        return []
    (start, end), (later, last) = ((run[0].start - 1, run[-1].end) for run in (upper, lower))
    return [
        Visit(project, path, text[:start] + text[end:later] + text[last:], start, *_bursts(upper, rng)),
        Visit(project, path, text[:later] + text[last:], later, *_bursts(lower, rng)),
    ]


def trace(corpus: Path, count: int) -> list[Visit]:
    """In `count` files of held-out packages, the languages in turn. Each pair of files is visited A B A B."""
    rng = random.Random(0)
    held_out = [file for file in source_files(corpus.resolve()) if file.split == "test"]
    rng.shuffle(held_out)
    held_out.sort(key=lambda file: of_file(file.path).name)
    languages = [list(files) for _, files in groupby(held_out, lambda file: of_file(file.path).name)]
    found: list[list[Visit]] = []
    for files in cycle(languages):
        if len(found) == count or not any(languages):
            break
        candidates = (files.pop() for _ in range(len(files)))
        if visits := next(
            filter(None, (_visits(file.project or corpus, file.path, rng) for file in candidates)), None
        ):
            found.append(visits)
    pairs = [found[start : start + 2] for start in range(0, len(found), 2)]
    return [visits[turn] for pair in pairs for turn in (0, 1) for visits in pair]
