"""The best candidates, with all that is known for and against each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from statistics import fmean

from caveat.core.edits.arguments import UNKNOWN
from caveat.core.edits.candidates import Candidate, Situation, candidates
from caveat.core.edits.detector import SHOWN, shipped_detector, table_of
from caveat.core.edits.features import features_of
from caveat.core.edits.lessons import Lesson
from caveat.core.edits.rules import Rule
from caveat.core.edits.sites import Site, applied
from caveat.core.requests import Edit

_MOST_GUESSES = 8  # of the likeliest, and again of those that follow from a definition
_SHOWN_IF_IT_FOLLOWS, _SHOWN_IF_VISITED = 0.45, 0.6  # the least chances, in place of the usual one
_THIRD = -0.8  # the least log-odds of the third edit in a row
_VISIT = 1.1  # log-odds, that a place gains in replays where its line is the next to change
_REFUSAL = 1.0  # log-odds, that each recent refusal costs
_HOPELESS, _SURE = 0.45, 0.9  # chances beyond which the model would not change the verdict


@dataclass(frozen=True)
class Guess:
    candidate: Candidate
    log_odds: float  # by its rules and its place
    is_visited: bool = False  # The user has moved the cursor to it.
    refusals: int = 0  # of other offers, lately
    is_confirmed: bool = False  # The checker complains of the place.
    preference: float | None = None  # the model's, if it was asked
    value_chance: float | None = None  # where the model has written an argument: that of its text

    @property
    def site(self) -> Site:
        return self.candidate.site

    @property
    def rules(self) -> list[Rule]:
        return [lesson.rule for lesson in self.candidate.lessons]

    @property
    def is_fresh(self) -> bool:
        """Whether the latest edit supports it."""
        return any(lesson.examples[0].age == 0 for lesson in self.candidate.lessons)

    @property
    def follows_a_signature(self) -> bool:
        return self.candidate.signature is not None

    @property
    def follows_a_definition(self) -> bool:
        return self.follows_a_signature or any(
            lesson.renames_a_definition for lesson in self.candidate.lessons
        )

    @property
    def call(self) -> Edit | None:
        """The edit that gave a call one more argument, where this is the one function that may lack it."""
        lessons = (one for one in self.candidate.lessons if len(one.here) + len(one.elsewhere) == 1)
        return next((one.examples[0].edit for one in lessons if one.changes_a_call), None)

    @property
    def lacks_a_value(self) -> bool:
        return UNKNOWN in "".join(self.site.proposal.new)

    @property
    def chance(self) -> float:
        detector = shipped_detector()
        if self.value_chance is not None or self.lacks_a_value:
            return self.value_chance or 0.0
        own = detector.chance(self.log_odds - _REFUSAL * self.refusals, self.preference)
        return max(own, detector.confirmed * self.is_confirmed)

    @property
    def is_open(self) -> bool:
        """Whether the model may decide it: by writing a value, or by judging a line that changes in place."""
        if self.lacks_a_value:
            return self.is_confirmed
        is_in_place = len(self.site.proposal.old) == len(self.site.proposal.new) == 1
        return is_in_place and not self.is_confirmed and _HOPELESS < self.chance < _SURE

    @property
    def is_third_in_a_row(self) -> bool:
        """Whether the last two edits were one rule's, and this is its next place."""

        def leads_here(lesson: Lesson) -> bool:
            last = lesson.examples[0].edit
            below = (
                site for site in lesson.here if site.code.path == last.path and site.proposal.row >= last.row
            )
            is_repeated = [(one.age, one.is_whole) for one in lesson.examples[:2]] == [(0, True), (1, True)]
            return is_repeated and any(site.proposal == self.site.proposal for site in islice(below, 1))

        return any(map(leads_here, self.candidate.lessons))

    @property
    def is_expected(self) -> bool:
        """A place that the checker confirms has to change anyway. And who repeats an edit expects help."""
        return self.is_confirmed or (self.log_odds > _THIRD and self.is_third_in_a_row)

    @property
    def is_worth_showing(self) -> bool:
        if self.lacks_a_value or self.value_chance is not None:
            return self.chance >= SHOWN
        least = _SHOWN_IF_VISITED if self.is_visited else SHOWN
        least = _SHOWN_IF_IT_FOLLOWS if self.follows_a_definition else least
        return self.chance >= least or self.is_expected


