"""Choose the code that the prompt shows besides the window: similar code, definitions, and the next lines."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

import numpy as np

from caveat.core.context.segment import BLOCK
from caveat.core.context.sources import Source, Sources
from caveat.core.syntax.languages import Language
from caveat.core.syntax.scan import Line, scan_lines
from caveat.core.text import indentation

# In characters.
SIMILAR, DEFINITIONS, BELOW = 1200, 450, 250
REFRESH = 600  # of typing, after which snippets are chosen again
_LEAD, _TAIL = 110, 450  # of similar code: before the place that is like the cursor's, and after it
_LOOK_BACK = 20_000  # to tell code from docstrings

_QUERY_LINES = 16
_DECAY = 0.8  # of a word's weight, for each line further up
_CANDIDATES = 16
_COMMON = 3000  # uses, from which a name tells nothing
_LEAST_LIKENESS = 0.05
_NAME = re.compile(r"[^\W\d]\w{2,}")
_CALLED_OR_TYPE = re.compile(r"\b(?:[^\W\d]\w{2,}(?=\()|[A-Z]\w{2,})")
_PART = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])")
_PUBLIC = re.compile(r"(?!private |(?:async )?def _(?!_init))[^\W_]")
_WORD = re.compile(r"\w+|[^\w\s]")


@dataclass(frozen=True)
class Snippet:
    kind: Literal["similar", "definition", "below", "edit"]
    path: str  # empty for the file at hand
    text: str  # whole lines, each with its line end


@dataclass(frozen=True)
class _Position:
    source: Source
    offset: int


def _weights(lines: Sequence[str]) -> dict[str, float]:
    """Of the names in these lines, by how near the end they last stand."""
    return {
        name: _DECAY ** (len(lines) - 1 - row)
        for row, line in enumerate(lines)
        for name in _NAME.findall(line)
    }


def _rough_places(
    sources: Sequence[Source], uses: Sequence[list[np.ndarray]], weights: list[float]
) -> list[_Position]:
    """The ends of the pairs of blocks that hold the most weight."""
    found = []
    for source, of_each_name in zip(sources, uses, strict=True):
        used = [
            indices if weight else indices[:0] for indices, weight in zip(of_each_name, weights, strict=True)
        ]
        names = np.repeat(np.arange(len(used)), list(map(len, used)))
        pairs = (source.segment.uses[np.concatenate(used)] // BLOCK).astype(np.int64) << 32 | names
        pairs = np.union1d(pairs, pairs + (1 << 32))
        scores = np.bincount(pairs >> 32, np.array(weights)[pairs & 0xFFFFFFFF])
        best = np.argsort(-scores, kind="stable")[:_CANDIDATES].tolist()
        found += [(scores[block], _Position(source, (block + 1) * BLOCK)) for block in best if scores[block]]
    return [place for _, place in sorted(found, key=lambda scored: -scored[0])[:_CANDIDATES]]


@lru_cache(maxsize=4096)
def _terms(line: str) -> frozenset[str]:
    """Its names, their parts, and its pairs of neighbouring words."""
    words = _WORD.findall(line)
    pairs = (f"{first} {second}" for first, second in zip(["", *words], [*words, ""], strict=True))
    return frozenset([*_NAME.findall(line), *(f"-{part.lower()}" for part in _PART.findall(line)), *pairs])


def _profile(lines: Sequence[str]) -> dict[str, float]:
    return {term: _DECAY ** (len(lines) - 1 - row) for row, line in enumerate(lines) for term in _terms(line)}


def _aligned(
    places: Sequence[_Position], query: dict[str, float], rarity: dict[str, float]
) -> list[_Position]:
    """The line starts near these places, ranked by how like the query the lines above each are."""
    total = sum(weight * rarity.get(term, 1.0) for term, weight in query.items())
    scores: dict[_Position, float] = {}
    stretches = (  # A block may hold the ends of several files.
        (place, extent)
        for place in places
        for extent in place.source.segment.files_within(place.offset - BLOCK, place.offset)
    )
    for place, extent in stretches:
        segment = place.source.segment
        start, end = max(place.offset - 3 * BLOCK, extent.start), min(place.offset + BLOCK // 2, extent.stop)
        profile: dict[str, float] = {}
        for line in segment.read(start, end).split(b"\n")[:-1]:
            start += len(line) + 1
            if not line.strip():
                continue
            profile = {term: weight * _DECAY for term, weight in profile.items() if weight > 0.1}
            profile |= dict.fromkeys(_terms(line.decode(errors="replace")), 1.0)
            shared = [
                (min(profile[term], query[term]), rarity.get(term, 1.0))
                for term in profile.keys() & query.keys()
            ]
            unshared = sum(profile.values()) - sum(weight for weight, _ in shared)
            likeness = sum(weight * worth for weight, worth in shared) / (total + 0.5 * unshared)
            here = _Position(place.source, start)
            if likeness >= _LEAST_LIKENESS and not any(start in stretch for stretch in place.source.hidden):
                scores[here] = max(likeness, scores.get(here, 0.0))
    return sorted(scores, key=lambda place: -scores[place])


def _is_shown(line: Line, language: Language) -> bool:
    """Blank lines and docstrings are not worth their tokens."""
    return bool(line.code.strip()) or (
        not line.quoted and line.text.lstrip().startswith(language.line_comment or "\n")
    )


def _within(lines: Sequence[str], size: int) -> list[str]:
    """As many of the first as fit. Indentation costs a token, however deep it is."""
    for count, line in enumerate(lines):
        if (size := size - len(line.strip()) - 4) < 0:
            return list(lines[:count])
    return list(lines)


def _around(place: _Position, language: Language, size: int) -> tuple[str, list[Line], list[Line]]:
    """The file's path, and the lines worth showing above the place's line and from it on."""
    segment = place.source.segment
    path, extent = segment.file_at(place.offset)
    end = min(
        [extent.stop, place.offset + size, *(s.start for s in place.source.hidden if s.start >= place.offset)]
    )
    above = segment.read(extent.start, place.offset)
    if len(above) > _LOOK_BACK:  # Two blank lines, or a block's end, are seldom inside a string.
        outside = re.compile(rb"\n\n\n|[;}]\n\n").search(above, len(above) - _LOOK_BACK)
        above = above[outside.end() if outside else -_LOOK_BACK :]
    text, row = (above + segment.read(place.offset, end)).decode(errors="replace"), above.count(b"\n")
    lines = scan_lines(text, language)[:-1]  # A line without its end may be unfinished.
    upper, lower = (
        [line for line in part if _is_shown(line, language)] for part in (lines[:row], lines[row:])
    )
    return path, upper, lower


def _joined(lines: Sequence[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _similar(
    places: Sequence[_Position], known: set[str], language: Language
) -> Iterator[tuple[_Position, Snippet]]:
    room, tried = SIMILAR, list[_Position]()
    for place in places:
        if room < _LEAD + _TAIL // 2 or len(tried) == 8:
            return
        if any(other.source is place.source and abs(other.offset - place.offset) < _TAIL for other in tried):
            continue
        tried.append(place)
        path, upper, lower = _around(place, language, 6 * _TAIL)
        lead = _within([line.text for line in reversed(upper)], _LEAD)[::-1]
        tail = _within([line.text for line in lower], min(_TAIL, room - _LEAD))
        new = sum(len(line.strip()) for line in tail if line.strip() not in known)
        if new > 0.25 * sum(len(line.strip()) for line in tail):
            known |= {line.strip() for line in tail}
            room -= sum(len(line.strip()) + 4 for line in lead + tail)
            yield place, Snippet("similar", path, _joined(lead + tail))


def _outline(lines: Sequence[Line], size: int) -> list[str]:
    """The definition with which the lines begin. Of a long class, the headings of its public members."""
    depth, body = len(indentation(lines[0].text)), []
    for line in (line for line in lines[1:] if line.code.strip()):
        if len(indentation(line.text)) <= depth and not line.text.lstrip().startswith((")", "]", "{", "}")):
            break
        body.append(line.code.rstrip())
    whole = [lines[0].text, *body]
    if len(_within(whole, size)) == len(whole) or not re.search(r"\b(?:class|interface)\b", lines[0].code):
        return _within(whole, size)
    level = min((len(indentation(line)) for line in body if len(indentation(line)) > depth), default=depth)
    # A heading that runs over several lines becomes one.
    body = re.sub(r"\(\n[^()]*?\)", lambda found: " ".join(found[0].split()), "\n".join(body)).split("\n")
    members = [line for line in body if len(indentation(line)) == level and _PUBLIC.match(line.lstrip())]
    return _within([whole[0], *(line for line in members if len(line) < 120)], size)


def _definitions(
    places: Sequence[_Position], known: set[str], language: Language
) -> Iterator[tuple[_Position, Snippet]]:
    room = DEFINITIONS
    for place in places[:6]:
        path, _, lines = _around(place, language, 30_000)
        heading = place.source.segment.read(place.offset, place.offset + 3).decode(errors="replace")
        if room < 120 or not lines or heading not in lines[0].code or lines[0].text.strip() in known:
            continue
        if outline := _outline(lines, min(room, 2 * DEFINITIONS // 3)):
            room -= sum(len(line.strip()) + 4 for line in outline)
            yield place, Snippet("definition", path, _joined(outline))


def _defined_at(sources: Sequence[Source], uses: Sequence[np.ndarray]) -> list[_Position]:
    """`uses` has one name's, for each source."""
    return [
        _Position(source, offset)
        for source, indices in zip(sources, uses, strict=True)
        for offset in source.segment.uses[indices[source.segment.defines[indices]]].tolist()
    ]


