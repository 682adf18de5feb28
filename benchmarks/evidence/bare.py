"""What a checker says by itself, of the codes that Caveat maps: the baseline, before any rule or veto."""

from dataclasses import replace

from caveat.core.evidence.checker_pool import CheckerPool
from caveat.core.evidence.launches import path_for
from caveat.core.evidence.providers.base import Diagnostic, Source
from caveat.core.evidence.sessions import Session
from caveat.core.evidence.table import checker_for
from caveat.core.records import NAME_KINDS
from caveat.core.requests import EvidenceRequest, Origin


def _raised(found: Diagnostic, rows: int) -> Diagnostic:
    return replace(
        found, start=(found.start[0] - rows, found.start[1]), end=(found.end[0] - rows, found.end[1])
    )


def bare_reports(checker_pool: CheckerPool, text: str, language: str, origin: Origin) -> list[Diagnostic]:
    checker, source = checker_for(language), Source(path_for(origin, language), text, language)
    assert checker
    prefix, text = checker.prepare(source, origin)
    source, above = replace(source, text=prefix + text), prefix.count("\n")

    def ask(session: Session) -> list[Diagnostic]:
        session.provider.show(source, [])
        return session.provider.diagnostics()

    question = EvidenceRequest(text, language, origin, (), 0)
    found = (
        checker_pool.sessions[checker.name].submit(lambda: checker_pool.ask(checker, question, ask)).result()
    )
    # Caveat takes these two only where they show a name that does not exist.
    others = ("not-callable", "no-matching-overload")
    return [
        _raised(item, above)
        for item in found
        if checker.kind_of(item) in NAME_KINDS and item.code not in others
    ]
