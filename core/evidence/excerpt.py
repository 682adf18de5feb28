"""Choose the part of a long text that a checker needs for some rows: its time and memory grow with the text.

An excerpt has the imports, the code around the rows, and the definitions of the names in that code. Of a long
class or function it has the head, the end, and only those statements that are needed.
"""

import re
import threading
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice, pairwise, starmap

import numpy as np

from caveat.core.syntax.languages import Language
from caveat.core.syntax.line_table import Block, Trait, blocks_of, code_in
from caveat.core.syntax.outline import Outline, Statement

# All in characters.
_WHOLE_STATEMENT = 3000  # A statement up to this size is never cut.
_WHOLE_FUNCTION = 20_000  # Nor is the function around the rows, up to this size.
_AROUND = 800  # on each side of the rows
_TOP = 2000  # of the file, where comments give the checker its options
_DEFINITIONS = 25_000  # for the names in that code, and for the names in their definitions
_MOST = 150_000

_MOST_NAMES = 250  # that are looked up
_MOST_ASKED = 32  # names on the rows that are looked for with more care
_MOST_CANDIDATES, _MOST_OF_A_NAME = 16, 6  # the definitions that are considered, and those that are kept
_FILES = 4
_IMPLIED = ("__init__", "constructor")  # A call uses these without naming them.
_TYPED = ("c", "cpp", "go", "java")
_NO_FUNCTION = Trait.TYPE | Trait.TRANSPARENT
_SIGNATURE = re.compile(r"(?![^{]*\b(?:auto|constexpr)\b)[^=(]*\([^{]*\{\s*")
WORD = re.compile(r"[^\W\d][\w$]*")


def occurrences(text: str, word: str) -> Iterator[re.Match[str]]:
    """The word leads the pattern, since a regular expression is only fast when it begins with plain text."""
    word = re.escape(word)
    return re.finditer(rf"{word}(?![\w$])(?<![\w$]{word})", text)


