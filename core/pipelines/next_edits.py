"""Suggest the next edit: rules propose, the checker points, and the small model has its say."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from pathlib import Path

from caveat.core.context.projects import name_in, usable_edits
from caveat.core.context.sources import Project, texts_with
from caveat.core.edits.arguments import UNKNOWN, ArgumentRule, rows_of_the_call
from caveat.core.edits.candidates import Situation
from caveat.core.edits.code import Code, code_of
from caveat.core.edits.guesses import Guess
from caveat.core.edits.lessons import study
from caveat.core.edits.refusals import Refusals
from caveat.core.edits.sites import Site
from caveat.core.errors import CaveatError
from caveat.core.evidence.checker_pool import CheckerPool
from caveat.core.evidence.providers.base import CheckerFailed, Diagnostic
from caveat.core.evidence.table import checker_for
from caveat.core.llm.model import Model
from caveat.core.pipelines.edit_prompts import preference, written_value
from caveat.core.progress import Warn
from caveat.core.records import BAD_ARGUMENTS
from caveat.core.requests import Edit, EvidenceRequest, NextEditRequest, Origin
from caveat.core.syntax.languages import of_file

_MOST_JUDGED, _MOST_CHECKED = 2, 3  # guesses, and files
_MOST_FILES = 60  # that are read for a word
_SECONDS = 1.0  # that the checker is waited for
Tests = dict[int, Callable[[Diagnostic, str | None], bool]]  # whether a complaint confirms a guess, by its id


def situation_of(request: NextEditRequest, project: Project, refusals: Refusals) -> Situation:
    scope = request.scope
    paths = {name_in(scope, path): path for path, _ in scope.documents}

    @cache
    def search(word: str) -> list[Code]:
        return [
            code_of(paths.get(name) or str(Path(scope.root, name)), text, of_file(Path(name)))
            for name, text in texts_with(project, word, name_in(scope, scope.path), _MOST_FILES)
        ]

    code = code_of(scope.path, request.text, request.language)
    return Situation(code, request.row, usable_edits(scope, project), search, refusals)


def _blames(diagnostic: Diagnostic, kind: str | None, guess: Guess) -> bool:
    """Whether the complaint is about the very name or call whose definition has changed."""
    site, row = guess.site, diagnostic.start[0]
    if guess.follows_a_signature:
        return kind == BAD_ARGUMENTS and row in rows_of_the_call(site.code, *site.place)
    is_named = re.search(rf"(?<![\w$]){re.escape(site.words[0])}(?![\w$])", diagnostic.message)
    return bool(kind and is_named) and site.place[0] in (row, diagnostic.end[0])


def _imports_what_has_changed(guess: Guess) -> bool:
    """pyrefly reads other modules from disk, so it cannot yet complain of what an unsaved one has changed."""
    site, signature = guess.site, guess.candidate.signature
    lesson = signature or next(one for one in guess.candidate.lessons if one.renames_a_definition)
    example = next(
        (one for one in lesson.examples if one.site.role.defines and not one.site.role.in_import),
        lesson.examples[0],
    )
    name = re.escape(lesson.rule.word)
    path = Path(example.edit.path)
    module = re.escape(path.parent.name if path.stem == "__init__" else path.stem)
    heading = example.site.code.line(next(iter(example.site.role.function), example.site.place[0]))
    is_global = re.match(rf"(?:(?:async )?def |class )?{name}\b", heading)
    if site.code.language.name != "python" or str(path) == site.code.path or not is_global:
        return False
    is_imported = re.search(rf"\bfrom [\w.]*\b{module} import (?:\([^)]*|.*)\b{name}\b", site.code.text)
    if isinstance(lesson.rule, ArgumentRule):  # A call need not give a parameter that has a default.
        return bool(is_imported) and "=" not in lesson.rule.text
    return bool(is_imported and site.role.in_import) or re.escape(site.role.receiver) == module


def _is_rejected(diagnostic: Diagnostic, kind: str | None, call: Edit, code: Code) -> bool:
    rows = rows_of_the_call(code, call.row, study(call).made.place[1] if call.old else 0)
    return kind == BAD_ARGUMENTS and diagnostic.start[0] in rows


def with_complaints(
    guesses: Sequence[Guess], request: NextEditRequest, pool: CheckerPool, warn: Warn
) -> list[Guess]:
    """The checker is asked about the first files that use a changed definition, and about a changed call."""
    origin, checker = request.origin, checker_for(request.language.name)
    if not (origin and checker):
        return list(guesses)
    here, tests = code_of(request.scope.path, request.text, request.language), defaultdict[Code, Tests](dict)
    confirmed = set[int]()
    for one in guesses:
        if one.call and one.call.path == here.path:
            tests[here][id(one)] = partial(_is_rejected, call=one.call, code=here)
        elif one.follows_a_definition and not one.site.role.in_prose:
            tests[one.site.code][id(one)] = partial(_blames, guess=one)
            confirmed |= {id(one)} if _imports_what_has_changed(one) else set()
    for code, own in islice(tests.items(), _MOST_CHECKED):
        where = _origin_of(code, request, origin)
        try:
            found = pool.complaints(
                checker, EvidenceRequest(code.text, code.language.name, where, (0,), _SECONDS, True)
            )
        except (CheckerFailed, CaveatError) as failure:
            warn(f"the checker has no say in the next edit: {failure}")
            break
        confirmed |= {
            key for key, test in own.items() if any(test(said, checker.kind_of(said)) for said in found)
        }
    return [replace(one, is_confirmed=id(one) in confirmed) for one in guesses]


def _origin_of(code: Code, request: NextEditRequest, origin: Origin) -> Origin:
    if code.path == request.scope.path:
        return origin
    others = (one for one in origin.documents if one[0] != code.path)
    return replace(origin, path=code.path, documents=(*others, (origin.path, request.text)))


def _judged(guess: Guess, model: Model, cancelled: Callable[[], bool]) -> Guess:
    site, example = (
        guess.site,
        min((one.examples[0] for one in guess.candidate.lessons), key=lambda one: one.age).edit,
    )
    if not guess.lacks_a_value:
        return replace(guess, preference=preference(model, site, example, cancelled))
    value, chance = written_value(model, site, example, cancelled)
    proposal = site.proposal._replace(new=tuple(line.replace(UNKNOWN, value) for line in site.proposal.new))
    return replace(
        guess, candidate=guess.candidate._replace(site=Site(site.code, proposal)), value_chance=chance
    )


def with_preferences(guesses: Sequence[Guess], model: Model, cancelled: Callable[[], bool]) -> list[Guess]:
    """The model is asked about the best few that are neither sure nor hopeless."""
    chosen = [id(one) for one in sorted(guesses, key=lambda one: -one.chance) if one.is_open][:_MOST_JUDGED]
    return [_judged(one, model, cancelled) if id(one) in chosen else one for one in guesses]
