"""The one thread that touches the model: it loads it, completes and checks, and frees it when idle."""

import gc
import logging
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Protocol

from caveat.core import memory
from caveat.core.detectors import store
from caveat.core.detectors.card import COMPLETION, REVIEW
from caveat.core.errors import Cancelled, CaveatError, first_line
from caveat.core.evidence.examiner import Examiner
from caveat.core.progress import Progress
from caveat.core.records import NOTHING, Completion
from caveat.core.requests import Request
from caveat.lsp_server.jobs import CheckJob, FixJob, Job
from caveat.lsp_server.settings import Settings

if TYPE_CHECKING:
    from caveat.core.llm.model import Model
    from caveat.core.pipelines.completion import Completer
    from caveat.core.pipelines.review import Reviewer

log = logging.getLogger(__name__)

_SECONDS_TO_PREVENT = 2.0


class Listener(Protocol):
    """Called on the worker's thread."""

    def state(self, state: str, message: str) -> None: ...

    def loading(self, stage: str, done: float, total: float) -> None: ...

    def advise(self, message: str) -> None: ...


Loader = Callable[[Settings, Progress], "Model"]


def load(settings: Settings, progress: Progress) -> "Model":
    from caveat.core.llm.hub import fetch

    fetch(settings.model, progress)  # before torch, whose import takes seconds
    progress(f"Loading {settings.model}", 0, 0)
    from caveat.core.llm.load import load_model

    return load_model(settings.model, settings.device, settings.threads, progress)


def _model_key(settings: Settings) -> tuple[str, str, int]:
    return settings.model, settings.device, settings.threads


