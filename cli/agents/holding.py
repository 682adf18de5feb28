"""After one edit, hold back what the next may mend. It is told at the end of the turn, if it still holds."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path

from caveat.core.checking.report import CheckedFile, Report
from caveat.core.evidence.project import Project, own_repository
from caveat.core.records import (
    BAD_ARGUMENTS,
    DROPPED_CODE,
    MISSING_AWAIT,
    SYNTAX,
    TYPE_ERROR,
    UNKNOWN_ATTRIBUTE,
    WEAKENED_TEST,
    Finding,
)

_FINAL = (SYNTAX, MISSING_AWAIT, DROPPED_CODE, WEAKENED_TEST)
_ABOUT_ANOTHER_DEFINITION = (UNKNOWN_ATTRIBUTE, BAD_ARGUMENTS, TYPE_ERROR)
# The module, type or function that each checker's message says the line does not fit.
_SUBJECT = re.compile(
    r"""^([\w.]+)(?:\(\))? (?:has no|needs|does not take)|in function `([\w.]+)`|^Module '"([^."][^"]*)"'"""
    r"""|on type '(?:typeof )?(?:import\(")?([\w.@/-]+)|\(type \*?([\w.]+) has no|^undefined: (\w+)\."""
)


def without_the_mendable(report: Report) -> Report:
    """An edit can add or change whatever the project defines, but nothing of a library's."""
    projects = cache(
        lambda root, suffix: Project(root, (suffix, ".ts") if suffix.endswith("x") else (suffix,))
    )

    def is_own(subject: str, place: Path) -> bool:
        name = subject.partition(".")[0]
        project = projects(own_repository(place) or place.parent, place.suffix or ".py")
        definition = re.compile(
            rf"\b(?:class|def|function|func|interface|type|enum|record) {re.escape(name)}\b"
        )
        folders = (path.relative_to(project.root).with_suffix("").parts for path in project.paths(""))
        return (
            not name
            or any(name in parts for parts in folders)
            or any(definition.search(text) for _, text in project.mentioning(name, ()))
        )

    def is_final(finding: Finding, file: CheckedFile) -> bool:
        subject = _SUBJECT.search(finding.message) if finding.kind in _ABOUT_ANOTHER_DEFINITION else None
        return finding.kind in _FINAL or bool(
            subject and not is_own(subject[subject.lastindex or 0], file.place.absolute())
        )

    files = (
        replace(
            file,
            lines=[
                line.with_findings([one for one in line.findings if is_final(one, file)])
                for line in file.lines
            ],
        )
        for file in report.files
    )
    return replace(report, files=list(files))
