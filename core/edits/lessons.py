"""What the last edits teach: each rule, with the edits that support it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from caveat.core.edits.arguments import ArgumentRule, argument_rules
from caveat.core.edits.code import ARGUMENTS, PARAMETERS, Code
from caveat.core.edits.generalisation import rules_of
from caveat.core.edits.history import MOST_EDITS
from caveat.core.edits.names import Names, Renaming, names_of, renamings
from caveat.core.edits.rules import Proposal, Rewrite, Rule
from caveat.core.edits.sites import Site, applied
from caveat.core.requests import Edit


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

    @cached_property
    def renames_a_definition(self) -> bool:
        """By an edit that did nothing else."""
        rule = self.rule
        is_of_a_word = isinstance(rule, Rewrite) and rule.pattern == (rule.word,)
        sites = (one.site for one in self.examples if one.is_whole)
        renamed = (
            site for site in sites if isinstance(rule, Renaming) or (is_of_a_word and site.is_renaming)
        )
        return any(site.role.defines for site in renamed)

    @property
    def changes_a_signature(self) -> bool:
        return isinstance(self.rule, ArgumentRule) and self.rule.follows == PARAMETERS

    @property
    def changes_a_call(self) -> bool:
        """So that the function needs one more parameter."""
        return isinstance(self.rule, ArgumentRule) and self.rule.follows == ARGUMENTS

    @property
    def must_be_followed(self) -> bool:
        """Code is broken until it is, so it does not fade with age."""
        return self.changes_a_signature or self.changes_a_call or self.renames_a_definition


class Study(NamedTuple):
    made: Site  # the edit itself, in the code as it was
    names: Names
    rules: dict[Rule, tuple[Site, bool]]  # each with the site of its example, and whether that is whole


@lru_cache(maxsize=4 * MOST_EDITS)
def _study(edit: Edit, earlier: str) -> Study:
    before, row, old, new = Code(edit.path, earlier, edit.language), edit.earlier_row, edit.old, edit.new
    made = Site(before, Proposal(before.path, row, old, new))
    after = made.after()
    rules = [*rules_of(old, new, before.line(row - 1), before.line(row + len(old))), *renamings(made)]
    rules += argument_rules(before, after, *(made.place if old else (row, 0)))
    found = {}
    for rule in rules:
        own = [Site(before, one) for one in rule.proposals(before, range(max(row - (not old), 0), row + 1))]
        whole = [site for site in own if applied(before, site.proposal) == after.text]
        found[rule] = [*whole, *own, made][0], bool(whole)
    return Study(made, names_of(made, after), found)


def study(edit: Edit) -> Study:
    return _study(replace(edit, row=0), edit.earlier)


def _hunks(edits: Sequence[Edit]) -> Iterator[list[Edit]]:
    """The history splits a hunk into lines. These are its parts again; the latest hunk comes first."""
    parts = list[Edit]()
    for edit in reversed(edits):
        below = parts[0] if parts else None
        if below and not (
            edit.earlier is below.earlier and edit.earlier_row + len(edit.old) == below.earlier_row
        ):
            yield parts
            parts = []
        parts.insert(0, edit)
    yield from [parts] if parts else ()


def _joined(parts: Sequence[Edit]) -> Edit:
    old, new = (tuple(line for one in parts for line in getattr(one, side)) for side in ("old", "new"))
    return replace(parts[0], old=old, new=new)


def lessons_of(edits: Sequence[Edit]) -> list[Lesson]:
    """Without their places. An edit that changes only white space takes no turn."""
    lessons, age = dict[Rule, Lesson](), 0
    for parts in _hunks(edits):
        telling = [edit for edit in reversed(parts) if "".join(edit.old).split() != "".join(edit.new).split()]
        taught = [(edit, age + turn, study(edit).rules) for turn, edit in enumerate(telling)]
        if telling and len(parts) > 1:
            known = {rule for *_, rules in taught for rule in rules}
            joint = study(_joined(parts)).rules.items()
            taught.append((parts[0], age, {rule: use for rule, use in joint if use[1] and rule not in known}))
        for edit, its_age, rules in taught:
            for rule, (site, is_whole) in rules.items():
                lessons.setdefault(rule, Lesson(rule)).examples.append(Example(edit, its_age, site, is_whole))
        age += len(telling)
    return list(lessons.values())
