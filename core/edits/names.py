"""What an edit does to names: those that it renames, defines, and no longer defines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from caveat.core.edits.code import Code
from caveat.core.edits.generalisation import differences
from caveat.core.edits.rules import WIDEST_LINE, Proposal, Rule
from caveat.core.edits.sites import Site
from caveat.core.edits.tokens import WORD, tokens_of

_MOST_LINES = 12  # of an edit, that are searched for definitions


@dataclass(frozen=True)
class Renaming(Rule):
    """Only where the name is the same kind of thing, so `f(id=id)` may become `f(id=key)`."""

    old: str
    new: str
    use: str  # as in a role

    @property
    def needs(self) -> Sequence[str]:
        return [self.old]

    def proposals(self, code: Code, rows: range) -> Iterator[Proposal]:
        for row in code.rows_with(self.old):
            if row in rows and len(line := code.lines[row]) <= WIDEST_LINE:
                new = line
                for word in reversed(list(WORD.finditer(line))):
                    if word[0] == self.old and code.role_at(row, word.start()).use == self.use:
                        new = new[: word.start()] + self.new + new[word.end() :]
                yield from [Proposal(code.path, row, (line,), (new,))] if new != line else ()


def renamings(made: Site) -> Iterator[Renaming]:
    _, row, old, new = made.proposal
    if len(old) == len(new) == 1 and max(len(old[0]), len(new[0])) <= WIDEST_LINE:
        before, after = made.tokens, tokens_of(new[0])
        for hunk in (one for one in differences(before, after) if len(one.old) == len(one.new) == 1):
            gone, come = before.texts[hunk.old[0]], after.texts[hunk.new[0]]
            if gone.isidentifier() and come.isidentifier():
                yield Renaming(gone, come, made.code.role_at(row, before.starts[hunk.old[0]]).use)


class Names(NamedTuple):
    gone: frozenset[str]  # that an edit no longer defines
    come: frozenset[str]  # that it newly does


def _defined(code: Code, row: int, lines: Sequence[str], unlike: Sequence[str]) -> frozenset[str]:
    kept = {*WORD.findall("\n".join(unlike))}
    return frozenset(
        word[0]
        for at, line in enumerate(lines[:_MOST_LINES], row)
        for word in WORD.finditer(line[:WIDEST_LINE])
        if word[0] not in kept and code.defines_at(at, word.start())
    )


def names_of(made: Site, after: Code) -> Names:
    _, row, old, new = made.proposal
    return Names(_defined(made.code, row, old, new), _defined(after, row, new, old))
