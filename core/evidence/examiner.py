"""Look for evidence in a process of its own, which can be stopped and leaves this one's threads alone."""

import contextlib
import json
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import asdict, dataclass, field
from pathlib import Path

from caveat.core.errors import Cancelled, CaveatError
from caveat.core.records import Finding
from caveat.core.requests import EvidenceRequest
from caveat.core.storage import structured
from caveat.core.syntax.languages import named

SECONDS = 10.0  # for a completion's lines, or a chunk's
_SECONDS_OF_GRACE = 20.0  # for the name that it is busy with, since jedi keeps what it has read
_SECONDS_BETWEEN_LOOKS = 0.01


@dataclass
class _Answer:
    findings: list[Finding] = field(default_factory=list)
    whole: bool = False
    error: str = ""
    wanted: bool = True


class Examiner:
    """Any thread may ask. Questions are answered in turn."""

    def __init__(self, warn: Callable[[str], object] = lambda message: None) -> None:
        """`warn` hears why evidence may be missing."""
        self._warn = warn
        self._child: subprocess.Popen[bytes] | None = None
        self._thread = ThreadPoolExecutor(1, "evidence")
        self._work: Future[None] | None = None

    def findings(
        self, question: EvidenceRequest, cancelled: Callable[[], bool] = lambda: False
    ) -> list[Finding]:
        """Those that are found within the question's time. A CaveatError says that its Python is unusable."""
        if not question.rows or named(question.language).grammar is None:
            return []
        answer, deadline = _Answer(), time.monotonic() + question.seconds
        work = self._work = self._thread.submit(self._ask, question, answer)
        while not (work.done() or cancelled() or time.monotonic() > deadline):
            wait([work], _SECONDS_BETWEEN_LOOKS)
        answer.wanted = False
        if cancelled():
            raise Cancelled
        if answer.error:
            raise CaveatError(answer.error)
        if not answer.whole:
            self._warn(
                f"some evidence may be missing: the search did not finish within {question.seconds:g} s"
            )
        return sorted(answer.findings, key=lambda finding: (finding.row, finding.start))

    def warm(self, question: EvidenceRequest) -> None:
        """Have the modules that it needs read beforehand, if there is nothing else to do."""
        if self._work is None or self._work.done():
            self._work = self._thread.submit(self._ask, question, _Answer())

    def close(self) -> None:
        """The next question starts a new process."""
        if child := self._child:
            self._child = None
            child.kill()
            child.wait()

    def _ask(self, question: EvidenceRequest, answer: _Answer) -> None:
        if not answer.wanted:
            return
        if self._child is None or self._child.poll() is not None:
            # -P and the folder keep the user's files off its import path.
            command, pipe = [sys.executable, "-P", "-m", "caveat.core.evidence.child"], subprocess.PIPE
            self._child = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, cwd=Path(__file__).parent
            )
        child = self._child
        assert child.stdin and child.stdout
        watchdog = threading.Timer(question.seconds + _SECONDS_OF_GRACE, child.kill)
        watchdog.daemon = True
        watchdog.start()
        with contextlib.suppress(OSError, ValueError):  # It was killed.
            child.stdin.write(json.dumps(asdict(question)).encode() + b"\n")
            child.stdin.flush()
            for message in map(json.loads, child.stdout):
                if "whole" in message:
                    answer.whole, answer.error = message["whole"], message["error"]
                    if message["last"]:
                        self.close()
                    break
                answer.findings.append(structured(message, Finding))
        watchdog.cancel()