def _is_visited(site: Site, situation: Situation) -> bool:
    """Whether the user has left the last edit, and moved the cursor to this place."""
    last, row, (path, first, old, _) = situation.edits[-1], situation.row, site.proposal
    has_moved = last.path != situation.code.path or row - last.row not in range(max(len(last.new), 1))
    return has_moved and path == situation.code.path and row - first in range(len(old))


def _completed(guess: Guess, every: Sequence[Guess]) -> Guess:
    """Where the user has always made an edit together with new lines beside it, it comes with them."""
    own, support = guess.site.proposal, max(guess.candidate.support, 2)
    for other in (one.candidate for one in every):
        theirs = other.site.proposal
        if theirs[:3] == own[:3] and own.new and {*own.new} < {*theirs.new} and other.support >= support:
            return replace(guess, candidate=other)
    return guess


def ranked(situation: Situation) -> list[Guess]:
    """By the rules alone."""
    if not (found := candidates(situation)):
        return []
    scores = shipped_detector().log_odds(table_of(features_of(found, situation))).tolist()
    refusals = situation.refusals.recent(situation.edits)
    visits = (_is_visited(one.site, situation) for one in found)
    guesses = (
        Guess(one, score + _VISIT * is_visited, is_visited, refusals)
        for one, score, is_visited in zip(found, scores, visits, strict=True)
    )
    every = sorted(guesses, key=lambda one: -one.log_odds)
    likeliest = [
        _completed(one, every) for one in every[:_MOST_GUESSES] if one.chance > _HOPELESS or one.is_expected
    ]
    taken = {one.site.proposal for one in likeliest}
    following = _in_turn(
        [one for one in every if (one.follows_a_definition or one.call) and one.site.proposal not in taken],
        situation.code.path,
        situation.row,
    )
    return [one for one in (*likeliest, *following[:_MOST_GUESSES]) if not one.site.breaks_the_syntax()]


def _in_turn(guesses: Sequence[Guess], path: str, row: int) -> list[Guess]:
    """The places of one rule: down from the cursor, then from the top, and then file by file."""
    files = list(dict.fromkeys([path, *(one.site.code.path for one in guesses)]))

    def turn(guess: Guess) -> tuple[int, bool, int]:
        own, first, old, _ = guess.site.proposal
        return files.index(own), own == path and first + len(old) <= row, first

    return sorted(guesses, key=turn)


def _are_alike(one: Guess, other: Guess) -> bool:
    is_one_renaming = one.site.is_renaming and one.site.words == other.site.words
    return is_one_renaming or not {*one.rules}.isdisjoint(other.rules)


def worth_showing(guesses: Sequence[Guess], path: str, row: int) -> Iterator[tuple[Guess, float]]:
    """With their chances, the best first, and one for each line.

    Nobody wants to leap about among one rule's places, so those come in turn and share their mean chance.
    Who has moved the cursor to one of them is offered no other rule's.
    """
    best, results = dict[tuple[str, int], Guess](), set[tuple[str, str]]()
    worthy = (one for one in guesses if one.is_worth_showing)
    for guess in sorted(worthy, key=lambda one: (-one.chance, -one.log_odds)):
        site = guess.site
        result = site.code.path, applied(site.code, site.proposal)
        if result not in results:
            results.add(result)
            best.setdefault((site.code.path, site.place[0]), guess)
    groups: list[list[Guess]] = []
    for guess in best.values():
        same = next((group for group in groups if _are_alike(group[0], guess)), None)
        same.append(guess) if same else groups.append([guess])
    groups = [group for group in groups if any(one.is_visited for one in group)] or groups
    chances = [fmean(one.chance for one in group) for group in groups]
    for chance, group in sorted(zip(chances, groups, strict=True), key=lambda pair: -pair[0]):
        yield from ((one, chance) for one in _in_turn(group, path, row))
