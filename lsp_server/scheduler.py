"""Give one task at a time its turn, the most urgent first. It knows nothing of what they do.

Each task that has begun has a thread, which serves as a coroutine: between two passes or layers of the model
it calls `should_stop`, and waits there while more urgent tasks run. So a task that gives way loses nothing.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Generic, TypeVar

from caveat.core.errors import Cancelled, CaveatError, first_line

_T = TypeVar("_T")


class Priority(IntEnum):
    """The most urgent first."""

    LOAD = 0
    COMPLETION = 1
    NEXT_EDIT = 2
    FIX = 3
    NEXT_PART = 4  # of a suggestion, in case it is accepted
    PREFETCH = 5
    BACKGROUND = 6


# Only the newest of these is wanted, so no queue of them can build.
_REPLACED = (Priority.LOAD, Priority.COMPLETION, Priority.NEXT_EDIT, Priority.NEXT_PART, Priority.PREFETCH)


@dataclass(eq=False)
class Task(Generic[_T]):
    """`run` gets a function that says whether the task was cancelled, and then raises Cancelled."""

    priority: Priority
    run: Callable[[Callable[[], bool]], _T]
    cancelled: threading.Event = field(default_factory=threading.Event)
    result: Future[_T | None] = field(default_factory=Future)  # None if it was cancelled
    begun: bool = False


class Scheduler:
    def __init__(self, idle_seconds: Callable[[], float | None], on_idle: Callable[[], None]) -> None:
        """`on_idle` is run as a task after `idle_seconds()` with no other; None means never."""
        self._idle_seconds, self._on_idle = idle_seconds, on_idle
        self._changed = threading.Condition()
        self._tasks: list[Task[Any]] = []
        self._running: Task[Any] | None = None
        self._threads = ThreadPoolExecutor(4 * len(Priority), "model")
        self._idle: threading.Timer | None = None

    def submit(self, task: Task[_T]) -> Task[_T]:
        task.result.set_running_or_notify_cancel()  # From now on only this class settles it.
        with self._changed:
            if task.priority in _REPLACED:
                self.cancel(task.priority)
            self._tasks = [*self._tasks, task]
            if self._running is None:
                self._pass_the_turn()
                self.restart_idle_time()
        return task

    def cancel(self, *priorities: Priority) -> None:
        for task in self._tasks:
            if task.priority in priorities:
                task.cancelled.set()

    def restart_idle_time(self) -> None:
        with self._changed:
            if self._idle:
                self._idle.cancel()
            if not self._tasks and (seconds := self._idle_seconds()) is not None:
                self._idle = threading.Timer(
                    seconds, self.submit, [Task(Priority.BACKGROUND, lambda _: self._on_idle())]
                )
                self._idle.daemon = True
                self._idle.start()

    def _pass_the_turn(self) -> None:
        """A cancelled task goes first: it ends at once, and may hold a cache that the next one needs."""
        task = min(self._tasks, key=lambda task: (not task.cancelled.is_set(), task.priority), default=None)
        if task is not self._running:
            self._running = task
            self._changed.notify_all()
            if task and not task.begun:
                task.begun = True
                self._threads.submit(self._run, task)

    def _run(self, task: Task[Any]) -> None:
        own_thread = threading.current_thread()  # A download may ask from others, which go on.

        def should_stop() -> bool:
            with self._changed:
                if threading.current_thread() is own_thread and not task.cancelled.is_set():
                    self._pass_the_turn()
                    self._changed.wait_for(lambda: self._running is task)
            return task.cancelled.is_set()

        try:
            task.result.set_result(None if task.cancelled.is_set() else task.run(should_stop))
        except Cancelled:
            task.result.set_result(None)
        except Exception as error:
            task.result.set_exception(error)
        except BaseException as error:  # A panic in a library that is written in Rust is no Exception.
            task.result.set_exception(CaveatError(first_line(error)))
        with self._changed:
            self._tasks = [other for other in self._tasks if other is not task]
            self._pass_the_turn()
            self.restart_idle_time()
