"""The flagged lines as SARIF 2.1.0, which code hosts show beside a change."""

import os
import re
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from caveat.cli.reports.checked import Checked, CheckedFile
from caveat.core import records
from caveat.core.records import ScoredLine
from caveat.core.wording import account

_RISKY = "risky-line"
_RULES = {
    _RISKY: "This line is far more likely to be broken than most.",
    records.SYNTAX: "No valid program has this token here.",
    records.UNDEFINED_NAME: "Nothing binds this name.",
    records.UNKNOWN_ATTRIBUTE: "The module or type has no such member.",
    records.UNKNOWN_MODULE: "The environment has no such module.",
    records.BAD_ARGUMENTS: "The arguments fit no signature of the callee.",
}


def _uri(path: Path) -> str:
    """Relative where it can be, since a code host knows only its own checkout."""
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    return path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))


def _results(file: CheckedFile, line: ScoredLine) -> Iterator[dict[str, Any]]:
    record = line.record
    rules = [finding.kind for finding in line.findings] or [_RISKY]
    for rule, message, (start, end) in zip(rules, account(line), line.blamed, strict=True):
        region = {"startLine": record.line, "startColumn": start + 1, "endColumn": end + 1}
        # Square brackets would make a link, and braces a placeholder.
        text = re.sub(r"[\\\[\]]", r"\\\g<0>", message).replace("{", "{{").replace("}", "}}")
        yield {
            "ruleId": rule,
            "ruleIndex": list(_RULES).index(rule),
            "level": "note" if rule == _RISKY else "warning",
            "message": {"text": text},
            "locations": [
                {"physicalLocation": {"artifactLocation": {"uri": _uri(Path(file.path))}, "region": region}}
            ],
            "properties": record.to_json(),
        }


def sarif(checked: Checked) -> dict[str, Any]:
    rules = [{"id": rule, "shortDescription": {"text": text}} for rule, text in _RULES.items()]
    flagged = ((file, line) for file in checked.files for line in file.lines if line.record.flagged)
    run = {
        "tool": {"driver": {"name": "Caveat", "version": version("caveat"), "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": [result for pair in flagged for result in _results(*pair)],
        "properties": {"model": checked.model, "detector": checked.detector},
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
