"""Go through the names, attributes, imports and calls on some lines of a Python document."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from tree_sitter import Node

from caveat.core.evidence.python.calls import bad_arguments
from caveat.core.evidence.python.code import IMPORTS, Code
from caveat.core.evidence.python.environment import environment_of
from caveat.core.evidence.python.imports import unknown_imports
from caveat.core.evidence.python.members import Members
from caveat.core.evidence.python.mending import mended
from caveat.core.evidence.python.names import undefined_name, unknown_attribute
from caveat.core.evidence.python.resolving import Resolver
from caveat.core.records import UNKNOWN_ATTRIBUTE, Finding
from caveat.core.requests import EvidenceRequest, Origin

_SECONDS_TO_TRUST = 30  # that the other files are as they were
_PASSED_OVER = ("ERROR", "future_import_statement", "global_statement", "nonlocal_statement", "case_pattern")


# A check asks once for each chunk. Only the last is sound: jedi changes its tree of a path in place.
@lru_cache(maxsize=1)
def _resolver(text: str, origin: Origin, period: int) -> tuple[Resolver, Members]:
    resolver = Resolver(Code(text, Path(origin.path) if origin.path else None), environment_of(origin))
    return resolver, Members(resolver)


def _sites(code: Code, rows: set[int]) -> Iterator[Node]:
    stack, first, last = [code.root], min(rows), max(rows)
    while stack:
        node = stack.pop()
        if node.type in _PASSED_OVER or node.end_point.row < first or node.start_point.row > last:
            continue
        if node.type not in IMPORTS:
            stack += reversed(node.named_children)
        if not rows.isdisjoint(range(node.start_point.row, node.end_point.row + 1)):
            yield node


def _findings(
    resolver: Resolver, members: Members, node: Node, question: EvidenceRequest
) -> list[Finding | None]:
    if node.type in IMPORTS:
        return list(unknown_imports(resolver, members, node, question.reviewed))
    if node.type == "identifier" and not question.origin.fragment:
        return [undefined_name(resolver, members, node)]
    if node.type == "attribute":
        return [unknown_attribute(resolver, members, node)]
    return [bad_arguments(resolver, node)] if node.type == "call" else []


def _examine(
    resolver: Resolver, members: Members, question: EvidenceRequest, deadline: float
) -> Iterator[Finding]:
    rows = set(question.rows)
    for node in _sites(resolver.document, rows):
        if time.monotonic() > deadline:
            raise TimeoutError
        try:
            findings = _findings(resolver, members, node, question)
        except Exception:  # jedi fails on odd code in many ways, and each only means that nothing is known.
            continue
        yield from (finding for finding in findings if finding and finding.row in rows)


def examine_python(text: str, question: EvidenceRequest, deadline: float) -> Iterator[Finding]:
    period, places = int(time.monotonic() // _SECONDS_TO_TRUST), set()
    resolver, members = _resolver(text, question.origin, period)
    for finding in _examine(resolver, members, question, deadline):
        places.add((finding.row, finding.start))
        yield finding
    for line in mended(resolver.document, set(question.rows)):
        for one in _examine(
            *_resolver(line.text, question.origin, period), replace(question, rows=(line.row,)), deadline
        ):
            if one.kind == UNKNOWN_ATTRIBUTE and (one.row, line.columns[one.start]) not in places:
                yield replace(one, start=line.columns[one.start], end=line.columns[one.end])
