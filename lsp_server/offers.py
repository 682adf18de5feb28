"""The edits that were offered, and what the user did with them."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

from lsprotocol import types

from caveat.core.edits.history import Revision
from caveat.core.edits.refusals import Refusals
from caveat.core.edits.rules import Rule
from caveat.core.edits.sites import Site, applied

_MOST_PASSED_OVER = 400


@dataclass(frozen=True)
class Offer:
    site: Site
    rules: Sequence[Rule]
    uri: str
    edit: types.TextEdit
    probability: float

    def is_taken_by(self, revision: Revision) -> bool:
        code = self.site.code
        return code.path == revision.path and applied(code, self.site.proposal) == revision.after

    def is_undone_by(self, revision: Revision) -> bool:
        return (self.site.code.path, self.site.code.text) == (revision.path, revision.after)


class Offers:
    def __init__(self) -> None:
        self.standing: Sequence[Offer] = ()  # the best first. Any edit withdraws them.
        self.refusals = Refusals()
        self.passed_over: deque[object] = deque(maxlen=_MOST_PASSED_OVER)  # the keys of their sites
        self._taken: Offer | None = None

    def refuse(self, offer: Offer) -> None:
        """It ends every rule that led to it. A narrower one, which does not apply there, goes on."""
        self.refusals = self.refusals.with_one_more(offer.site, offer.rules)
        self.standing = ()

    def follow(self, revision: Revision) -> bool:
        """Returns whether it is an offer that was taken. To undo one is to refuse it."""
        standing, last = self.standing, self._taken
        self.standing = ()
        self._taken = next((one for one in standing if one.is_taken_by(revision)), None)
        if self._taken:
            self.refusals = replace(self.refusals, in_a_row=())
        if last and last.is_undone_by(revision):
            self.refuse(last)
        if standing and not self._taken:
            self.passed_over.append(standing[0].site.key)
        return self._taken is not None
