"""Keep the models loaded that the settings want, run the engine's work as tasks, and report its state."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from caveat.core.detectors import store
from caveat.core.detectors.card import MODEL
from caveat.core.engine import Engine
from caveat.core.errors import Cancelled, CaveatError, first_line
from caveat.core.llm.choice import choice_stamp
from caveat.core.progress import Progress, never, silent
from caveat.core.records import NOTHING, Completion
from caveat.core.requests import NONE, ModelOptions, Request
from caveat.lsp_server.reporter import Reporter
from caveat.lsp_server.scheduler import Priority, Scheduler, Task
from caveat.lsp_server.settings import Settings

log = logging.getLogger(__name__)

_T = TypeVar("_T")


@dataclass(frozen=True)
class _Setup:
    """All that a load depends on."""

    models: ModelOptions
    choices: tuple[Path, int]  # changes when any process switches detectors
    model_choice: int  # and this when it switches models


class Session:
    def __init__(self, engine: Engine, settings: Settings, reporter: Reporter) -> None:
        self._engine, self._settings, self._reporter = engine, settings, reporter
        self._loaded: _Setup | None = None
        self._failed: _Setup | None = None  # It is not tried again until the user asks, or it changes.
        self._large_tried: _Setup | None = None
        self._large, self._about = NONE, ""  # the large model once it is loaded; and the status when ready
        self.failure = ""  # why the last load or completion failed
        self._next: tuple[_Setup, Request, Task[Completion | None]] | None = None
        self._scheduler = Scheduler(self._idle_seconds, self._unload)

    @property
    def _wanted(self) -> _Setup:
        return _Setup(self._settings.model_options, store.stamp(), choice_stamp())

    @property
    def ready(self) -> bool:
        return self._loaded == self._wanted

    @property
    def models(self) -> ModelOptions:
        """For a task's requests. The small model stands in until the large one is loaded."""
        return replace(self._settings.model_options, large=self._large)

    @property
    def has_large_model(self) -> bool:
        """Whether one is loaded."""
        return self._large != NONE

    def configure(self, settings: Settings) -> None:
        self._settings = settings
        self._scheduler.cancel(
            Priority.PREFETCH, Priority.NEXT_PART
        )  # They may no longer allow that document.
        self._scheduler.restart_idle_time()

    def warm(self, retry: bool = False) -> None:
        """Have the models loaded. After a failure that takes `retry`, or other settings."""
        if retry:
            self._failed = None
        if self._wanted not in (self._loaded, self._failed):
            self._scheduler.submit(Task(Priority.LOAD, lambda _: self._load()))

    def refresh(self) -> None:
        """Take up a detector that was switched to, if the model is in use."""
        if self._engine.models:
            self.warm()

    def stop_loading(self) -> None:
        self._failed = self._wanted

    def submit(self, priority: Priority, work: Callable[[Callable[[], bool]], _T]) -> Task[_T]:
        """Work on the loaded engine that the user has asked for. Its failure is the task's."""

        def run(should_stop: Callable[[], bool]) -> _T:
            if not self._load():
                raise CaveatError(f"nothing is checked: {self.failure or 'the model is not loaded'}")
            if priority == Priority.BACKGROUND:
                self._load_large(should_stop)
            return work(should_stop)

        self.warm(retry=True)
        if priority == Priority.FIX:  # They would keep the cache that this needs.
            self._scheduler.cancel(Priority.PREFETCH, Priority.NEXT_PART)
        return self._scheduler.submit(Task(priority, run))

    def _complete(
        self, request: Request, should_stop: Callable[[], bool], progress: Progress = silent
    ) -> Completion:
        return self._engine.complete(replace(request, models=self.models), should_stop, progress)

    def complete(self, request: Request, progress: Progress = silent) -> Task[Completion]:
        def run(should_stop: Callable[[], bool]) -> Completion:
            if not self._load():
                return NOTHING
            self._reporter.state("thinking", "")
            try:
                completion = self._complete(request, should_stop, progress)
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
            return self._complete(request, should_stop) if self.ready else None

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
                    self._engine.prefill(replace(request, models=self.models), editing, should_stop)
            except Cancelled:
                raise
            except Exception as error:
                self._report(error)

        self._scheduler.submit(Task(Priority.PREFETCH, run))

    def _load(self) -> bool:
        """Returns whether the small model is ready. Only the user, or a change of settings, stops a load."""
        while (setup := self._wanted) not in (self._loaded, self._failed) and self._settings.enabled:
            self._load_small(setup)
        return setup == self._loaded

    def _progress(self, setup: _Setup, should_stop: Callable[[], bool] = never) -> Progress:
        def progress(stage: str, done: float, total: float) -> None:
            outdated = should_stop() or self._settings.model_options != setup.models
            if outdated or self._failed == setup or not self._settings.enabled:
                raise Cancelled
            self._reporter.loading(stage, done, total)

        return progress

    def _load_small(self, setup: _Setup) -> None:
        self._loaded, self._failed, self._large_tried, self._large = None, None, None, NONE
        try:
            served = self._engine.models.served(setup.models, False, MODEL, progress=self._progress(setup))
        except Cancelled:
            self._reporter.state("idle", "Loading was cancelled.")
        except Exception as error:
            self._failed = setup
            self._report(error, " To go back, empty the setting `model`." if setup.models.name else "")
        else:
            self._loaded = setup
            self._about = f"{served.names.model} with the detector {served.detectors.completion.name}"
            self._say_ready()
            if advice := self._engine.advice(served):
                self._reporter.advise(advice)
            self._scheduler.submit(Task(Priority.BACKGROUND, self._load_large))

    def _load_large(self, should_stop: Callable[[], bool]) -> None:
        """Typing goes on meanwhile, since it may have to be downloaded."""
        if (setup := self._loaded) is None or setup == self._large_tried:
            return
        self._large_tried = setup
        try:
            served = self._engine.models.served(
                setup.models, True, MODEL, "", self._progress(setup, should_stop)
            )
        except Cancelled:
            self._large_tried = None if should_stop() else self._large_tried  # Only its task was cancelled.
        except Exception as error:
            self._reporter.advise(f"the small model stands in for the large one: {first_line(error)}")
        else:
            if served.names.large_model is None:
                self._engine.models.clear(True)
                if not setup.models.large:
                    self._reporter.no_large_model()
                return
            if setup == self._loaded:
                self._large = setup.models.large
                self._about += f", and {served.names.large_model} for blocks and checks"
        if self._loaded:
            self._say_ready()

    def _idle_seconds(self) -> float | None:
        return (
            60 * self._settings.unload_after if self._engine.models and self._settings.unload_after else None
        )

    def _unload(self) -> None:
        self._loaded = None
        self._engine.unload()
        self._reporter.state("idle", "The model was unloaded after a long idle time.")

    def _say_ready(self) -> None:
        self.failure = ""
        self._reporter.state("ready", self._about)

    def _report(self, error: Exception, advice: str = "") -> None:
        if not isinstance(error, CaveatError):
            log.exception("unexpected error")
        self.failure = str(error) if isinstance(error, CaveatError) else first_line(error)
        self._reporter.state("failed", f"{self.failure}.{advice}" if advice else self.failure)
