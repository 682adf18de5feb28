"""Ask the real checkers. In a marked text, `«name»` is what must be found, and every other name must pass."""

import atexit
import re
import textwrap

from caveat.core.evidence.checker_pool import CheckerPool
from caveat.core.requests import EvidenceRequest, Origin

EXAMINER = CheckerPool()
atexit.register(EXAMINER.close)


def question(text, path="", language="python", reviewed=False, seconds=120, earlier="", **origin):
    rows = tuple(range(text.count("\n") + 1))
    return EvidenceRequest(text, language, Origin(str(path), **origin), rows, seconds, reviewed, earlier)


def examine(asked):
    return EXAMINER.examine(asked).findings


def report_on(marked, path="", **more):
    marked = textwrap.dedent(marked).lstrip("\n")
    text = re.sub("[«»]", "", marked)
    report, lines = EXAMINER.examine(question(text, path, **more)), text.split("\n")
    for found in sorted(report.findings, key=lambda found: -found.start):
        line = lines[found.row]
        lines[found.row] = f"{line[: found.start]}«{line[found.start : found.end]}»{line[found.end :]}"
    assert "\n".join(lines) == marked, report
    return report


def check(marked, path="", **more):
    return report_on(marked, path, **more).findings


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")


def trap(path, marker):
    """A program that only shows that it was run."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n: > {marker}\n")
    path.chmod(0o755)
    return path
