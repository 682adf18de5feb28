"""Keep a checker's processes: started when needed, told of changed files, and stopped when idle."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from caveat.core.errors import first_line
from caveat.core.evidence.check_context import Checker
from caveat.core.evidence.project import Project, own_repository
from caveat.core.evidence.providers.base import CheckerFailed, Launch, Provider
from caveat.core.evidence.withheld import Withheld
from caveat.core.files.git import GitFailed
from caveat.core.records import LATE
from caveat.core.syntax.languages import named

_T = TypeVar("_T")

IDLE_SECONDS = 600.0
_MOST_PROCESSES = 3  # of one checker, each for another project


@dataclass(frozen=True)
class Session:
    launch: Launch
    project: Project
    provider: Provider
    withheld: Withheld
    changed: set[Path] = field(default_factory=set)  # since it started


class Sessions:
    """One checker's. It has a thread of its own, so that a slow checker holds up no other language."""

    def __init__(self, checker: Checker) -> None:
        self._checker, self._thread = checker, ThreadPoolExecutor(1, checker.name)
        self._running: list[Session] = []  # the last used last
        self._idle: threading.Timer | None = None
        self._work: Future[object] | None = None
        self._closings = 0

    @property
    def busy(self) -> bool:
        return self._work is not None and not self._work.done()

    def submit(self, work: Callable[[], _T]) -> Future[_T]:
        if self._idle:
            self._idle.cancel()
        self._idle = threading.Timer(IDLE_SECONDS, self.close)
        self._idle.daemon = True
        self._idle.start()
        self._work = future = self._thread.submit(work)  # type: ignore[assignment]
        return future

    def run(self, launch: Launch, path: Path, work: Callable[[Session], _T]) -> _T:
        """For submitted work on the text of that file. A process that fails is replaced, once."""
        closings, was_running = self._closings, any(session.launch == launch for session in self._running)
        try:
            return self._run(launch, path, work)
        except CheckerFailed as failure:
            if self._closings != closings or (failure.cause == LATE and not was_running):
                raise
            return self._run(launch, path, work)

    def _current(self, launch: Launch, path: Path) -> Session:
        session = next((session for session in self._running if session.launch == launch), None)
        if session and any(changes := session.project.changes()):
            session.changed.update(*changes)
            session.provider.files_changed(*changes)
        if session and self._checker.rereads_late and session.changed - {path}:
            self._running = [other for other in self._running if other is not session]
            session.provider.close()
            session = None
        return session or self._start(launch)

    def _run(self, launch: Launch, path: Path, work: Callable[[Session], _T]) -> _T:
        session = self._current(launch, path)
        self._running = [*(other for other in self._running if other is not session), session]
        while len(self._running) > _MOST_PROCESSES:
            self._running.pop(0).provider.close()
        try:
            return work(session)
        except GitFailed as error:
            raise CheckerFailed(f"it cannot be told which files git ignores: {error}") from error
        except CheckerFailed:
            self._running = [other for other in self._running if other is not session]
            session.provider.close()
            raise

    def _start(self, launch: Launch) -> Session:
        checker = self._checker
        suffixes = [suffix for name in checker.languages for suffix in named(name).suffixes.split()]
        try:
            provider = checker.provider(launch)
        except OSError as error:
            raise CheckerFailed(f"{checker.name} cannot be started: {first_line(error)}") from error
        withheld = Withheld(own_repository(launch.real_root) or launch.real_root, suffixes)
        return Session(launch, Project(launch.root, (*suffixes, *checker.marks)), provider, withheld)

    def close(self) -> None:
        """Any thread may call this. The next work starts a new process."""
        self._closings += 1
        running, self._running = self._running, []
        for session in running:
            session.provider.close()
