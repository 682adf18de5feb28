"""Keep the scored lines of a check, for a later one that would read exactly the same.

An entry holds none of the user's code. A line's text is taken from the file again, and the words that the
model considered are stored as offsets into it.
"""

import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace

from caveat.core.features.disk_cache import DiskCache, key_of
from caveat.core.features.rivals import KEYWORDS
from caveat.core.records import ScoredLine
from caveat.core.storage import structured

log = logging.getLogger(__name__)

_MOST_BYTES = 50_000_000
# The model may also consider a keyword, an operator or a number that the file lacks.
_GRAMMAR = " ".join(sorted(KEYWORDS)) + " -+*/%<>=!&|^~0123456789"


def _stretches(word: str, text: str) -> Iterator[tuple[int, int]]:
    """Those of the text that spell the word. A ValueError says that there are none."""
    for part in [word] if word in text else word:
        start = text.index(part)
        yield start, start + len(part)


class LineCache:
    """The entry of one check."""

    def __init__(self, text: str, *inputs: object) -> None:
        """`inputs` are all that the scores depend on, besides the file's text."""
        self._text, self._key = text, key_of(text, *inputs)
        self._words, self._entries = text + _GRAMMAR, DiskCache("lines", _MOST_BYTES)

    def get(self) -> list[ScoredLine] | None:
        if (data := self._entries.get(self._key)) is None:
            return None
        lines, texts = [], self._text.split("\n")
        for fields, alternatives in json.loads(data):
            line = structured(fields, ScoredLine)
            words = tuple("".join(self._words[start:end] for start, end in word) for word in alternatives)
            record = replace(line.record, text=texts[line.record.line - 1])
            lines.append(replace(line, record=record, focus=replace(line.focus, alternatives=words)))
        return lines

    def put(self, lines: Sequence[ScoredLine]) -> None:
        """They must have no findings yet, whose messages quote the code."""
        stored = []
        for line in lines:
            bare = replace(
                line, record=replace(line.record, text=""), focus=replace(line.focus, alternatives=())
            )
            try:
                alternatives = [list(_stretches(word, self._words)) for word in line.focus.alternatives]
            except ValueError:
                log.info("a check is not cached: the model considered a character that the file lacks")
                return
            stored.append((asdict(bare), alternatives))
        self._entries.put(self._key, json.dumps(stored).encode())
