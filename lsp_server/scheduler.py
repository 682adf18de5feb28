"""Run tasks one at a time on one thread, the most urgent first. It knows nothing of what they do."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Generic, TypeVar

from caveat.core.errors import Cancelled, CaveatError, first_line

_T = TypeVar("_T")


class Priority(IntEnum):
    """The most urgent first."""

    LOAD = 0
    COMPLETION = 1
    FIX = 2
    NEXT_PART = 3  # of a suggestion, in case it is accepted
    CHECK = 4
    PREFETCH = 5


# Only the newest of these is wanted, so no queue of them can build.
_REPLACED = (Priority.LOAD, Priority.COMPLETION, Priority.NEXT_PART, Priority.PREFETCH)


@dataclass(eq=False)
class Task(Generic[_T]):
    """`run` gets a function that says when to stop, and then raises Cancelled.

    A task that only gave way to a more urgent one is run again later, so it should keep what it has done.
    """

    priority: Priority
    run: Callable[[Callable[[], bool]], _T]
    cancelled: threading.Event = field(default_factory=threading.Event)
    result: Future[_T | None] = field(default_factory=Future)  # None if it was cancelled


class Scheduler:
    def __init__(self, idle_seconds: Callable[[], float | None], on_idle: Callable[[], None]) -> None:
        """`on_idle` is called on the same thread after `idle_seconds()` with no task; None means never."""
        self._idle_seconds, self._on_idle = idle_seconds, on_idle
        self._changed = threading.Condition()
        self._tasks: list[Task[Any]] = []  # in the order of their turns
        threading.Thread(target=self._run, name="model", daemon=True).start()

    def submit(self, task: Task[_T]) -> Task[_T]:
        task.result.set_running_or_notify_cancel()  # From now on only this class settles it.
        with self._changed:
            if task.priority in _REPLACED:
                self.cancel(task.priority)
            self._tasks = sorted([*self._tasks, task], key=lambda queued: queued.priority)
            self._changed.notify()
        return task

    def cancel(self, *priorities: Priority) -> None:
        for task in self._tasks:
            if task.priority in priorities:
                task.cancelled.set()

    def restart_idle_time(self) -> None:
        with self._changed:
            self._changed.notify()

    def _run(self) -> None:
        while True:
            with self._changed:
                woken = self._tasks or self._changed.wait(self._idle_seconds())
                task = next(iter(self._tasks), None)
            if task:
                self._give_a_turn(task)
            elif not woken:
                self._on_idle()

    def _give_a_turn(self, task: Task[Any]) -> None:
        def should_stop() -> bool:
            return task.cancelled.is_set() or self._tasks[0] is not task

        try:
            task.result.set_result(None if task.cancelled.is_set() else task.run(should_stop))
        except Cancelled:
            return  # It waits for another turn, which ends it if it was cancelled.
        except Exception as error:
            task.result.set_exception(error)
        except BaseException as error:  # A panic in a library that is written in Rust is no Exception.
            task.result.set_exception(CaveatError(first_line(error)))
        with self._changed:
            self._tasks = [other for other in self._tasks if other is not task]
