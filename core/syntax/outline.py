"""Find the statements of a long text and how they nest, by brackets and indentation.

This is an estimate. Whoever relies on it must stay right where it is wrong.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from caveat.core.syntax.languages import Language
from caveat.core.syntax.line_table import Block, Trait

_NO_CODE = np.iinfo(np.int32).max  # the level of a line without code
_BRACKET_LEVELS = 1000  # Where indentation makes the blocks, a bracket nests deeper than any block.
_DEEPEST, _WIDEST = 32, 128  # Brackets and indentation beyond these are ignored: each level costs memory.
_LONGEST_DECORATOR = 200  # lines


@dataclass(frozen=True)
class Statement:
    start: int  # its rows
    stop: int
    level: int


def _latest(marked: np.ndarray) -> np.ndarray:
    """For each row, the last marked one up to it, or else the first."""
    return np.maximum.accumulate(np.where(marked, np.arange(len(marked)), 0))


class Outline:
    """Rows count from 0. A row's level grows with its nesting, and a block's head and end share a level."""

    def __init__(self, text: str, language: Language, blocks: Sequence[Block], cursor_row: int) -> None:
        """Brackets that are never closed count as closed on the cursor's row, where someone is writing."""
        lines = {
            field: np.concatenate([block.lines[field] for block in blocks])
            for field in blocks[0].lines.dtype.names or ()
        }
        self.text, self.language = text, language
        self.names = list(chain.from_iterable(block.names for block in blocks))
        self.offsets = np.concatenate([[0], lines["length"].cumsum()])
        self._traits = lines["traits"]
        self._joined = self.having(Trait.JOINED)
        opens = lines["opens"].copy()
        self.conditionals = self._conditionals(opens)
        depths = self._depths(opens, min(cursor_row, len(opens) - 1))
        code = self.having(Trait.CODE) & ~self.having(Trait.IF | Trait.ELSE | Trait.ENDIF)
        self._hashes = np.where(code, lines["name"], 0)
        levels = np.maximum(depths - lines["closes"], 0)
        begins = (levels == depths) & ~self._joined & ~self.having(Trait.DEPENDENT)
        levels = np.minimum(levels, _DEEPEST)
        if language.offside:
            indents = lines["indent"][_latest(code & (depths == 0) & ~self._joined)]
            levels = np.minimum(indents, _WIDEST) + _BRACKET_LEVELS * levels
        self.levels = np.where(code, levels, _NO_CODE)
        self._starts = self._statement_starts(np.flatnonzero(code), begins, depths, lines["indent"])
        self._bounds: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def __len__(self) -> int:
        return len(self.levels)

    def having(self, traits: Trait) -> np.ndarray:
        """For each row, whether it has any of these."""
        return np.asarray(self._traits & traits.value != 0)

    def _conditionals(self, opens: np.ndarray) -> list[list[int]]:
        """The rows of each `#if`, its `#else` and its `#endif`. One branch's brackets stay in `opens`."""
        groups, unclosed = [], list[list[int]]()
        rows = np.flatnonzero(self.having(Trait.IF | Trait.ELSE | Trait.ENDIF))
        for row, traits in zip(rows.tolist(), self._traits[rows].tolist(), strict=True):
            if traits & Trait.IF.value:
                unclosed.append([row])
                groups.append(unclosed[-1])
            elif unclosed and traits & Trait.ELSE.value:
                opens[row] = -opens[unclosed[-1][0] : row].sum()
                unclosed[-1].append(row)
            elif unclosed:
                unclosed.pop().append(row)
        return groups

    def _depths(self, opens: np.ndarray, cursor_row: int) -> np.ndarray:
        """How many brackets are open where each row begins."""
        depths = opens.cumsum() - opens
        unbracketed = self.having(Trait.UNBRACKETED)
        following = np.flatnonzero(unbracketed[cursor_row + 1 :])
        end = cursor_row + 1 + int(following[0]) if len(following) else len(opens)
        depths = depths - depths[_latest(unbracketed)]
        depths[cursor_row + 1 : end] -= depths[end - 1] + opens[end - 1]
        return np.asarray(np.maximum(depths, 0))

    def _statement_starts(
        self, code: np.ndarray, begins: np.ndarray, depths: np.ndarray, indents: np.ndarray
    ) -> np.ndarray:
        ends = self.having(Trait.ENDS)[code]
        after = np.append(depths[code][1:], 0)
        for index in np.flatnonzero(self.having(Trait.DECORATOR)[code]).tolist():
            if after[index] > depths[code[index]]:
                index += int((after[index : index + _LONGEST_DECORATOR] <= depths[code[index]]).argmax())
            ends[index] = False
        starts = np.zeros(len(begins), bool)
        starts[code[1:]] = begins[code[1:]] & ends[:-1]
        # A comma parts the items of a list, which are indented alike, and not the lines of a declaration.
        items = code[1:][begins[code[1:]] & self.having(Trait.COMMA)[code[:-1]]]
        types = self.having(Trait.TYPE)
        firsts = starts | types
        firsts[code] |= np.diff(self.levels[code], prepend=-1) > 0
        for level in np.unique(self.levels[items]):
            rows, heads = items[self.levels[items] == level], np.flatnonzero(firsts & (self.levels == level))
            if len(heads):
                above = heads[np.maximum(heads.searchsorted(rows) - 1, 0)]
                starts[rows] = (indents[rows] == indents[above]) & (depths[rows] > 0) & ~types[above]
        return starts

    def size(self, start: int, stop: int) -> int:
        """Of these rows, in characters."""
        return int(self.offsets[stop] - self.offsets[start])

    def text_of(self, start: int, stop: int) -> str:
        return self.text[self.offsets[start] : self.offsets[stop]]

    def row_at(self, offset: int) -> int:
        return int(self.offsets.searchsorted(offset, "right")) - 1

    def unjoined(self, start: int, stop: int) -> tuple[int, int]:
        """These rows, and as many more as keep every string and comment whole."""
        while start and self._joined[start]:
            start -= 1
        while stop < len(self) and self._joined[stop]:
            stop += 1
        return start, stop

    def code_rows(self, start: int, stop: int) -> np.ndarray:
        return start + np.flatnonzero(self.levels[start:stop] != _NO_CODE)

    def defining(self, name: str) -> np.ndarray:
        """The rows that seem to define it, in any scope."""
        return np.flatnonzero(self._hashes == hash(name))

    def _bounds_at(self, level: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows that are less deeply nested; and those together with the starts of this level."""
        if level not in self._bounds:
            outer = self.levels < level
            starts = outer | (self._starts & (self.levels == level))
            self._bounds[level] = np.flatnonzero(outer), np.flatnonzero(starts)
        return self._bounds[level]

    def statement(self, row: int) -> Statement:
        """The innermost around a row of code, without the comments and empty lines after it."""
        level = int(self.levels[row])
        bounds = self._bounds_at(level)[1]
        index = int(bounds.searchsorted(row, "right"))
        start = int(bounds[index - 1]) if index else -1
        stop = int(bounds[index]) if index < len(bounds) else len(self)
        while self.levels[stop - 1] == _NO_CODE:
            stop -= 1
        return Statement(start if start >= 0 and self.levels[start] == level else start + 1, stop, level)

    def around(self, inner: Statement) -> Iterator[Statement]:
        """Those that hold it, the innermost first."""
        while index := int((outer := self._bounds_at(inner.level)[0]).searchsorted(inner.start)):
            inner = self.statement(int(outer[index - 1]))
            yield inner

    def frame(self, statement: Statement) -> np.ndarray:
        """Its own rows, without those that are nested in it: `if (a) {`, `} else {` and `}`."""
        levels = self.levels[statement.start : statement.stop]
        return statement.start + np.flatnonzero(levels <= statement.level)

    def opens(self, statement: Statement, traits: Trait) -> bool:
        """Whether its head has any of these."""
        return bool((self._traits[self.frame(statement)] & traits.value).any())