class Excerpt:
    def __init__(self, outline: Outline, rows: Sequence[int]) -> None:
        self.outline = outline
        self.kept = np.zeros(len(outline), bool)
        self.cut: list[Statement] = []  # those of which only a part is kept
        self._rows = [row for row in rows if row < len(outline)]
        self._size, self._limit = 0, _MOST
        self._wanted = deque[str]()
        self._looked_up: set[str] = set()

        near = [row for row in self._rows if self._keep_around(row)]
        self.lost = sorted({*self._rows} - {*near})  # the rows whose surroundings are too long
        asked = [name for row in near for name in self._names_in(row, row + 1)]
        nearby = list(self._wanted)
        self._keep_top()
        # A name that the code around it uses too is most likely a local one, or a keyword.
        lone = Counter(asked).keys() - (Counter(self._wanted) - Counter(asked)).keys()
        self._wanted = deque([*asked, *nearby, *_IMPLIED])
        self._limit = min(self._size + _DEFINITIONS, _MOST)
        self._keep_definitions(list(dict.fromkeys(asked))[:_MOST_ASKED], lone)

    @cached_property
    def rows(self) -> list[int]:
        """Each row's number in the whole text."""
        return list(np.flatnonzero(self.kept).tolist())

    @cached_property
    def text(self) -> str:
        return "".join(self.outline.text_of(start, stop) for start, stop in _runs(self.kept))

    def _names_in(self, start: int, stop: int) -> list[str]:
        text = self.outline.text_of(start, stop)
        # Strings that are formatted hold code too.
        formatted = " ".join(re.findall(r"\{[\w$.]+", text))
        return WORD.findall(f"{code_in(text, self.outline.language)} {formatted}")

    def _parts(self, statement: Statement, cut: list[Statement]) -> Iterator[tuple[int, int]]:
        """The least of it that is valid code, as stretches of rows. Statements that lose rows join `cut`."""
        outline = self.outline
        if outline.size(statement.start, statement.stop) <= _WHOLE_STATEMENT:
            yield statement.start, statement.stop
            return
        if statement in self.cut or statement in cut:
            return
        cut.append(statement)
        frame = outline.frame(statement).tolist()
        for row, following in pairwise([*frame, statement.stop]):
            if outline.size(row, following) <= _WHOLE_STATEMENT:
                yield row, following
                continue
            yield row, row + 1
            # A block must not be empty, and its last line may close it.
            inner = outline.code_rows(row + 1, following)
            for end in (inner[0], inner[-1]) if len(inner) else ():
                yield from self._parts_for(int(end), cut)

    def _parts_for(self, row: int, cut: list[Statement]) -> Iterator[tuple[int, int]]:
        statement = self.outline.statement(row)
        for each in (statement, *self.outline.around(statement)):
            yield from self._parts(each, cut)

    def _keep_rows(self, parts: Iterable[tuple[int, int]]) -> bool:
        """All of them, or none if there is no room."""
        outline, new, size = self.outline, list[tuple[int, int]](), self._size
        for start, stop in starmap(outline.unjoined, parts):
            if self.kept[start:stop].all():
                continue
            runs = [(start + first, start + last) for first, last in _runs(~self.kept[start:stop])]
            self.kept[start:stop] = True
            new += runs
            size += sum(outline.size(*run) for run in runs)
            if size > self._limit:
                for first, last in new:
                    self.kept[first:last] = False
                return False
        self._size = size
        for start, stop in new:
            self._wanted += self._names_in(start, stop)
            # A class is of little use without its bases.
            for row in (start + np.flatnonzero(self._type_rows[start:stop])).tolist():
                self._wanted.extendleft(self._names_in(row, row + 1))
        return True

    @cached_property
    def _type_rows(self) -> np.ndarray:
        return self.outline.having(Trait.TYPE)

    def _keep(self, row: int) -> bool:
        """The statement on this row of code, and whatever it needs around it to be valid."""
        cut: list[Statement] = []
        if not self._keep_rows(self._parts_for(row, cut)):
            return False
        self.cut += cut
        return True

    def _keep_within(self, statement: Statement, parts: list[tuple[int, int]]) -> None:
        """These parts of a statement, and whatever it needs around it."""
        cut: list[Statement] = []
        around = chain.from_iterable(self._parts(outer, cut) for outer in self.outline.around(statement))
        if self._keep_rows(chain(parts, around)):
            self.cut += cut

    def _keep_signature(self, row: int) -> bool:
        """Of a function that begins here, if the language states every type there, all but the body."""
        outline, statement = self.outline, self.outline.statement(row)
        frame = outline.frame(statement).tolist()
        if outline.language.name not in _TYPED or len(frame) < 2 or outline.opens(statement, _NO_FUNCTION):
            return False
        head, end = (
            outline.text_of(statement.start, frame[-2] + 1),
            outline.text_of(frame[-1], statement.stop),
        )
        if not (_SIGNATURE.fullmatch(code_in(head, outline.language)) and end.lstrip().startswith("}")):
            return False
        self._keep_within(statement, [(statement.start, frame[-2] + 1), (frame[-1], statement.stop)])
        return True

    def _keep_function(self, row: int) -> None:
        """All of the function around this row of code, unless it is very long."""
        outline = self.outline
        functions = [
            outer
            for outer in outline.around(outline.statement(row))
            if outline.size(outer.start, outer.stop) <= _WHOLE_FUNCTION
            and not outline.opens(outer, _NO_FUNCTION)
        ]
        if functions:
            self._keep_within(functions[-1], [(functions[-1].start, functions[-1].stop)])

    def _keep_around(self, row: int) -> bool:
        outline = self.outline
        start = outline.row_at(max(outline.offsets[row] - _AROUND, 0))
        stop = min(outline.row_at(outline.offsets[row + 1] + _AROUND) + 1, len(outline))
        start, stop = outline.unjoined(start, stop)
        rows = sorted(outline.code_rows(start, stop).tolist(), key=lambda other: abs(other - row))
        if rows and not self.kept[rows[0]]:
            self._keep_function(rows[0])
        return all(self.kept[other] or self._keep(other) for other in rows) and self._keep_rows(
            [(start, stop)]
        )

    def _keep_top(self) -> None:
        """The comments above the first statement, that statement, and the imports."""
        outline = self.outline
        first = next(iter(outline.code_rows(0, len(outline)).tolist()), None)
        self._keep_rows([(0, max(min(first or 0, outline.row_at(_TOP)), 0))])
        if first is not None:
            self._keep(first)
        imports = np.flatnonzero(outline.having(Trait.IMPORT))
        self._limit = min(self._size + _DEFINITIONS, _MOST)
        for row in imports[np.argsort(outline.levels[imports], kind="stable")][:_MOST_NAMES].tolist():
            if not self.kept[row] and self._is_visible(row):
                self._keep(row)

    def _keep_conditionals(self) -> None:
        """Code stays between its `#if` and `#endif`, whether or not there is room for them."""
        if not self.outline.conditionals:
            return
        counts, limit = np.concatenate([[0], self.kept.cumsum()]).tolist(), self._limit
        self._limit = len(self.outline.text) + 1
        groups = (rows for rows in self.outline.conditionals if counts[rows[-1] + 1] > counts[rows[0]])
        self._keep_rows((row, row + 1) for rows in groups for row in rows)
        self._limit = limit

    def _is_visible(self, row: int) -> bool:
        """Whether what the row defines can be used by the code that is kept."""
        outline = self.outline
        around = list(outline.around(outline.statement(row)))
        if outline.names[row].startswith("."):  # A method sets an attribute.
            return any(outer in self.cut and outline.opens(outer, Trait.TYPE) for outer in around)
        return all(outer in self.cut or outline.opens(outer, Trait.TRANSPARENT) for outer in around)

    def definitions(self, name: str) -> Iterator[int]:
        """The rows that seem to define it for the kept code. In each scope, the outermost are looked at."""
        outline, seen = self.outline, set[int]()
        for rows in filter(len, (outline.defining(name), outline.defining(f".{name}"))):
            scopes = [rows[slice(*rows.searchsorted([cut.start, cut.stop]))] for cut in self.cut]
            for inside in filter(len, (*scopes, rows)):
                for row in inside[
                    np.argsort(outline.levels[inside], kind="stable")[:_MOST_CANDIDATES]
                ].tolist():
                    if row not in seen and self._is_visible(row):
                        yield row
                    seen.add(row)

    def _mentions(self, name: str) -> Iterator[int]:
        """For a name that is not the first on its line, as in `int a, b;`."""
        outline = self.outline
        for found in islice(occurrences(outline.text, name), _MOST_CANDIDATES):
            row = outline.row_at(found.start())
            if len(outline.code_rows(row, row + 1)) and self._is_visible(row):
                yield row

    def _look_up(self, name: str, thoroughly: bool) -> None:
        self._looked_up.add(name)
        rows = list(islice(self.definitions(name), _MOST_OF_A_NAME))
        if thoroughly and not rows:
            rows = list(islice(self._mentions(name), 1))
        for row in rows:
            if not (self.kept[row] or self._keep_signature(row)):
                self._keep(row)

    def _keep_definitions(self, asked: Sequence[str], lone: set[str]) -> None:
        """The nearest names first. A class that is cut later may hold the members that the rows name."""
        self._keep_conditionals()
        while self._wanted and len(self._looked_up) < _MOST_NAMES:
            name, cuts = self._wanted.popleft(), len(self.cut)
            if name not in self._looked_up:
                self._look_up(name, name in lone and name in asked)
            while len(self.cut) > cuts:
                cuts = len(self.cut)
                for member in (*asked, *_IMPLIED):
                    if member in self._looked_up:
                        self._look_up(member, thoroughly=False)
        self._keep_conditionals()


def _runs(marked: np.ndarray) -> list[list[int]]:
    """The start and stop of each stretch of marked rows."""
    return list(np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2).tolist())


class Excerpts:
    """Keeps the scans of the last few files, so that an edit costs little. Any thread may use it."""

    def __init__(self) -> None:
        self._blocks: dict[tuple[str, Language], list[Block]] = {}  # the last used last
        self._last: tuple[tuple[str, Language, tuple[int, ...]], Excerpt] | None = None
        self._lock = threading.Lock()

    def of(self, path: str, text: str, language: Language, rows: tuple[int, ...]) -> Excerpt:
        with self._lock:
            if self._last is None or self._last[0] != (text, language, rows):
                blocks = blocks_of(text, language, self._blocks.pop((path, language), ()))
                self._blocks = dict([*self._blocks.items(), ((path, language), blocks)][-_FILES:])
                self._last = (text, language, rows), Excerpt(Outline(text, language, blocks, max(rows)), rows)
            return self._last[1]
