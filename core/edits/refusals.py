"""The edits that the user has refused."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from caveat.core.edits.lessons import Lesson
from caveat.core.edits.rules import Rule
from caveat.core.edits.sites import Site
from caveat.core.requests import Edit

_MOST_RULES, _MOST_PLACES = 400, 100
_MOST_IN_A_ROW = 3
_RECENT = 10  # edits, after which a refusal no longer tells on other rules


@dataclass(frozen=True)
class Refusals:
    rules: Mapping[Rule, float] = field(default_factory=dict)  # with when each was last refused
    places: tuple[object, ...] = ()
    in_a_row: tuple[float, ...] = ()  # the times of the last ones, since an offer was taken

    def with_one_more(self, site: Site, rules: Iterable[Rule]) -> "Refusals":
        every = {**self.rules, **dict.fromkeys(rules, now := time.perf_counter())}
        latest = sorted(every.items(), key=lambda pair: pair[1])[-_MOST_RULES:]
        return Refusals(
            dict(latest), (*self.places, site.key)[-_MOST_PLACES:], (*self.in_a_row, now)[-_MOST_IN_A_ROW:]
        )

    def have_ended(self, lesson: Lesson) -> bool:
        """Who makes a rule's edit again by hand has refused only a place, and not the rule."""
        refused_at = self.rules.get(lesson.rule)
        return refused_at is not None and all(one.edit.made_at <= refused_at for one in lesson.examples)

    def recent(self, edits: Sequence[Edit]) -> int:
        """How many in a row. Wrong offers come in runs, where code is being rewritten."""
        return sum(at > edit.made_at for at in self.in_a_row for edit in edits[-_RECENT:][:1])
