"""Put one question to a checker, and keep what the change is to blame for."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from caveat.core.alignment import shared_ends
from caveat.core.evidence.check_context import CheckContext, Checker, Skipped
from caveat.core.evidence.launches import path_for
from caveat.core.evidence.providers.base import Diagnostic, Source
from caveat.core.evidence.sessions import Session
from caveat.core.evidence.syntax import syntax_error
from caveat.core.evidence.verified_names import VerifiedNames
from caveat.core.records import (
    BAD_ARGUMENTS,
    COMPILE_ERROR,
    NAME_KINDS,
    NAMES,
    SYNTAX,
    UNKNOWN_ATTRIBUTE,
    Finding,
)
from caveat.core.requests import Comparison, EvidenceRequest
from caveat.core.syntax.languages import named, of_file
from caveat.core.syntax.scan import CLOSER, scan_lines, state_at_end
from caveat.core.syntax.tree import encoded

_MOST_CLOSED = 6

_TEMPLATE_TAG = re.compile(r"\{%-? *\w+.*%\}")  # as Django and Jinja have them
_STRING = re.compile(r"""(["'`])(?:(?!\1).)*+\1""")


@dataclass(frozen=True)
class _Prepared:
    source: Source
    above: int  # the number of lines that were put above the text
    unfinished: range  # the rows of a statement whose brackets were closed here
    open_text: str  # the source's text before that


def _closed(text: str, row: int, language: str) -> tuple[str, range]:
    """Brackets that this row leaves open for good are closed on it. Some checkers read no name otherwise."""
    if not state_at_end(text, named(language)).brackets or row > text.count("\n"):
        return text, range(0)
    line = scan_lines(text, named(language))[row]
    end = line.start + len(line.code.rstrip())
    state = state_at_end(text[:end], named(language))
    closers = state.inside.missing if state.inside else ""
    for start, mark in state.brackets[::-1][:_MOST_CLOSED]:
        closers += CLOSER[mark]
        if not state_at_end(closed := text[:end] + closers + text[end:], named(language)).brackets:
            return closed, range(text.count("\n", 0, start), row + 1)
    return text, range(0)


def _prepared(
    checker: Checker | None, question: EvidenceRequest, text: str, last_row: int | None
) -> _Prepared:
    origin, language = question.origin, question.language
    text = origin.above + encoded(text.removeprefix("\ufeff")).decode()
    source = Source(path_for(origin, language), text, language)
    prefix, text = checker.prepare(source, origin) if checker else ("", text)
    above, text = (prefix + origin.above).count("\n"), prefix + text
    closed, unfinished = (text, range(0)) if last_row is None else _closed(text, last_row + above, language)
    return _Prepared(replace(source, text=closed), above, unfinished, text)


def _current(checker: Checker | None, question: EvidenceRequest) -> _Prepared:
    return _prepared(checker, question, question.text, None if question.reviewed else max(question.rows))


def _case(checker: Checker, session: Session, question: EvidenceRequest, prepared: _Prepared) -> CheckContext:
    others = [
        Source(Path(path), encoded(text).decode(), language)
        for path, text in question.origin.documents
        if (language := of_file(Path(path)).name) in checker.languages
        and Path(path).is_relative_to(session.project.root)
        and os.path.normcase(path) != os.path.normcase(prepared.source.path)
    ]
    session.withheld.begin(question.origin.exclude)
    allowed = session.withheld.context_among(other.path for other in others) if others else []
    others = [other for other in others if other.path in allowed]
    session.provider.show(prepared.source, others)
    rows = frozenset(row + prepared.above for row in question.rows)
    found, comparison = session.provider.diagnostics(), question.comparison or Comparison()
    return CheckContext(
        prepared.source,
        others,
        question.origin,
        rows,
        session.project,
        session.provider,
        found,
        session.withheld,
        replace(comparison, untouched=frozenset(row + prepared.above for row in comparison.untouched)),
    )


def _raised(diagnostic: Diagnostic, rows: int) -> Diagnostic:
    start, end = ((max(row - rows, 0), column) for row, column in (diagnostic.start, diagnostic.end))
    return replace(diagnostic, start=start, end=end)


def identity(diagnostic: Diagnostic) -> tuple[object, ...]:
    """As `Comparison.inherited` has it."""
    return diagnostic.start, diagnostic.end, diagnostic.code


def survey(
    checker: Checker, session: Session, questions: Sequence[EvidenceRequest]
) -> list[tuple[Path, Diagnostic]]:
    """All that the checker says of the questions' files, which hold their texts."""
    prepared = {Path(one.origin.path): _prepared(checker, one, one.text, None) for one in questions}
    found = session.provider.survey([one.source for one in prepared.values()])
    return [(path, _raised(diagnostic, prepared[path].above)) for path, diagnostic in found]


def complaints(checker: Checker, session: Session, question: EvidenceRequest) -> list[Diagnostic]:
    """All that the checker says of one text, whatever its file holds."""
    prepared = _prepared(checker, question, question.text, None)
    return [_raised(one, prepared.above) for one in _case(checker, session, question, prepared).diagnostics]


def _in_place(findings: Iterable[Finding], question: EvidenceRequest, above: int) -> Iterator[Finding]:
    """Back in the rows and columns of the text that was asked about."""
    mark, rows = int(question.text.startswith("\ufeff")), set(question.rows)  # An editor's columns count it.
    for finding in findings:
        row, shift = finding.row - above, 0 if finding.row - above else mark
        if row in rows:
            yield replace(finding, row=row, start=finding.start + shift, end=finding.end + shift)


def _counts(
    kind: str, diagnostic: Diagnostic, case: CheckContext, prepared: _Prepared, is_whole: bool
) -> bool:
    """A completion is not blamed for what its author has yet to write."""
    rows = range(diagnostic.start[0], diagnostic.end[0] + 1)
    if (
        case.rows.isdisjoint(rows)
        or identity(_raised(diagnostic, prepared.above)) in case.comparison.inherited
    ):
        return False
    is_unfinished = diagnostic.start[0] in prepared.unfinished
    if kind in NAME_KINDS:
        return not (kind == BAD_ARGUMENTS and is_unfinished and "keyword" not in diagnostic.code)
    return is_whole or (kind != COMPILE_ERROR and not is_unfinished and case.rows.issuperset(rows))


def _has_a_template_tag(line: str) -> bool:
    """One that lies wholly in a string cannot have caused a syntax error."""
    code = _STRING.sub(lambda string: "" if _TEMPLATE_TAG.search(string[0]) else string[0], line)
    return bool(_TEMPLATE_TAG.search(code))


def inspect(
    checker: Checker, session: Session, question: EvidenceRequest, suspecting: Callable[[], object]
) -> tuple[list[Finding | Skipped], VerifiedNames]:
    """`suspecting` hears that the checker has complained, before the rules weigh that, which takes longer."""
    prepared = _current(checker, question)
    case = _case(checker, session, question, prepared)
    kinds = [(kind, one) for one in case.diagnostics if (kind := checker.kind_of(one))]
    unparsed = [one for kind, one in kinds if kind == SYNTAX]
    if any(_has_a_template_tag(line) for one in unparsed for line in case.lines[one.start[0] :][:1]):
        return [Skipped(NAMES, "it is a template")], VerifiedNames("", question.language, set())
    error = syntax_error(prepared.open_text, named(question.language)) if unparsed else None
    # Where both parsers stop at one place, the grammar names the token. What follows an error proves nothing.
    error = error if error and any(abs(one.start[0] - error.row) <= 1 for one in unparsed) else None
    kinds = [(kind, one) for kind, one in kinds if kind in NAME_KINDS or not (kind == SYNTAX or error)]
    kinds += [(COMPILE_ERROR, one) for one in unparsed[:1] if not error]
    suspects = [(kind, one) for kind, one in kinds if _counts(kind, one, case, prepared, question.reviewed)]
    if suspects:
        suspecting()
    judged = list(dict.fromkeys(checker.judge(case, suspects)))
    told = (one for one in judged if isinstance(one, Finding) and (one.certain or question.comparison))
    findings = list(dict.fromkeys(case.censor.censored(one, case.lines[one.row]) for one in told))
    if error:
        # A parser's recovery makes up names and calls on that line. Members are still worth telling.
        findings = [
            error,
            *(found for found in findings if found.row != error.row or found.kind == UNKNOWN_ATTRIBUTE),
        ]
    gaps, faulted = (
        (gap for gap in judged if isinstance(gap, Skipped)),
        {one.end[0] for one in case.diagnostics},
    )
    verified = VerifiedNames(case.source.text, question.language, faulted)
    return [*_in_place(findings, question, prepared.above), *gaps], verified


def without_checker(checker: Checker | None, question: EvidenceRequest) -> list[Finding]:
    """Grammars lag their languages, so a parse error counts only in a text that parsed before the change."""
    language = named(question.language)
    if language.grammar is None:
        return []
    prepared = _current(checker, question)
    error = syntax_error(prepared.open_text, language)
    if error and question.reviewed:
        # Macros make much working C and C++ unparsable, and only a completion is blamed for that.
        earlier = question.earlier and language.name not in ("c", "cpp")
        if not earlier or syntax_error(
            _prepared(checker, question, question.earlier, None).open_text, language
        ):
            return []
    return list(_in_place([error] if error else [], question, prepared.above))


def with_imports(
    checker: Checker, session: Session, question: EvidenceRequest, finding: Finding
) -> list[str]:
    """The question's text again, with each import that might define the finding's name."""
    prepared = _prepared(checker, question, question.text, None)
    case = _case(checker, session, question, prepared)
    row, lines = finding.row + prepared.above, question.text.split("\n")
    texts = list(checker.imports(case, lines[finding.row][finding.start : finding.end]))
    for diagnostic in () if texts else case.diagnostics:
        if diagnostic.start[0] == row and diagnostic.start[1] <= finding.start < diagnostic.end[1]:
            texts += session.provider.with_import(diagnostic)
    # Only the lines that the import changed are taken, since the text was prepared.
    edited = []
    for text in dict.fromkeys(texts):
        new = text.split("\n")
        start, end = shared_ends(case.lines, new)
        if start < len(new) - end and len(case.lines) - end <= row:
            first, last = (max(place - prepared.above, 0) for place in (start, len(case.lines) - end))
            edited.append("\n".join([*lines[:first], *new[start : len(new) - end], *lines[last:]]))
    return edited
