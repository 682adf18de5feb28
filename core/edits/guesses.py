"""The best candidates, with all that is known for and against each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import fmean

from caveat.core.edits.arguments import UNKNOWN
from caveat.core.edits.candidates import Candidate, Lesson, Site, Situation, applied, candidates
from caveat.core.edits.code import Code
from caveat.core.edits.detector import SHOWN, shipped_detector, table_of
from caveat.core.edits.features import features_of
from caveat.core.edits.rules import Rule

_MOST_GUESSES = 8  # of the likeliest, and again of those that follow from a definition
_THIRD = -0.8  # log-odds. Above them, about three in five such edits are made.
_HOPELESS, _SURE = 0.5, 0.9  # chances beyond which the model would not change the verdict


@dataclass(frozen=True)
class Guess:
    candidate: Candidate
    log_odds: float  # by its rules and its place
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
    def lacks_a_value(self) -> bool:
        return UNKNOWN in "".join(self.site.proposal.new)

    @property
    def chance(self) -> float:
        detector = shipped_detector()
        if self.value_chance is not None or self.lacks_a_value:
            return self.value_chance or 0.0
        return max(detector.chance(self.log_odds, self.preference), detector.confirmed * self.is_confirmed)

    @property
    def is_open(self) -> bool:
        """Whether the model may decide it."""
        return (
            self.is_confirmed
            if self.lacks_a_value
            else not self.is_confirmed and _HOPELESS < self.chance < _SURE
        )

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
    def is_worth_showing(self) -> bool:
        """A place that the checker confirms has to change anyway. And who repeats an edit expects help."""
        if self.lacks_a_value or self.value_chance is not None:
            return self.chance >= SHOWN
        return (
            self.chance >= SHOWN or self.is_confirmed or (self.log_odds > _THIRD and self.is_third_in_a_row)
        )


def _breaks_the_syntax(site: Site) -> bool:
    after = Code(site.code.path, applied(site.code, site.proposal).replace(UNKNOWN, "x"), site.code.language)
    return bool(site.code.root and not site.code.root.has_error and after.root and after.root.has_error)


def ranked(situation: Situation) -> list[Guess]:
    """By the rules alone."""
    if not (found := candidates(situation)):
        return []
    scores = shipped_detector().log_odds(table_of(features_of(found, situation))).tolist()
    every = sorted(map(Guess, found, scores), key=lambda one: -one.log_odds)
    likeliest = [one for one in every[:_MOST_GUESSES] if one.chance > _HOPELESS]
    following = _in_turn(
        [one for one in every[len(likeliest) :] if one.follows_a_definition],
        situation.code.path,
        situation.row,
    )
    return [one for one in (*likeliest, *following[:_MOST_GUESSES]) if not _breaks_the_syntax(one.site)]


def _in_turn(guesses: Sequence[Guess], path: str, row: int) -> list[Guess]:
    """The places of one rule: down from the cursor, then from the top, and then file by file."""
    files = list(dict.fromkeys([path, *(one.site.code.path for one in guesses)]))

    def turn(guess: Guess) -> tuple[int, bool, int]:
        own, own_row = guess.site.proposal[:2]
        return files.index(own), own == path and own_row < row, own_row

    return sorted(guesses, key=turn)


def _are_alike(one: Guess, other: Guess) -> bool:
    is_one_renaming = one.site.is_renaming and one.site.words == other.site.words
    return is_one_renaming or not {*one.rules}.isdisjoint(other.rules)


def worth_showing(guesses: Sequence[Guess], path: str, row: int) -> Iterator[tuple[Guess, float]]:
    """With their chances, the best first, and one for each line.

    Nobody wants to leap about among one rule's places, so those come in turn and share their mean chance.
    """
    best: dict[tuple[str, int], Guess] = {}
    for guess in sorted(guesses, key=lambda one: (-one.chance, -one.log_odds)):
        if guess.is_worth_showing:
            best.setdefault((guess.site.code.path, guess.site.place[0]), guess)
    groups: list[list[Guess]] = []
    for guess in best.values():
        same = next((group for group in groups if _are_alike(group[0], guess)), None)
        same.append(guess) if same else groups.append([guess])
    chances = [fmean(one.chance for one in group) for group in groups]
    for chance, group in sorted(zip(chances, groups, strict=True), key=lambda pair: -pair[0]):
        yield from ((one, chance) for one in _in_turn(group, path, row))
