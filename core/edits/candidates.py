"""Find the places where the rules of the last edits apply: in this file, and then in the project."""

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from caveat.core.alignment import shared_ends
from caveat.core.edits.arguments import ArgumentRule, argument_rules
from caveat.core.edits.code import Code, Role
from caveat.core.edits.generalisation import rules_of
from caveat.core.edits.history import MOST_EDITS
from caveat.core.edits.rules import Proposal, Rewrite, Rule
from caveat.core.edits.tokens import WORD, Tokens, tokens_of
from caveat.core.requests import Edit

ALL_ROWS = range(sys.maxsize)
MOST_FILES = 24  # besides the one at hand, in which a rule is tried
_MOST_FOUND = 2000  # results that are kept for a file
_WORDS_SOUGHT = 6
_NEAR = 40  # rows, for a rule without a word
_BELOW, _ABOVE, _ELSEWHERE = 4, 2, 4  # places of one rule that become candidates
_AGE_NEAR, _AGE_ELSEWHERE = 3, 8  # edits after which one example is no longer enough

Search = Callable[[str], Sequence[Code]]  # the other files that hold a word


@dataclass(frozen=True)
class Site:
    """A proposal in its file, and the tokens that it changes."""

    code: Code
    proposal: Proposal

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


class Example(NamedTuple):
    edit: Edit
    age: int  # 0 for the latest edit
    site: Site  # what the rule does to the code as it was
    is_whole: bool  # The rule gives all of the edit.


@dataclass
class Lesson:
    """A rule, the edits that support it, and its places."""

    rule: Rule
    examples: list[Example] = field(default_factory=list)  # the latest first
    here: list[Site] = field(default_factory=list)
    elsewhere: list[Site] = field(default_factory=list)

    @property
    def renames_a_definition(self) -> bool:
        """By an edit that did nothing else."""
        is_renaming = isinstance(self.rule, Rewrite) and self.rule.pattern == (self.rule.word,)
        return is_renaming and any(
            one.is_whole and one.site.is_renaming and one.site.role.defines for one in self.examples
        )


class Candidate(NamedTuple):
    site: Site
    lessons: list[Lesson]
    parts: int = 1  # how many rules it applies in turn
    signature: Lesson | None = None  # of the changed parameters, where it changes a call of that function


@dataclass(frozen=True)
class Situation:
    code: Code
    row: int  # of the cursor
    edits: Sequence[Edit]  # the latest last
    search: Search
    ended: Collection[Rule] = ()


def applied(code: Code, proposal: Proposal) -> str:
    row, lines = proposal.row, code.lines
    return "\n".join([*lines[:row], *proposal.new, *lines[row + len(proposal.old) :]])


@lru_cache(maxsize=2 * MOST_EDITS)
def _taught(edit: Edit, earlier: str) -> list[tuple[Rule, Site, bool]]:
    """Each rule, what it does to the code as it was, and whether that is all of the edit."""
    before, row, old, new = Code(edit.path, earlier, edit.language), edit.earlier_row, edit.old, edit.new
    made = Site(before, Proposal(before.path, row, old, new))
    after = Code(before.path, applied(before, made.proposal), before.language)
    rules = [*rules_of(old, new, before.line(row - 1), before.line(row + len(old)))]
    rules += argument_rules(before, after, *(made.place if old else (row, 0)))
    found = []
    for rule in rules:
        own = [Site(before, one) for one in rule.proposals(before, range(max(row - (not old), 0), row + 1))]
        whole = [site for site in own if applied(before, site.proposal) == after.text]
        found.append((rule, [*whole, *own, made][0], bool(whole)))
    return found


def lessons_of(edits: Sequence[Edit]) -> list[Lesson]:
    """Without their places. An edit that changes only white space takes no turn."""
    lessons: dict[Rule, Lesson] = {}
    telling = (edit for edit in reversed(edits) if "".join(edit.old).split() != "".join(edit.new).split())
    for age, edit in enumerate(telling):
        for rule, site, is_whole in _taught(replace(edit, row=0), edit.earlier):
            lessons.setdefault(rule, Lesson(rule)).examples.append(Example(edit, age, site, is_whole))
    return list(lessons.values())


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


def _chosen(lesson: Lesson, row: int) -> Iterator[Site]:
    yield from [site for site in lesson.here if site.proposal.row >= row][:_BELOW]
    yield from [site for site in lesson.here if site.proposal.row < row][-_ABOVE:]
    firsts = {site.code: site for site in reversed(lesson.elsewhere)}
    yield from [*reversed(firsts.values())][:_ELSEWHERE]


def _combined(single: Sequence[Candidate]) -> Iterator[Candidate]:
    """Where rules that were each used twice change different parts of one line, all of them at once."""
    by_line = defaultdict[tuple[str, int], list[Candidate]](list)
    for one in sorted(single, key=lambda one: -_support(one)):
        if len(one.site.proposal.old) == len(one.site.proposal.new) == 1 and _support(one) > 1:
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


def _support(candidate: Candidate) -> int:
    return max(len(lesson.examples) for lesson in candidate.lessons)


def _are_apart(one: Site, other: Site) -> bool:
    size = len(one.tokens.texts)
    return len(one.left) + len(other.right) > size or len(other.left) + len(one.right) > size


def candidates(situation: Situation) -> list[Candidate]:
    code, row, edits = situation.code, situation.row, situation.edits
    found, sites = defaultdict[Proposal, list[Lesson]](list), dict[Proposal, Site]()

    @cache
    def files_with(*needs: str) -> list[Code]:
        if len(needs) > 1:
            return [other for other in files_with(*needs[:-1]) if needs[-1] in other.text]
        return sorted(
            situation.search(*needs), key=lambda other: (nearness(code.path, other.path), other.path)
        )

    lessons = [lesson for lesson in lessons_of(edits) if lesson.rule not in situation.ended]
    for lesson in lessons:
        age, word = lesson.examples[0].age // min(len(lesson.examples), 3), lesson.rule.word
        if word or age < _AGE_NEAR:
            lesson.here = open_sites(
                lesson, code, edits, ALL_ROWS if word else range(max(row - _NEAR, 0), row + _NEAR)
            )
        if word and age < _AGE_ELSEWHERE:
            likely = files_with(*lesson.rule.needs[:_WORDS_SOUGHT])[:MOST_FILES]
            lesson.elsewhere = [site for other in likely for site in open_sites(lesson, other, edits)]
        for site in _chosen(lesson, row):
            found[sites.setdefault(site.proposal, site).proposal].append(lesson)
    changed = {_function_of(one): one for one in reversed(lessons) if getattr(one.rule, "parameter", "")}
    single = [
        Candidate(sites[proposal], own, 1, next(filter(None, map(changed.get, map(_function_of, own))), None))
        for proposal, own in found.items()
    ]
    return [*single, *(one for one in _combined(single) if one.site.proposal not in found)]
