"""The flagged lines as SARIF 2.1.0, which code hosts show beside a change."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from caveat.core import records
from caveat.core.checking.report import CELL, CheckedFile, Report, from_root
from caveat.core.checksums import digest
from caveat.core.records import ScoredLine
from caveat.core.wording import with_advice

_BY_CHECKER = "A compiler or type checker found this, without running the code."
_BY_THE_CHANGE = "This follows from comparing the code before and after the change."
_TO_SILENCE = "If the line is right, a comment with `caveat: ignore` keeps it from being flagged."
# What the rule finds, and what to do about it.
_RULES = {
    records.RISKY_LINE: (
        "This line is far more likely to be broken than most.",
        "Read the marked word with care.",
    ),
    records.SYNTAX: ("No valid program has this token here.", "Correct the syntax."),
    records.UNDEFINED_NAME: ("Nothing binds this name.", "Correct the name, or import or define it."),
    records.UNKNOWN_ATTRIBUTE: ("The module or type has no such member.", "Use a member that it has."),
    records.UNKNOWN_MODULE: (
        "The environment has no such module.",
        "Correct the name, or declare the dependency.",
    ),
    records.BAD_ARGUMENTS: (
        "The arguments fit no signature of the callee.",
        "Compare the call with its definition.",
    ),
    records.TYPE_ERROR: ("A value or a key does not fit its type.", "Correct the value, or the type."),
    records.MISSING_AWAIT: ("A coroutine or a promise stands in place of its result.", "Await it."),
    records.DUPLICATE: ("A name is defined twice.", "Remove one definition, or rename it."),
    records.COMPILE_ERROR: ("The compiler rejects this code.", "Follow its message."),
    records.DROPPED_CODE: ("A comment stands where the change removed code.", "Restore the code."),
    records.NEW_DEPENDENCY: (
        "The change declares a package that is neither installed nor locked.",
        "Make sure that it is the real package, and then install it.",
    ),
    records.WEAKENED_TEST: (
        "The change skips or empties a test.",
        "Mend the code, or delete the test openly.",
    ),
    records.MISSED_EDIT: (
        "The change makes one edit in several places, but not in the last one.",
        "Make it there too, unless that place is meant to differ.",
    ),
}


def _rule(name: str) -> dict[str, Any]:
    what, remedy = _RULES[name]
    how = (
        "A language model read it, and a detector scored what the model saw."
        if name == records.RISKY_LINE
        else _BY_THE_CHANGE
        if name in records.CHANGE_KINDS
        else _BY_CHECKER
    )
    texts = {"shortDescription": what, "fullDescription": f"{what} {how}", "help": f"{remedy} {_TO_SILENCE}"}
    return {"id": name} | {key: {"text": text} for key, text in texts.items()}


def _uri(path: Path) -> str:
    path = from_root(path)
    return path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))


def _message(text: str) -> dict[str, str]:
    """Square brackets would make a link, and braces a placeholder."""
    return {"text": re.sub(r"[\\\[\]]", r"\\\g<0>", text).replace("{", "{{").replace("}", "}}")}


def _results(file: CheckedFile, line: ScoredLine, seen: Counter[str]) -> Iterator[dict[str, Any]]:
    position, uri = file.position(line), _uri(file.place)
    for problem in line.problems:
        rule, message, start, end = problem.kind, with_advice(line, problem), problem.start, problem.end
        region = {"startLine": position["line"], "startColumn": start + 1, "endColumn": end + 1}
        if CELL in position:  # The file's own lines are JSON.
            region, message = {"startLine": 1}, f"Cell {position[CELL]}, line {position['line']}: {message}"
        # It stays the same when the line moves.
        fingerprint = digest(uri, rule, line.record.text.strip())[:16]
        seen[fingerprint] += 1
        yield {
            "ruleId": rule,
            "ruleIndex": list(_RULES).index(rule),
            "level": "note" if rule == records.RISKY_LINE else "warning",
            "message": _message(message),
            "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}],
            "partialFingerprints": {"primaryLocationLineHash": f"{fingerprint}:{seen[fingerprint]}"},
            "properties": file.record(line),
        }


def sarif(checked: Report) -> dict[str, Any]:
    notifications = [
        {
            "level": "warning",
            "message": _message(f"{gap.place}: {gap.sentence}"),
            "locations": [{"physicalLocation": {"artifactLocation": {"uri": _uri(Path(gap.path))}}}],
        }
        for gap in checked.unchecked
    ]
    seen = Counter[str]()
    run = {
        "tool": {
            "driver": {"name": "Caveat", "version": version("caveat"), "rules": list(map(_rule, _RULES))}
        },
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "columnKind": "unicodeCodePoints",
        "results": [result for file, line in checked.flagged for result in _results(file, line, seen)],
        "properties": {"model": checked.served_by.reader, "detector": checked.served_by.detector},
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
