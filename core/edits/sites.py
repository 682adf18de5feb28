"""A proposal in its file."""

from dataclasses import dataclass
from functools import cached_property

from caveat.core.alignment import shared_ends
from caveat.core.edits.arguments import UNKNOWN
from caveat.core.edits.code import Code, Role
from caveat.core.edits.rules import Proposal
from caveat.core.edits.tokens import WORD, Tokens, tokens_of


def applied(code: Code, proposal: Proposal) -> str:
    row, lines = proposal.row, code.lines
    return "\n".join([*lines[:row], *proposal.new, *lines[row + len(proposal.old) :]])


@dataclass(frozen=True)
class Site:
    """A proposal in its file, and the tokens that it changes."""

    code: Code
    proposal: Proposal

    def after(self) -> Code:
        """The file once the edit is made. It is not kept, since a syntax tree takes much memory."""
        return Code(self.code.path, applied(self.code, self.proposal), self.code.language)

    def breaks_the_syntax(self) -> bool:
        """Any name stands in for a value that is still to be written."""
        text = self.after().text.replace(UNKNOWN, "x")
        before, after = self.code.root, Code(self.code.path, text, self.code.language).root
        return bool(before and not before.has_error and after and after.has_error)

    @cached_property
    def tokens(self) -> Tokens:
        return tokens_of("\n".join(self.proposal.old))

    @cached_property
    def _ends(self) -> tuple[int, int]:
        return shared_ends(self.tokens.texts, tokens_of("\n".join(self.proposal.new)).texts)

    @cached_property
    def left(self) -> tuple[str, ...]:
        """The nearest first."""
        return self.tokens.texts[: self._ends[0]][::-1]

    @cached_property
    def right(self) -> tuple[str, ...]:
        return self.tokens.texts[len(self.tokens.texts) - self._ends[1] :]

    @cached_property
    def place(self) -> tuple[int, int]:
        """Of the first token that changes; of the last one, for an insertion at the end."""
        index = max(min(self._ends[0], len(self.tokens.texts) - 2), 1)
        before = "\n".join(self.proposal.old)[: self.tokens.starts[index]]
        return self.proposal.row + before.count("\n"), len(before.rpartition("\n")[2])

    @property
    def role(self) -> Role:
        return self.code.role_at(*self.place)

    @property
    def is_renaming(self) -> bool:
        old, new = self.words
        lines = (
            WORD.sub(lambda word: new if word[0] == old else word[0], line) for line in self.proposal.old
        )
        return bool(old and new) and tuple(lines) == self.proposal.new

    @cached_property
    def words(self) -> tuple[str, str]:
        """The longest that goes, and the longest that comes. Either may be empty."""
        old, new = (WORD.findall("\n".join(lines)) for lines in (self.proposal.old, self.proposal.new))
        gone, come = (
            max((word for word in one if one.count(word) > other.count(word)), key=len, default="")
            for one, other in ((old, new), (new, old))
        )
        return gone, come

    @cached_property
    def key(self) -> tuple[Proposal, str]:
        """It stays the same when lines above it come or go. The line below tells equal lines apart."""
        return self.proposal._replace(row=0), self.code.line(self.proposal.row + len(self.proposal.old))
