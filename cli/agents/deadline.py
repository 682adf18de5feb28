"""Answer before the agent gives up on the hook, whatever hangs, and leave no process behind."""

import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, TypeVar

import psutil

from caveat.core.errors import CaveatError, first_line

_T = TypeVar("_T")

_LEAST_RESERVE, _MOST_RESERVE = 2.0, 15.0  # seconds of a time-out, for the process to start and to end
_LEAST_SECONDS_TO_UNWIND, _MOST_SECONDS_TO_UNWIND = 0.3, 10.0
_SECONDS_BETWEEN_LOOKS = 0.05  # On Windows, Ctrl+C does not interrupt a wait.


class OutOfTime(CaveatError):
    """The work was not done by the deadline."""


class Deadline:
    """Work runs on another thread, so that this one can answer even if that never returns."""

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout  # the agent's, in seconds. It may be set again once it is known.
        self._start, self._work = time.monotonic(), list[Future[Any]]()
        self._earlier_children = set(psutil.Process().children(recursive=True))

    def seconds_left(self) -> float:
        reserve = min(max(self.timeout / 8, _LEAST_RESERVE), _MOST_RESERVE, self.timeout / 2)
        return max(self._start + self.timeout - reserve - time.monotonic(), 0.0)

    def has_passed(self) -> bool:
        return not self.seconds_left()

    def run(self, work: Callable[[], _T]) -> _T:
        result = Future[_T]()

        def call() -> None:
            try:
                result.set_result(work())
            except Exception as error:
                result.set_exception(error)
            except BaseException as error:  # A panic in a library that is written in Rust is no Exception.
                result.set_exception(CaveatError(first_line(error)))

        self.track(result)
        threading.Thread(target=call, name="hook", daemon=True).start()
        while not (result.done() or self.has_passed()):
            wait([result], _SECONDS_BETWEEN_LOOKS)
        if not result.done() or (result.exception() and self.has_passed()):
            raise OutOfTime(f"the hook ran out of its {self.timeout:g} s")
        return result.result()

    def track(self, work: Future[Any]) -> None:
        """Have `finish` look after work on some other thread as well."""
        self._work.append(work)

    def _children(self) -> set[psutil.Process]:
        return set(psutil.Process().children(recursive=True)) - self._earlier_children

    def _kill_children(self) -> None:
        """They are stopped first, so that none starts another that would be missed."""
        for end in (psutil.Process.suspend, psutil.Process.kill):
            for child in self._children():
                with suppress(psutil.NoSuchProcess, psutil.AccessDenied):  # It is ending already.
                    end(child)

    def finish(self, status: int) -> None:
        """Call this after answering. If work is still stuck, it ends the process with this status.

        Python would otherwise wait at exit for the threads of checkers and downloads.
        """
        least = min(_LEAST_SECONDS_TO_UNWIND, self.timeout / 8)
        end = time.monotonic() + max(min(self.seconds_left(), _MOST_SECONDS_TO_UNWIND), least)
        while (is_busy := bool(wait(self._work, _SECONDS_BETWEEN_LOOKS).not_done)) and time.monotonic() < end:
            self._kill_children()  # Work that waits for a checker or for git can then unwind.
        self._kill_children()
        if is_busy:
            try:
                sys.stdout.flush()
            finally:
                os._exit(status)
