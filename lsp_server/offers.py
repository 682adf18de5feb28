"""The edits that were offered, and what the user did with them."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from lsprotocol import types

from caveat.core.edits.history import Revision
from caveat.core.edits.rules import Proposal, Rule

_MOST_REMEMBERED = 400  # rules that were ended, and edits that were passed over


@dataclass(frozen=True)
class Offer:
    proposal: Proposal
    before: str  # its file's whole text
    after: str
    rules: Sequence[Rule]
    uri: str
    edit: types.TextEdit
    probability: float

    @property
    def key(self) -> object:
        """It stays the same when lines above it come or go."""
        return self.proposal._replace(row=0)


class Offers:
    def __init__(self) -> None:
        self.standing: Sequence[Offer] = ()  # the best first. Any edit withdraws them.
        self.ended: deque[Rule] = deque(maxlen=_MOST_REMEMBERED)
        self.passed_over: deque[object] = deque(maxlen=_MOST_REMEMBERED)
        self._taken: Offer | None = None

    def refuse(self, offer: Offer) -> None:
        """It ends every rule that led to it. A narrower one, which does not apply there, goes on."""
        self.ended += offer.rules
        self.standing = ()

    def follow(self, revision: Revision) -> bool:
        """Returns whether it is an offer that was taken. To undo one is to refuse it."""
        standing, last = self.standing, self._taken
        self.standing = ()
        self._taken = next(
            (one for one in standing if (one.proposal.path, one.after) == (revision.path, revision.after)),
            None,
        )
        if last and (last.proposal.path, last.before) == (revision.path, revision.after):
            self.refuse(last)
        if standing and not self._taken:
            self.passed_over.append(standing[0].key)
        return self._taken is not None
