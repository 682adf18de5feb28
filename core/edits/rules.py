"""The kinds of rule that work on tokens. Two edits support one rule if they give equal ones."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from caveat.core.edits.code import Code
from caveat.core.edits.patterns import Hole, Pattern, Template, dedented, filled, literals, matches
from caveat.core.edits.tokens import WORD, is_word, tokens_of
from caveat.core.text import indentation, squeezed

WIDEST_LINE = 300
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")


class Proposal(NamedTuple):
    """Whole lines that give way to others. To insert lines, it repeats the one beside them."""

    path: str
    row: int
    old: tuple[str, ...]
    new: tuple[str, ...]


class Rule(ABC):
    @property
    @abstractmethod
    def needs(self) -> Sequence[str]:
        """What a file must hold for it to apply, with the likeliest to be rare first."""

    @abstractmethod
    def proposals(self, code: Code, rows: range) -> Iterator[Proposal]:
        """From top to bottom."""

    @property
    def holes(self) -> int:
        return 0

    @property
    def word(self) -> str:
        """By which its places are found in a project. Without one, it applies only near the cursor."""
        return next((text for text in self.needs[:1] if is_word(text)), "")


@dataclass(frozen=True)
class LineRule(Rule):
    pattern: Pattern

    @abstractmethod
    def applied(self, old: Sequence[str]) -> tuple[str, ...] | None: ...

    @cached_property
    def needs(self) -> Sequence[str]:
        return literals(self.pattern)

    @property
    def holes(self) -> int:
        return sum(isinstance(item, Hole) for item in self.pattern)

    def _is_done(self, code: Code, proposal: Proposal) -> bool:
        return False

    def proposals(self, code: Code, rows: range) -> Iterator[Proposal]:
        height, above = (
            self.pattern.count("\n") + 1,
            self.pattern[: self.pattern.index(self.needs[0])].count("\n"),
        )
        for row in (row - above for row in code.rows_with(self.needs[0]) if row - above in rows):
            old = tuple(code.lines[row : row + height])
            text = "\n".join(old)
            if len(text) <= WIDEST_LINE * height and all(one in text for one in self.needs):
                new = self.applied(old)
                if new not in (None, old) and not self._is_done(
                    code, found := Proposal(code.path, row, old, new or ())
                ):
                    yield found


class Splice(NamedTuple):
    items: range  # of the pattern, that give way
    new: Template
    takes_space: tuple[bool, bool]  # whether the white space before them, and after them, gives way too


@dataclass(frozen=True)
class Rewrite(LineRule):
    splices: tuple[Splice, ...]
    reindents: str  # what the first line's indentation gains

    def applied(self, old: Sequence[str]) -> tuple[str, ...] | None:
        tokens, parts, done = tokens_of(text := "\n".join(old)), list[str](), 0
        for match in matches(self.pattern, tokens):
            for items, template, (before, after) in self.splices:
                first, following = match.bounds[items.start], match.bounds[items.stop]
                if first == 0 or following == len(tokens.texts):
                    return None
                start = tokens.ends[first - 1] if before else tokens.starts[first]
                end = max(tokens.starts[following] if after else tokens.ends[following - 1], start)
                new = filled(template, match.words, indentation(text))
                if start < done or _is_there(new, text, start, end):
                    return None
                parts, done = [*parts, text[done:start], new], end
        first_line, *others = "".join([*parts, text[done:]]).split("\n")
        indent = indentation(first_line)
        lines = indent + self.reindents + first_line[len(indent) :], *others
        return tuple(map(dedented, lines)) if parts else None


def _is_there(new: str, text: str, start: int, end: int) -> bool:
    """Whether what would be inserted stands beside the place already."""
    own = tokens_of(new).texts[1:-1]
    beside = tokens_of(text[:start]).texts[:-1][-len(own) :], tokens_of(text[end:]).texts[1:][: len(own)]
    return any(map(is_word, own)) and not text[start:end].strip() and own in beside


@dataclass(frozen=True)
class Insertion(LineRule):
    """Of lines, beside one that matches."""

    lines: Template
    below: bool

    def applied(self, old: Sequence[str]) -> tuple[str, ...] | None:
        if (match := next(matches(self.pattern, tokens_of(old[0])), None)) is None:
            return None
        text = filled(("\n", *self.lines), match.words, indentation(old[0]))
        new = [dedented(line).rstrip() for line in text.split("\n")[1:]]
        return (*old, *new) if self.below else (*new, *old)

    def _is_done(self, code: Code, proposal: Proposal) -> bool:
        reach = len(proposal.new) + 1
        near = {*map(squeezed, code.lines[max(proposal.row - reach, 0) : proposal.row + reach + 1])}
        return near.issuperset(filter(None, map(squeezed, proposal.new)))


@dataclass(frozen=True)
class Deletion(LineRule):
    """Of whole lines."""

    def applied(self, old: Sequence[str]) -> tuple[str, ...] | None:
        return () if next(matches(self.pattern, tokens_of("\n".join(old))), None) else None


def parts_of(name: str) -> tuple[str, ...]:
    return tuple(part.lower() for part in _PART.findall(name))


@dataclass(frozen=True)
class Respelling(Rule):
    """Parts of a name give way to others, in any case: `user` to `account` in `get_user` and `UserId`."""

    old: tuple[str, ...]
    new: tuple[str, ...]

    @property
    def needs(self) -> Sequence[str]:
        return [max(self.old, key=len)]

    def _respelt(self, name: str) -> str:
        parts, lower = list(_PART.finditer(name)), parts_of(name)
        at = next((at for at in range(len(parts)) if lower[at : at + len(self.old)] == self.old), None)
        if at is None:
            return name
        first, last = parts[at], parts[at + len(self.old) - 1]
        if name.isupper():
            new = "_".join(self.new).upper()
        elif name.islower() and ("_" in name or len(self.new) == 1):
            new = "_".join(self.new)
        else:
            new = "".join(part.title() for part in self.new)
            new = new if first[0][0].isupper() else new[0].lower() + new[1:]
        return name[: first.start()] + new + name[last.end() :]

    def proposals(self, code: Code, rows: range) -> Iterator[Proposal]:
        part = self.needs[0]
        for row in sorted(
            {row for spelling in (part, part.title(), part.upper()) for row in code.rows_with(spelling)}
        ):
            if row in rows and len(line := code.lines[row]) <= WIDEST_LINE:
                new = WORD.sub(
                    lambda word: word[0] if self._is_new(word[0]) else self._respelt(word[0]), line
                )
                yield from [Proposal(code.path, row, (line,), (new,))] if new != line else ()

    def _is_new(self, name: str) -> bool:
        """As `user_id` is, where `user` gives way to that."""
        return len(self.new) > len(self.old) and " ".join(self.new) in " ".join(parts_of(name))
