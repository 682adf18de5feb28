"""Find the places where the rules of the last edits apply: in this file, and then in the project."""

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import NamedTuple

from caveat.core.alignment import shared_ends
from caveat.core.edits.arguments import ArgumentRule
from caveat.core.edits.code import Code
from caveat.core.edits.lessons import Lesson, lessons_of
from caveat.core.edits.refusals import Refusals
from caveat.core.edits.rules import Proposal, Rewrite, Rule
from caveat.core.edits.sites import Site
from caveat.core.requests import Edit

ALL_ROWS = range(sys.maxsize)
MOST_FILES = 24  # besides the one at hand, in which a rule is tried
_MOST_FOUND = 2000  # results that are kept for a file
_WORDS_SOUGHT = 6
_NEAR = 40  # rows, for a rule without a word
_BELOW, _ABOVE, _ELSEWHERE = 4, 2, 4  # places of one rule that become candidates
_AGE_NEAR, _AGE_ELSEWHERE = 3, 8  # edits after which one example is no longer enough
_AGE_OF_A_PART = 2  # the same, where the rule gives only a part of that example

Search = Callable[[str], Sequence[Code]]  # the other files that hold a word


class Candidate(NamedTuple):
    site: Site
    lessons: list[Lesson]
    parts: int = 1  # how many rules it applies in turn
    signature: Lesson | None = None  # of the changed parameters, where it changes a call of that function

    @property
    def support(self) -> int:
        return max(len(lesson.examples) for lesson in self.lessons)


@dataclass(frozen=True)
class Situation:
    code: Code
    row: int  # of the cursor
    edits: Sequence[Edit]  # the latest last
    search: Search
    refusals: Refusals = field(default_factory=Refusals)


def _site(code: Code, proposal: Proposal) -> Site:
    site: Site = code.found.setdefault(proposal, Site(code, proposal))
    return site


def _sites(rule: Rule, code: Code, rows: range) -> list[Site]:
    found: list[Site] | None = code.found.get((rule, rows))
    if found is None:
        if len(code.found) > _MOST_FOUND:
            code.found.clear()
        is_likely = all(text in code.text for text in rule.needs[1:])
        found = code.found[rule, rows] = [
            _site(code, one) for one in (rule.proposals(code, rows) if is_likely else ())
        ]
    return found


def open_sites(lesson: Lesson, code: Code, edits: Sequence[Edit], rows: range = ALL_ROWS) -> list[Site]:
    """Not on the lines that were written since the rule's first example: those are as they are wanted."""
    if not (found := _sites(lesson.rule, code, rows)):
        return []
    since = edits[edits.index(lesson.examples[-1].edit) :]
    written = {edit.row + row for edit in since if edit.path == code.path for row in range(len(edit.new))}
    return [site for site in found if site.place[0] not in written]


@lru_cache(maxsize=4096)
def nearness(path: str, other: str) -> int:
    """How many folders apart two files are."""
    ours, theirs = path.split(os.sep)[:-1], other.split(os.sep)[:-1]  # noqa: PTH206
    return len(ours) + len(theirs) - 2 * shared_ends([*ours, ""], [*theirs, "."])[0]


def _chosen(lesson: Lesson, row: int, refused: Collection[object]) -> Iterator[Site]:
    here, elsewhere = (
        [site for site in sites if site.key not in refused] if refused else sites
        for sites in (lesson.here, lesson.elsewhere)
    )
    yield from [site for site in here if site.proposal.row >= row][:_BELOW]
    yield from [site for site in here if site.proposal.row < row][-_ABOVE:]
    firsts = {site.code: site for site in reversed(elsewhere)}
    yield from [*reversed(firsts.values())][:_ELSEWHERE]


def _combined(single: Sequence[Candidate]) -> Iterator[Candidate]:
    """Where rules that were each used twice change different parts of one line, all of them at once."""
    by_line = defaultdict[tuple[str, int], list[Candidate]](list)
    for one in sorted(single, key=lambda one: -one.support):
        if len(one.site.proposal.old) == len(one.site.proposal.new) == 1 and one.support > 1:
            by_line[one.site.proposal[:2]].append(one)
    for first, *others in by_line.values():
        site, parts, weakest = first.site, [first], first
        for other in (other for other in others if all(_are_apart(other.site, one.site) for one in parts)):
            rules = (lesson.rule for lesson in other.lessons if isinstance(lesson.rule, Rewrite))
            if new := next(filter(None, (rule.applied(site.proposal.new) for rule in rules)), None):
                site, parts, weakest = (
                    _site(site.code, site.proposal._replace(new=new)),
                    [*parts, other],
                    other,
                )
        yield from [Candidate(site, weakest.lessons, len(parts))] if len(parts) > 1 else ()


def _function_of(lesson: Lesson) -> str:
    return lesson.rule.function if isinstance(lesson.rule, ArgumentRule) else ""


def _are_apart(one: Site, other: Site) -> bool:
    size = len(one.tokens.texts)
    return len(one.left) + len(other.right) > size or len(other.left) + len(one.right) > size


def _age(lesson: Lesson) -> int:
    return lesson.examples[0].age // min(len(lesson.examples), 3)


def _reach(lesson: Lesson, row: int) -> range:
    """In the file at hand. A rule that is seldom right any more still applies at the cursor."""
    is_a_part = len(lesson.examples) == 1 and not (lesson.examples[0].is_whole or lesson.must_be_followed)
    if lesson.rule.word and not (is_a_part and _age(lesson) >= _AGE_OF_A_PART):
        return ALL_ROWS
    near = _NEAR if _age(lesson) < (_AGE_OF_A_PART if is_a_part else _AGE_NEAR) else 0
    return range(max(row - near, 0), row + near + 1)


def candidates(situation: Situation) -> list[Candidate]:
    code, row, edits = situation.code, situation.row, situation.edits
    refused = {*situation.refusals.places}
    found, sites = defaultdict[Proposal, list[Lesson]](list), dict[Proposal, Site]()

    @cache
    def files_with(*needs: str) -> list[Code]:
        if len(needs) > 1:
            return [other for other in files_with(*needs[:-1]) if needs[-1] in other.text]
        return sorted(
            situation.search(*needs), key=lambda other: (nearness(code.path, other.path), other.path)
        )

    lessons = [lesson for lesson in lessons_of(edits) if not situation.refusals.have_ended(lesson)]
    for lesson in lessons:
        lesson.here = open_sites(lesson, code, edits, rows := _reach(lesson, row))
        if rows == ALL_ROWS and (_age(lesson) < _AGE_ELSEWHERE or lesson.must_be_followed):
            likely = files_with(*lesson.rule.needs[:_WORDS_SOUGHT])[:MOST_FILES]
            lesson.elsewhere = [site for other in likely for site in open_sites(lesson, other, edits)]
        for site in _chosen(lesson, row, refused):
            found[sites.setdefault(site.proposal, site).proposal].append(lesson)
    changed = {_function_of(one): one for one in reversed(lessons) if one.changes_a_signature}
    single = [
        Candidate(sites[proposal], own, 1, next(filter(None, map(changed.get, map(_function_of, own))), None))
        for proposal, own in found.items()
    ]
    combined = (one for one in _combined(single) if one.site.proposal not in found)
    return [*single, *(one for one in combined if one.site.key not in refused)]
