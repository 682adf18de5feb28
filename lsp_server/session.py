"""Keep the engine as the settings want it, run its work on the scheduler's thread, and report its state."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from caveat.core.detectors import store
from caveat.core.detectors.card import COMPLETION
from caveat.core.engine import Engine
from caveat.core.errors import Cancelled, CaveatError, first_line
from caveat.core.llm.choice import choice_stamp
from caveat.core.records import NOTHING, Completion
from caveat.core.requests import ModelOptions, Request
from caveat.lsp_server.reporter import Reporter
from caveat.lsp_server.scheduler import Priority, Scheduler, Task
from caveat.lsp_server.settings import Settings

log = logging.getLogger(__name__)

_T = TypeVar("_T")


@dataclass(frozen=True)
class _Setup:
    """All that a load depends on."""

    model: ModelOptions
    detector: str
    choices: tuple[Path, int]  # changes when any process switches detectors
    model_choice: int  # and this when it switches models


class Session:
    def __init__(self, engine: Engine, settings: Settings, reporter: Reporter) -> None:
        self._engine, self._settings, self._reporter = engine, settings, reporter
        self._loaded: _Setup | None = None
        self._failed: _Setup | None = None  # It is not tried again until the user asks, or it changes.
        self._next: tuple[_Setup, Request, Task[Completion | None]] | None = None
        self._scheduler = Scheduler(self._idle_seconds, self._unload)

    @property
    def _wanted(self) -> _Setup:
        return _Setup(self._settings.model_options, self._settings.detector, store.stamp(), choice_stamp())

    @property
    def ready(self) -> bool:
        return self._loaded == self._wanted

    def configure(self, settings: Settings) -> None:
        self._settings = settings
        self._scheduler.cancel(
            Priority.PREFETCH, Priority.NEXT_PART
        )  # They may no longer allow that document.
        self._scheduler.restart_idle_time()

    def warm(self, retry: bool = False) -> None:
        """Have the model loaded. After a failure that takes `retry`, or other settings."""
        if retry:
            self._failed = None
        if self._wanted not in (self._loaded, self._failed):
            self._scheduler.submit(Task(Priority.LOAD, lambda _: self._load()))

    def refresh(self) -> None:
        """Take up a detector that was switched to, if the model is in use."""
        if self._engine.loaded:
            self.warm()

    def stop_loading(self) -> None:
        self._failed = self._wanted

    def submit(self, priority: Priority, work: Callable[[Callable[[], bool]], _T]) -> Task[_T]:
        """Work on the loaded engine that the user has asked for. Its failure is the task's."""

        def run(should_stop: Callable[[], bool]) -> _T:
            if not self._load():
                raise CaveatError("nothing is checked: the model is not loaded")
            return work(should_stop)

        self.warm(retry=True)
        return self._scheduler.submit(Task(priority, run))

    def complete(self, request: Request) -> Task[Completion]:
        def run(should_stop: Callable[[], bool]) -> Completion:
            if not self._load():
                return NOTHING
            self._reporter.state("thinking", "")
            try:
                completion = self._engine.complete(request, should_stop)
            except Cancelled:
                self._say_ready()
                raise
            except Exception as error:
                self._report(error)
                return NOTHING
            self._say_ready()
            return completion

        self._scheduler.cancel(Priority.PREFETCH, Priority.NEXT_PART)
        return self._scheduler.submit(Task(Priority.COMPLETION, run))

    def prepare_next_part(self, request: Request) -> None:
        """Answer the request that would follow an accept, before it comes."""

        def run(should_stop: Callable[[], bool]) -> Completion | None:
            return self._engine.complete(request, should_stop) if self.ready else None

        self._next = self._wanted, request, self._scheduler.submit(Task(Priority.NEXT_PART, run))

    def expects(self, request: Request) -> bool:
        return self._next is not None and self._next[:2] == (self._wanted, request)

    def next_part(self, request: Request) -> Completion | None:
        """None unless it is ready. After a failure the request is made again, and reports that."""
        result = self._next[2].result if self._next and self.expects(request) else None
        return result.result() if result and result.done() and not result.exception() else None

    def prefetch(self, request: Request, editing: bool) -> None:
        def run(should_stop: Callable[[], bool]) -> None:
            try:
                if self._load():
                    self._engine.prefill(request, editing, should_stop)
            except Cancelled:
                raise
            except Exception as error:
                self._report(error)

        self._scheduler.submit(Task(Priority.PREFETCH, run))

    def _load(self) -> bool:
        """Returns whether the engine is ready. Only the user, or a change of settings, stops a load."""
        while (setup := self._wanted) not in (self._loaded, self._failed) and self._settings.enabled:
            self._load_once(setup)
        return setup == self._loaded

    def _load_once(self, setup: _Setup) -> None:
        def progress(stage: str, done: float, total: float) -> None:
            settings = self._settings
            if self._failed == setup or not settings.enabled or settings.model_options != setup.model:
                raise Cancelled
            self._reporter.loading(stage, done, total)

        self._loaded = self._failed = None
        try:
            self._engine.load(setup.model, setup.detector or None, progress=progress)
            advice = self._engine.advice()  # This loads the detector.
        except Cancelled:
            self._reporter.state("idle", "Loading was cancelled.")
        except Exception as error:
            self._failed = setup
            self._report(error)
        else:
            self._loaded = setup
            self._say_ready()
            if advice:
                self._reporter.advise(advice)

    def _idle_seconds(self) -> float | None:
        return (
            60 * self._settings.unload_after if self._engine.loaded and self._settings.unload_after else None
        )

    def _unload(self) -> None:
        self._loaded = None
        self._engine.unload()
        self._reporter.state("idle", "The model was unloaded after a long idle time.")

    def _say_ready(self) -> None:
        model, detector = self._engine.model.identity.name, self._engine.detector(COMPLETION).name
        self._reporter.state("ready", f"{model} with the detector {detector}")

    def _report(self, error: Exception) -> None:
        if isinstance(error, CaveatError):
            self._reporter.state("failed", str(error))
        else:
            log.exception("unexpected error")
            self._reporter.state("failed", first_line(error))
