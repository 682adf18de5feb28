"""Review a change with every checker, and with the rules for what no checker sees. No model is needed."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from caveat.core.evidence.changes.breakage import Breakage
from caveat.core.evidence.changes.causes import Causes
from caveat.core.evidence.changes.change import FileReview
from caveat.core.evidence.changes.dependencies import new_dependencies
from caveat.core.evidence.changes.dropped_code import dropped_code
from caveat.core.evidence.changes.versions import Inquiry
from caveat.core.evidence.changes.weakened_tests import weakened_tests
from caveat.core.evidence.checker_pool import CheckerPool, CheckerReport
from caveat.core.evidence.project import own_repository
from caveat.core.evidence.table import CHECKERS, checker_for
from caveat.core.records import CHANGE_KINDS
from caveat.core.requests import EvidenceRequest


def _without_a_checker(inquiry: Inquiry) -> Iterator[tuple[Path, str, CheckerReport]]:
    files = {file.path: file for file in inquiry.change.files if file.path}
    for path, file in files.items():
        if (origin := inquiry.origin_of(path)) and file.language.is_code:
            yield path, file.after, CheckerReport((*dropped_code(file), *weakened_tests(file)))
            if not checker_for(file.language.name):
                question = EvidenceRequest(
                    file.after, file.language.name, origin, tuple(file.added), 1, True, file.before
                )
                yield path, file.after, CheckerPool().examine(question)
    for path, finding in new_dependencies(inquiry.change, inquiry.origin_of):
        yield path, files[path].after, CheckerReport((finding,))
    # After one edit, the others may yet come.
    if inquiry.whole_project and own_repository(inquiry.change.root):
        from caveat.core.evidence.changes.missed_edits import missed_edits  # The hook need not wait for it.

        for path, text, finding in missed_edits(inquiry):
            yield path, text, CheckerReport((finding,))


def review_change(inquiry: Inquiry) -> dict[Path, FileReview]:
    """For each file with a finding, a suspect or something that was not checked."""
    reviews, causes = defaultdict[Path, FileReview](FileReview), Causes(inquiry.change)
    files = {file.path: file for file in inquiry.change.files}
    for reports in (
        _without_a_checker(inquiry),
        *(Breakage(checker, inquiry).reports() for checker in CHECKERS),
    ):
        for path, text, report in (one for one in reports if one[2].findings or one[2].unchecked):
            review, lines = reviews[path], text.split("\n")
            review.text = text
            review.unchecked += (replace(gap, path=str(path)) for gap in report.unchecked)
            file = files.get(path)
            for one in report.findings:
                is_own = one.kind in CHANGE_KINDS or (
                    file and (one.row in file.added or not file.language.is_code)
                )
                review.findings.append(causes.related(one, path, lines[one.row], bool(is_own)))
    return dict(reviews)
