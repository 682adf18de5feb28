"""Have a selection's changes reviewed, and put what that finds into a report."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from caveat.core.checking.changes import shown
from caveat.core.checking.report import CheckedFile, Report, checked_file
from caveat.core.checking.targets import Selection, Target, read_file, target_of
from caveat.core.evidence.changes.change import FileReview
from caveat.core.files import notebooks
from caveat.core.files.policy import Policy, real_path
from caveat.core.progress import never
from caveat.core.records import Finding, ScoredLine
from caveat.core.requests import Origin
from caveat.core.syntax.languages import of_file
from caveat.core.syntax.scan import scan_lines

Reviews = Mapping[Path, FileReview]
SECONDS_FOR_A_CHANGE = 900.0


def reviews_of(
    selection: Selection,
    origin_of: Callable[[Path], Origin | None],
    seconds: float = SECONDS_FOR_A_CHANGE,
    cancelled: Callable[[], bool] = never,
    cached: bool = True,
    whole_project: bool = True,
) -> dict[Path, FileReview]:
    """`origin_of` is asked once for each folder, since settings are a folder's."""
    if not selection.changes:
        return {}
    # These would slow down every other command.
    from caveat.core.evidence.changes.review import review_change
    from caveat.core.evidence.changes.versions import Inquiry

    in_folder, end = cache(lambda folder: origin_of(folder / "_")), time.monotonic() + seconds

    def origin(path: Path) -> Origin | None:
        found: Origin | None = in_folder(path.parent)
        return found and replace(found, path=str(path))

    reviews: dict[Path, FileReview] = {}
    for change in selection.changes:
        reviews |= review_change(Inquiry(change, origin, end, cancelled, cached, whole_project))
    return reviews


def _target(path: Path, review: FileReview, targets: Mapping[Path, Target]) -> Target:
    if path in targets:
        return targets[path]
    if path.suffix == notebooks.SUFFIX:  # It only loses lines, and its cells are as on disk.
        return target_of(shown(path), path, read_file(path, Policy()), review.text)
    return Target(shown(path), path, review.text, of_file(path, review.text), ())


def with_findings(file: CheckedFile | None, target: Target, findings: list[Finding]) -> CheckedFile:
    """A line that the model has not read gets a record all the same."""
    lines, by_row = {line.record.line - 1: line for line in (file.lines if file else ())}, defaultdict(list)
    for finding in findings:
        by_row[finding.row].append(finding)
    scanned = scan_lines(target.text, target.language) if by_row.keys() - lines.keys() else []
    for row, own in by_row.items():
        line = lines.get(row) or ScoredLine.unread(row, scanned[row].text, scanned[row].code)
        lines[row] = line.with_findings(own)
    return checked_file(target, list(lines.values()))


def with_reviews(report: Report, reviews: Reviews, selection: Selection) -> Report:
    if not reviews:
        return report
    targets = {real_path(target.place): target for target in (load() for load in selection.loaders)}
    files, gaps = {real_path(file.place): file for file in report.files}, list(report.unchecked)
    for path, review in sorted(reviews.items()):
        name = str(targets[path].path if path in targets else shown(path))
        gaps += dict.fromkeys(replace(gap, path=name) for gap in review.unchecked)
        if review.findings:
            files[path] = with_findings(files.get(path), _target(path, review, targets), review.findings)
    return Report(report.served_by, list(files.values()), gaps)