def definitions_for(code: str, shown: str, sources: Sources, language: Language) -> list[Snippet]:
    """Of the rarest names in the code that it calls or that name a type, unless they are among `shown`.

    The file's own definition counts before the project's. A name with several may mean any of them.
    """
    names = list(dict.fromkeys(_CALLED_OR_TYPE.findall(code)))
    every = [Source(sources.file), *sources.project]
    uses = list(zip(*(source.uses_of(names) for source in every), strict=True)) if names else []
    defined = []
    for name, own in sorted(zip(names, uses, strict=True), key=lambda pair: sum(map(len, pair[1]))):
        # A short method's name, such as `get`, is more likely a library's.
        is_plain = not re.search(r"_|[A-Z]", name)
        if not is_plain or re.search(rf"(?:(?<![.\w])|\b(?:self|this)\.){re.escape(name)}\(", code):
            places = _defined_at(every[:1], own[:1]) or ([] if is_plain else _defined_at(every, own))
            defined += places if len(places) == 1 else []
    known = {line.strip() for line in shown.split("\n")}
    return [snippet for _, snippet in _definitions(defined, known, language)]


def choose_snippets(
    before: str, after: str, visible: int, sources: Sources, language: Language
) -> tuple[Snippet, ...]:
    """In the order in which they are shown, the most useful last.

    `before` and `after` are the window's. Its last `visible` bytes above the cursor's line are the file's.
    """
    above = [line for line in before.split("\n")[:-1] if line.strip()]
    below = _within(
        [line.text for line in scan_lines(after, language)[1:] if _is_shown(line, language)], BELOW
    )
    snippets = [Snippet("below", "", _joined(below))] if below else []
    weights = _weights(above[-_QUERY_LINES:])
    if not weights:
        return tuple(snippets)
    own = Source(sources.file, (range(sources.cursor - visible, sources.cursor + 1),))
    every, names = [own, *sources.project], list(weights)
    uses = [source.uses_of(names) for source in every]
    counts = [sum(len(of_source[index]) for of_source in uses) for index in range(len(names))]
    blocks = sum(len(source.segment.text) for source in every) / BLOCK
    rarity = {name: math.log(2 + blocks / (count + 1)) for name, count in zip(names, counts, strict=True)}
    worth = [
        weights[name] ** 0.5 * rarity[name] * (count < _COMMON)
        for name, count in zip(names, counts, strict=True)
    ]

    known = {line.strip() for line in (*above, *below)}
    aligned = _aligned(_rough_places(every, uses, worth), _profile(above[-_QUERY_LINES:]), rarity)
    similar = list(_similar(aligned, known, language))
    defined = []
    for index in sorted(range(len(names)), key=lambda index: -worth[index]):
        places = _defined_at(every, [of_source[index] for of_source in uses])
        # A name with several definitions may mean any of them; and the word may come from a comment.
        used = re.search(rf"(?<!def )\b{re.escape(names[index])}\b", "\n".join(above[-_QUERY_LINES:]))
        if (
            len(places) == 1
            and used
            and (names[index][0].isupper() or re.search(r"_|[a-z][A-Z]", names[index]))
        ):
            defined += places
    chosen = [*_definitions(defined, known, language), *reversed(similar)]
    return (
        *snippets,
        *(replace(snippet, path="") if place.source is own else snippet for place, snippet in chosen),
    )
