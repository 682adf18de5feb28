"""What the message loop hands to the worker."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from caveat.core.records import Completion, ScoredLine
from caveat.core.request import Check, Request

if TYPE_CHECKING:
    from caveat.core.reviewer import Reviewer


@dataclass
class Job:
    request: Request
    cancelled: threading.Event = field(default_factory=threading.Event)
    result: Future[Completion] = field(default_factory=Future)


@dataclass
class CheckJob:
    check: Check
    cancelled: threading.Event = field(default_factory=threading.Event)
    result: Future[str] = field(default_factory=Future)  # why it failed; empty if it did not
    lines: list[ScoredLine] = field(default_factory=list)
    model: str = ""
    detector: str = ""

    @property
    def next_row(self) -> int:
        return self.lines[-1].record.line if self.lines else self.check.rows.start

    def go_on(self, reviewer: "Reviewer", interrupted: Callable[[], bool]) -> None:
        """Raises Cancelled when it is cancelled or interrupted, and keeps the lines that are done."""
        self.model, self.detector = reviewer.model.identity.name, reviewer.detector.name
        rest = replace(self.check, rows=range(self.next_row, self.check.rows.stop))
        for lines in reviewer.check(rest, lambda: self.cancelled.is_set() or interrupted()):
            self.lines += lines
