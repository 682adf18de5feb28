"""What the message loop hands to the worker."""

import bisect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from caveat.core.records import Completion, Fix, ScoredLine
from caveat.core.requests import Check, FixRequest, Origin, Request

if TYPE_CHECKING:
    from caveat.core.pipelines.completion import Completer
    from caveat.core.pipelines.review import Reviewer


@dataclass
class Job:
    request: Request
    origin: Origin | None = None  # given where invented members are to be prevented
    cancelled: threading.Event = field(default_factory=threading.Event)
    result: Future[Completion] = field(default_factory=Future)


@dataclass(eq=False, kw_only=True)
class QueuedJob:
    """It gives way to completions: its work raises Cancelled when `stop` says so, and is taken up again."""

    cancelled: threading.Event = field(default_factory=threading.Event)
    result: Future[str] = field(default_factory=Future)  # why it failed; empty if it did not


@dataclass(eq=False)
class CheckJob(QueuedJob):
    check: Check
    lines: list[ScoredLine] = field(default_factory=list)
    model: str = ""
    detector: str = ""

    @property
    def next_row(self) -> int:
        return self.lines[-1].record.line if self.lines else 0

    def go_on(self, reviewer: "Reviewer", stop: Callable[[], bool]) -> None:
        """It keeps the lines that are done."""
        self.model, self.detector = reviewer.model.identity.name, reviewer.detector.name
        rest = replace(self.check, rows=self.check.rows[bisect.bisect_left(self.check.rows, self.next_row) :])
        for lines in reviewer.check(rest, stop):
            self.lines += lines


@dataclass(eq=False)
class FixJob(QueuedJob):
    doubted: FixRequest
    fixes: list[Fix] = field(default_factory=list)

    def go_on(self, completer: "Completer", stop: Callable[[], bool]) -> None:
        from caveat.core.pipelines.fixes import Fixer

        self.fixes = Fixer(completer, stop).fixes(self.doubted)
