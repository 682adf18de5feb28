"""What the detector of next edits knows of a candidate: its rules' support, its place, and its likeness."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise, takewhile
from pathlib import PurePath
from statistics import fmean

from caveat.core.edits.arguments import UNKNOWN, ArgumentRule
from caveat.core.edits.candidates import Candidate, Situation, nearness
from caveat.core.edits.code import Code
from caveat.core.edits.lessons import Example, Lesson
from caveat.core.edits.names import Renaming
from caveat.core.edits.rules import Deletion, Insertion, Respelling, Rewrite
from caveat.core.edits.sites import Site
from caveat.core.edits.surroundings import NONE, Features, Habits, surroundings
from caveat.core.edits.tokens import is_word, likeness, tokens_of
from caveat.core.requests import Edit
from caveat.core.text import indentation

_RECENT = 10  # edits
_EXAMPLES = 4  # of a rule, that are compared


def _shared(ours: Sequence[str], theirs: Sequence[str]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(ours, theirs, strict=False)))


def _shape(tokens: Sequence[str]) -> list[str]:
    return ["w" if is_word(token) else token for token in tokens]


def _growth(site: Site) -> int:
    return len("".join(site.proposal.new)) - len("".join(site.proposal.old))


def _was_passed(site: Site, edits: Sequence[Edit]) -> bool:
    """Whether the user went from an edit above it to one below it, or on to another file."""
    path, row = site.code.path, site.proposal.row
    return any(
        one.path == path and one.row <= row and (other.path != path or other.row > row)
        for one, other in pairwise(edits)
    )


def _spares(lesson: Lesson, edit: Edit) -> bool:
    """Whether the user has written a line that the rule would change."""
    text = "\n".join(edit.new)
    if isinstance(lesson.rule, Insertion) or not all(one in text for one in lesson.rule.needs):
        return False
    return any(lesson.rule.proposals(Code(edit.path, text, edit.language), range(_RECENT)))


def _of_a_lesson(lesson: Lesson, situation: Situation) -> Features:
    edits, examples = situation.edits, lesson.examples
    since = edits[edits.index(examples[-1].edit) :]
    paths = {edit.path for edit in since}
    visited = [site for site in (*lesson.here, *lesson.elsewhere) if site.code.path in paths][:50]
    passed = sum(_was_passed(site, since) for site in visited)
    return {
        "support": len(examples),
        "age": examples[0].age,
        "streak": sum(example.age == at + examples[0].age for at, example in enumerate(examples)),
        "whole": sum(example.is_whole for example in examples) / len(examples),
        "files": len({example.edit.path for example in examples}),
        "different_lines": len({"".join(example.edit.old).strip() for example in examples}),
        "passed": passed,
        "precision": (len(examples) + 0.1) / (len(examples) + passed + 1),
        "here": len(lesson.here),
        "above": sum(site.proposal.row < situation.row for site in lesson.here),
        "elsewhere": len(lesson.elsewhere),
        "holes": lesson.rule.holes,
        "literals": sum(map(len, lesson.rule.needs)),
        "word": len(lesson.rule.word),
        "definitions": sum(example.site.role.defines for example in examples),
        "spared": sum(_spares(lesson, edit) for edit in since[-_RECENT:]),
        "span": len(since),
    }


def _likeness(site: Site, example: Example) -> Features:
    other, row, other_row = example.site, site.proposal.row, example.site.proposal.row
    ours, theirs, same_file = site.role, other.role, site.code.path == example.edit.path
    above, below = (
        likeness(site.code.line(row + step), other.code.line(other_row + step)) for step in (-1, 1)
    )
    return {
        "line": likeness("".join(site.proposal.old), "".join(other.proposal.old)),
        "line_above": above,
        "line_below": below,
        "left": _shared(site.left, other.left),
        "right": _shared(site.right, other.right),
        "left_shape": _shared(_shape(site.left), _shape(other.left)),
        "right_shape": _shared(_shape(site.right), _shape(other.right)),
        "indent": indentation(site.code.line(row)) == indentation(other.code.line(other_row)),
        "kinds": _shared(ours.kinds, theirs.kinds),
        "prose": ours.in_prose == theirs.in_prose,
        "owner": ours.owner == theirs.owner if ours.owner or theirs.owner else NONE,
        "receiver": ours.receiver == theirs.receiver if ours.receiver or theirs.receiver else NONE,
        "function": same_file and example.edit.row in ours.function
        if ours.function or theirs.function
        else NONE,
        "file": same_file,
        "lines_around": fmean(
            likeness(site.code.line(row + step), other.code.line(other_row + step)) for step in (-3, -2, 2, 3)
        ),
        "first_token": site.tokens.texts[1] == other.tokens.texts[1],
        "line_shape": _shape(site.tokens.texts) == _shape(other.tokens.texts),
        "growth": -abs(_growth(site) - _growth(other)),
        "tests": ("test" in site.code.path) == ("test" in example.edit.path),
    }


def _of_a_word(word: str, site: Site, situation: Situation) -> Features:
    if not word:
        return dict.fromkeys(("length", "rows", "defined", "defined_near", "files", "defining_files"), NONE)
    files, defined = [situation.code, *situation.search(word)], site.code.definitions(word)
    return {
        "length": len(word) * (not word[0].isdigit()),
        "rows": len({row for row, _ in site.code.places_of(word)}),
        "defined": len(defined),
        "defined_near": sum(row in site.role.function for row, _ in defined),
        "files": len(files),
        "defining_files": sum(code.seems_to_define(word) for code in files[:30]),
    }


def _of_the_place(site: Site, lesson: Lesson, situation: Situation) -> Features:
    code, row, edits = site.code, site.proposal.row, situation.edits
    is_here, role = code is situation.code, site.role
    ends, new = sorted((row, situation.row)), tokens_of(text := "\n".join(site.proposal.new))
    changed = range(max(len(site.left) - 2, 1), min(len(new.texts) - len(site.right), len(new.texts) - 3))
    joints = (text[new.starts[at] : new.ends[at + 2]] for at in changed[:_RECENT])
    return {
        "distance": abs(row - situation.row) if is_here else NONE,
        "is_below": row >= situation.row if is_here else NONE,
        "between": sum(ends[0] < other.proposal.row < ends[1] for other in lesson.here) if is_here else NONE,
        "was_passed": _was_passed(site, edits),
        "passed_since": _was_passed(site, edits[edits.index(lesson.examples[-1].edit) :]),
        "edits_in_file": sum(edit.path == code.path for edit in edits),
        "folders": nearness(code.path, situation.code.path),
        "file_name": likeness(PurePath(code.path).stem, PurePath(situation.code.path).stem),
        "is_history": bool(re.search(r"migration|alembic", code.path)),
        "site_defines": role.defines,
        "site_prose": role.in_prose,
        "site_import": role.in_import,
        "site_member": bool(role.receiver),
        "width": max(map(len, site.proposal.new), default=0),
        "growth": _growth(site),
        "new_lines": len(site.proposal.new) - len(site.proposal.old),
        "repeats_a_word": bool(site.words[1]) and site.words[1] in site.tokens.texts,
        "keeps_a_word": bool(site.words[0]) and site.words[0] in "".join(site.proposal.new),
        "unbalances": sum(site.tokens.steps) != sum(new.steps),
        "is_cut": sum(site.tokens.steps) != 0,
        "old_count": code.text.count("\n".join(site.proposal.old).strip()),
        "new_count": code.text.count("\n".join(site.proposal.new).strip()) if site.proposal.new else NONE,
        "new_joints": sum(joint not in code.text and joint not in situation.code.text for joint in joints),
        "changed_tokens": len(site.tokens.texts) - len(site.left) - len(site.right),
        "unknown": UNKNOWN in "".join(site.proposal.new),
    }


def _prefixed(prefix: str, features: Features) -> Features:
    return {f"{prefix}_{name}": value for name, value in features.items()}


def features_of(found: Sequence[Candidate], situation: Situation) -> list[Features]:
    """A candidate's best rule is the one that the user has followed most, and its widest has most places."""
    lessons = {id(lesson): lesson for candidate in found for lesson in candidate.lessons}
    known = {key: _of_a_lesson(lesson, situation) for key, lesson in lessons.items()}

    def merit(lesson: Lesson) -> tuple[float, ...]:
        own = known[id(lesson)]
        return own["precision"], own["whole"], -own["age"], own["literals"]

    repeated = {
        one.age
        for lesson in lessons.values()
        if len(lesson.examples) > 1
        for one in lesson.examples
        if one.is_whole
    }
    rows, repetition = [], len(repeated & {*range(_RECENT)})
    habits = Habits(situation.edits)
    by_line = defaultdict[tuple[str, int], list[Candidate]](list)
    for one in found:
        by_line[one.site.proposal[:2]].append(one)
    for site, own, parts, signature in found:
        best, widest = (
            max(own, key=merit),
            max(own, key=lambda one: (len(one.examples), len(one.here) + len(one.elsewhere))),
        )
        rule, first = best.rule, best.examples[-1].site
        examples = {example.age: example for one in (widest, best) for example in one.examples[:_EXAMPLES]}
        alike = [_likeness(site, example) for example in examples.values()]
        rivals = [one for one in by_line[site.proposal[:2]] if one.site is not site]
        rows.append(
            _prefixed("best", known[id(best)])
            | _prefixed("widest", known[id(widest)])
            | {f"same_{name}": max(one[name] for one in alike) for name in alike[0]}
            | _prefixed("old", _of_a_word(site.words[0], site, situation))
            | _prefixed("new", _of_a_word(site.words[1], site, situation))
            | _of_the_place(site, best, situation)
            | surroundings(site, best.examples[0], situation.edits)
            | habits.of(site)
            | {
                "rules": len(own),
                "parts": parts,
                "follows_a_signature": signature is not None,
                "repetition": repetition,
                "least_age": min(one.examples[0].age for one in own),
                "any_whole": max(known[id(one)]["whole"] for one in own),
                "rivals": len(rivals),
                "rival_precision": max(
                    (merit(one)[0] for rival in rivals for one in rival.lessons), default=NONE
                ),
                "rival_growth": max(
                    (
                        len(rival.site.left) + len(rival.site.right) < len(site.left) + len(site.right)
                        for rival in rivals
                    ),
                    default=NONE,
                ),
                "kind": [Rewrite, Respelling, ArgumentRule, Insertion, Deletion, Renaming].index(type(rule)),
                "is_renaming": any(
                    isinstance(one.rule, Rewrite) and len(one.rule.pattern) == 1 and all(site.words)
                    for one in own
                ),
                "from_signature": any(one.changes_a_signature for one in own),
                "is_optional": signature is not None and "=" in "".join(signature.examples[0].edit.new[-1:]),
                "from_a_call": any(one.changes_a_call for one in own),
                "keeps_the_kind": any(isinstance(one.rule, Renaming) for one in own),
                "all_support": len({example.age for one in own for example in one.examples}),
                "whole_rules": sum(known[id(one)]["whole"] == 1 for one in own),
                "least_passed": min(known[id(one)]["passed"] for one in own),
                "fewest_places": min(len(one.here) + len(one.elsewhere) for one in own),
                "rival_rules": max((len(rival.lessons) for rival in rivals), default=NONE),
                "for_arguments": any(isinstance(one.rule, ArgumentRule) for one in own),
                "example_prose": first.role.in_prose,
                "example_import": first.role.in_import,
                "example_in_function": bool(first.role.function),
                "example_member": bool(first.role.receiver),
                "example_likeness": likeness(
                    "".join(best.examples[0].edit.old), "".join(best.examples[0].edit.new)
                ),
                "respelt": likeness(*site.words),
                "edits": len(situation.edits),
            }
        )
    return rows
