"""A pytest plugin that logs the functions which each passing test calls.

It runs in the project's Python, so it imports only the standard library.
"""

import json
import os
import sys
from pathlib import Path
from types import FrameType
from typing import Any

LOG = "caveat-calls.jsonl"
_called: set[tuple[str, int]] = set()


def _see(frame: FrameType, event: str, argument: object) -> None:
    _called.add((frame.f_code.co_filename, frame.f_code.co_firstlineno))


def pytest_runtest_call() -> None:
    _called.clear()
    sys.settrace(_see)


def pytest_runtest_logreport(report: Any) -> None:
    sys.settrace(None)
    if report.when == "call" and report.passed:
        here = os.environ["HOME"] + os.sep  # The sandbox makes that the project's copy.
        calls = [(path.removeprefix(here), line) for path, line in _called if path.startswith(here)]
        with Path(here, LOG).open("a", encoding="utf-8") as log:
            print(json.dumps([report.nodeid, report.duration, calls]), file=log)
