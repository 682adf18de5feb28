"""Find what followed the same last words elsewhere, and which names begin as the last word does."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from caveat.core.context.sources import Source, Sources
from caveat.core.context.words import NAME_BYTES, SAME_LAST_WORD, context_keys, split_words

CONTEXT = 200  # bytes that are compared
_FOLLOWING = 48
_MATCHES = 24  # for each way of reading the last word, in the file and in the project
_NEIGHBOURS_IN_A_WORD = 160  # Few of them go on with the same letters.
_NAMES = 12
_NAME_BYTES = bytes(NAME_BYTES)
_SPACE = b" \t\n"


@dataclass(frozen=True)
class Match:
    length: int  # of the text that it shares with the query, white space aside
    before: bytes
    following: bytes


@dataclass(frozen=True)
class Found:
    matches: list[Match]
    endings: list[tuple[bytes, int]]  # what completes the last word to a name, and how much that is used


def _shared_end(ours: bytes, theirs: bytes) -> int:
    size = min(len(ours), len(theirs))
    difference = int.from_bytes(ours[len(ours) - size :]) ^ int.from_bytes(theirs[len(theirs) - size :])
    return ((difference & -difference).bit_length() - 1) // 8 if difference else size


def _nearest(sources: Sequence[Source], key: np.uint64, begun: bytes) -> Iterator[tuple[Source, int]]:
    """The places whose keys are most like this one, and at which a word begins with `begun`."""
    reach = _NEIGHBOURS_IN_A_WORD if begun else _MATCHES
    found = []
    for number, source in enumerate(sources):
        segment = source.segment
        middle = int(segment.keys.searchsorted(key))
        near = slice(max(middle - reach, 0), middle + reach)
        distances, places = segment.keys[near] ^ key, segment.places[near]
        kept = distances < SAME_LAST_WORD
        if not kept.any():
            continue
        if source.hidden:
            kept &= source.shows(places)
        for index, byte in enumerate(begun[:3]):
            kept &= segment.text.take(places + index, mode="clip") == byte
        found.append((distances[kept], places[kept].astype(np.int64) + (number << 32)))
    if found:
        distances, places = map(np.concatenate, zip(*found, strict=True))
        for place in places[np.argsort(distances, kind="stable")[:_MATCHES]].tolist():
            yield sources[place >> 32], place & 0xFFFFFFFF


def _endings(sources: Sequence[Source], begun: bytes) -> list[tuple[bytes, int]]:
    counts = Counter[bytes]()
    for source in sources:
        segment = source.segment
        bounds = np.array([begun + b"\x01", begun + b"\xff"], segment.names.dtype)
        first, last = segment.names.searchsorted(bounds).tolist()
        if first == last:
            continue
        starts = segment.use_starts[first : last + 1].astype(np.intp)
        shown = source.shows(segment.uses[starts[0] : starts[-1]])
        uses = np.add.reduceat(shown, starts[:-1] - starts[0], dtype=np.intp)
        for index in np.argsort(-uses, kind="stable")[:_NAMES].tolist():
            counts[segment.names[first + index][len(begun) :]] += int(uses[index])
    return (+counts).most_common(_NAMES)


class Query:
    """The end of a text. If that is a name, it is read both as whole and as only begun."""

    def __init__(self, text: bytes) -> None:
        self._text = text = text[-CONTEXT:]
        self._squeezed = text.translate(None, _SPACE)
        self.begun = text[len(text.rstrip(_NAME_BYTES)) :]
        self._keys = context_keys(split_words(np.frombuffer(text, np.uint8)).hashes[-12:])

    def _match(self, source: Source, place: int, begun: bytes) -> Match | None:
        end = place + len(begun)
        before, following = (
            source.segment.read(end - CONTEXT, end),
            source.segment.read(end, end + _FOLLOWING),
        )
        following = following.partition(b"\n\0")[0]
        length = _shared_end(self._squeezed, before.translate(None, _SPACE))
        if length <= len(begun) or following[:1] in (b"", b"\0"):
            return None  # Only the hashes were alike, or the file ends here.
        if begun:
            return Match(length, before, following) if following[0] in NAME_BYTES else None
        if self._text[-1] not in _SPACE and before[-1] in _SPACE and following[:1] != b"\n":
            return Match(length, before.rstrip(), b" " + following)
        return Match(length, before, following)

    def search(self, sources: Sequence[Source]) -> Found:
        readings = [(self._keys[-1], b""), *([(self._keys[-2], self.begun)] if self.begun else [])]
        matches = [
            match
            for key, begun in readings
            for source, place in _nearest(sources, key, begun)
            if (match := self._match(source, place, begun))
        ]
        return Found(matches, _endings(sources, self.begun) if self.begun else [])


def look_up(text: bytes, sources: Sources) -> tuple[Found, Found]:
    """In the file, and in the project."""
    query = Query(text)
    return query.search([Source(sources.file)]), query.search(sources.project)