class Worker:
    """Holds one waiting job at most: a newer one takes its place. Other jobs queue, and give way to it."""

    def __init__(self, settings: Settings, listener: Listener, loader: Loader, examiner: Examiner) -> None:
        self._settings, self._listener, self._loader = settings, listener, loader
        self._examiner = examiner
        self._changed = threading.Condition()
        self._job: Job | None = None
        self._queue: deque[CheckJob | FixJob] = deque()
        self._expected: Request | None = None  # to prepare for, when there is nothing else to do
        self._wanted = False  # the model should be loaded
        self._stale = False  # the settings or the active detector may have changed
        self._stamp = store.choices_stamp()
        self._failed = False
        self._stop_loading = False
        self._model: tuple[tuple[str, str, int], Model] | None = None
        self._completer: Completer | None = None
        self._reviewer: Reviewer | None = None
        threading.Thread(target=self._run, name="model", daemon=True).start()

    @property
    def ready(self) -> bool:
        return self._completer is not None and not self._stale

    def configure(self, settings: Settings) -> None:
        """Also takes up a detector that was switched to meanwhile, by any process."""
        with self._changed:
            old, self._settings = self._settings, settings
            stamp, self._stamp = self._stamp, store.choices_stamp()
            if stamp != self._stamp or (_model_key(old), old.detector) != (
                _model_key(settings),
                settings.detector,
            ):
                self._stale, self._failed = True, False
            self._wanted &= settings.enabled
            if settings != old:  # They may no longer allow that document.
                self._expected = None
            self._changed.notify()

    def warm(self, retry: bool = False) -> None:
        """Have the model loaded. After a failure that takes `retry`, or other settings."""
        self.configure(self._settings)
        with self._changed:
            self._wanted, self._failed = True, self._failed and not retry
            self._changed.notify()

    def stop_loading(self) -> None:
        self._stop_loading = True

    def submit(self, job: Job) -> None:
        with self._changed:
            if self._job:
                self._job.result.set_result(NOTHING)
            self._job, self._expected, self._wanted = job, None, True
            self._changed.notify()

    def enqueue(self, job: CheckJob | FixJob) -> None:
        """Someone waits for a fix, so it goes first."""
        self.warm(retry=True)
        with self._changed:
            (self._queue.appendleft if isinstance(job, FixJob) else self._queue.append)(job)
            self._changed.notify()

    def anticipate(self, request: Request) -> None:
        with self._changed:
            self._expected, self._wanted = request, True
            self._changed.notify()

    def _needs_loading(self) -> bool:
        return self._wanted and not self._failed and not self.ready

    def _run(self) -> None:
        while True:
            with self._changed:
                idle = self._settings.unload_after * 60 if self._model else 0
                work = self._job or self._queue or self._expected or self._needs_loading()
                busy = work or self._changed.wait(idle or None)
                self._wanted &= bool(busy)
                job = None
                if not self._needs_loading():
                    job, self._job = self._job, None
            if not busy:
                self._unload()
                self._examiner.close()
                self._listener.state("idle", "The model was unloaded after a long idle time.")
            elif job:
                job.result.set_result(self._complete(job))
            elif self._needs_loading():
                self._load()
            elif self._queue:
                self._go_on(self._queue[0])
            elif expected := self._expected:
                self._prepare(expected)

    def _unload(self) -> None:
        self._completer = self._reviewer = self._model = None
        gc.collect()
        memory.release()

    def _load(self) -> None:
        with self._changed:
            settings, self._stale, self._stop_loading, self._completer = self._settings, False, False, None
            self._reviewer = None

        def progress(stage: str, done: float, total: float) -> None:
            if self._stop_loading or not self._wanted or _model_key(self._settings) != _model_key(settings):
                raise Cancelled
            self._listener.loading(stage, done, total)

        try:
            if self._model is None or self._model[0] != _model_key(settings):
                self._unload()
                self._model = _model_key(settings), self._loader(settings, progress)
            from caveat.core.detectors.choice import detector_for
            from caveat.core.pipelines.completion import Completer

            model = self._model[1]
            detector = detector_for(model, store.named_for(COMPLETION, settings.detector))
            completer = self._completer = Completer(model, detector)
        except Cancelled:
            self._failed = self._stop_loading
            self._listener.state("idle", "Loading was cancelled.")
        except Exception as error:
            self._failed = not self._stale
            self._report(error)
        else:
            self._say_ready(completer)
            if advice := completer.advice():
                self._listener.advise(advice)

    def _complete(self, job: Job) -> Completion:
        completer = self._completer
        if completer is None or job.cancelled.is_set():
            return NOTHING
        self._listener.state("thinking", "")
        try:
            completion = completer.complete(job.request, job.cancelled.is_set)
            completion = self._prevented(completer, job, completion)
        except Cancelled:
            completion = NOTHING
        except Exception as error:
            self._report(error)
            return NOTHING
        self._say_ready(completer)
        return completion

    def _prevented(self, completer: "Completer", job: Job, completion: Completion) -> Completion:
        from caveat.core.pipelines.prevention import may_invent, prevented

        if job.origin and may_invent(job.request, completion):
            with suppress(CaveatError):  # The user hears of an unusable Python once the lines are accepted.
                return prevented(
                    completer,
                    job.request,
                    completion,
                    self._examiner,
                    job.origin,
                    _SECONDS_TO_PREVENT,
                    job.cancelled.is_set,
                )
        return completion

    def _go_on(self, job: CheckJob | FixJob) -> None:
        def stop() -> bool:
            return job.cancelled.is_set() or self._job is not None or self._stale or self._queue[0] is not job

        failure = ""
        try:
            if self._completer is None or (self._stale and not self._needs_loading()):
                raise CaveatError("nothing is checked: the model is not loaded")
            from caveat.core.detectors.choice import detector_for
            from caveat.core.pipelines.review import Reviewer

            if isinstance(job, FixJob):
                job.go_on(self._completer, stop)
            else:
                model, name = self._completer.model, store.named_for(REVIEW, self._settings.detector)
                self._reviewer = self._reviewer or Reviewer(
                    model, detector_for(model, name, REVIEW), self._examiner
                )
                job.go_on(self._reviewer, stop)
        except Cancelled:
            if not job.cancelled.is_set():
                return
        except Exception as error:
            failure = first_line(error)
        with self._changed:
            self._queue.remove(job)
        job.result.set_result(failure)

    def _prepare(self, request: Request) -> None:
        try:
            if self._completer:
                self._completer.prepare(request, lambda: self._expected is not request)
        except Cancelled:
            pass
        except Exception as error:
            self._report(error)
        with self._changed:
            if self._expected is request:
                self._expected = None

    def _say_ready(self, completer: "Completer") -> None:
        self._listener.state(
            "ready", f"{completer.model.identity.name} with the detector {completer.detector.name}"
        )

    def _report(self, error: Exception) -> None:
        if isinstance(error, CaveatError):
            self._listener.state("failed", str(error))
        else:
            log.exception("unexpected error")
            self._listener.state("failed", first_line(error))
