"""The one facade. The Python API, the command line and the server all complete and check through it."""

import gc
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from caveat.core import memory
from caveat.core.context.projects import Projects
from caveat.core.detectors import store
from caveat.core.detectors.card import COMPLETION, DEFECT, REVIEW, read_card
from caveat.core.detectors.choice import detector_for
from caveat.core.detectors.detector import Detector
from caveat.core.errors import CaveatError
from caveat.core.evidence.checker_pool import CheckerPool
from caveat.core.llm.choice import chosen_model
from caveat.core.llm.load import load_model
from caveat.core.llm.model import Model
from caveat.core.pipelines.completion import Completer
from caveat.core.pipelines.fixes import Fixer
from caveat.core.pipelines.prevention import may_invent, redecode_unknown_names
from caveat.core.pipelines.review import Reviewer
from caveat.core.pipelines.windows import Windows
from caveat.core.progress import Progress, Warn, never, silent
from caveat.core.prompt.layouts import LAYOUTS
from caveat.core.records import Completion, Fix, ScoredLine, Unchecked
from caveat.core.requests import (
    EVIDENCE_SECONDS,
    Check,
    EvidenceRequest,
    FixRequest,
    ModelOptions,
    Origin,
    Request,
    Scope,
)
from caveat.core.storage import first_time
from caveat.core.syntax.languages import Language
from caveat.core.threads import one_blas_thread

Loader = Callable[[ModelOptions, Progress, Warn], Model]

_SECONDS_IN_A_HURRY = 2.0
_SECONDS_WHILE_TYPING = 0.15  # A checker that takes longer is not waited for.


def load(options: ModelOptions, progress: Progress, warn: Warn) -> Model:
    return load_model(options.name, options.device, options.threads, progress, warn, options.infill)


@dataclass(frozen=True)
class _Chosen:
    stamp: Hashable  # changes when another detector would be chosen
    detector: Detector


class Engine:
    """Owns a model, its detectors, the projects' indexes and the examiner. Call `load` first.

    One thread at a time may use it, except for `projects`, `examiner` and `warm_evidence`.
    """

    def __init__(
        self, warn: Warn, checker_pool: CheckerPool | None = None, loader: Loader | None = None
    ) -> None:
        self.checker_pool = checker_pool or CheckerPool(warn)
        self.projects = Projects(warn)
        self._windows = Windows(self.projects)
        self._warn, self._loader = warn, loader or load
        self._loaded: tuple[ModelOptions, Model] | None = None
        self._detectors: dict[str, _Chosen] = {}
        self._path = ""
        self._names: dict[str, str | None] = {}

    @property
    def loaded(self) -> bool:
        return self._loaded is not None

    @property
    def model(self) -> Model:
        if self._loaded is None:
            raise CaveatError("the model is not loaded")
        return self._loaded[1]

    def load(
        self,
        options: ModelOptions,
        detector: str | None = None,
        role: str | None = None,
        progress: Progress = silent,
    ) -> None:
        """Have this model loaded; it is kept if it is already. An exception from `progress` stops the load.

        The named detector serves `role`, and is refused if it has another. With no role, it serves its own,
        and so does a defect detector.
        """
        own_role = read_card(store.find(detector)).role if detector else None  # before any download
        self._names = {role if role and own_role != DEFECT else own_role: detector} if own_role else {}
        options = replace(options, name=options.name or chosen_model())
        if self._loaded is None or self._loaded[0] != options:
            self._free_model()
            self._loaded = options, self._loader(options, progress, self._warn)

    def unload(self) -> None:
        """Free the memory of the model and the indexes, and end the checkers' processes."""
        self.projects.close()
        self._free_model()
        self.checker_pool.close()

    def _free_model(self) -> None:
        if self._loaded:
            self._loaded, self._detectors = None, {}
            gc.collect()
            memory.release()

    def detector(self, role: str) -> Detector:
        """The named one, or else the one active for the last request's file. Any process may switch that."""
        name = self._names.get(role)
        stamp = store.stamp(name), () if name else store.projects_around(self._path)
        if role not in self._detectors or self._detectors[role].stamp != stamp:
            self._detectors[role] = _Chosen(stamp, detector_for(self.model, name, role, self._path))
        return self._detectors[role].detector

    def advice(self) -> str | None:
        """What the user should be told about this model and its detector, the first time only."""
        identity, detector = self.model.identity, self.detector(COMPLETION)
        if not LAYOUTS[detector.card.layout].uses_project:
            newer = store.shipped_for(identity, COMPLETION).name
            if first_time(f"layout-{detector.card.weights_sha256[:16]}"):
                return (
                    f"the detector {detector.name} was fitted on prompts of one file, so suggestions do not "
                    "draw on your project, and squiggles mark lines that differ, not lines that are broken. "
                    f"`caveat detectors use {newer}` switches to one that does, and "
                    "`caveat train` then refines that."
                )
        elif detector.card.model is None and first_time(f"generic-{identity.fingerprint}"):
            return f"using the generic detector; `caveat train` can fit one to {identity.name}."
        return None

    def _completer(self, scope: Scope) -> Completer:
        self._path = scope.path
        return Completer(self.model, self.detector(COMPLETION), self._windows, self.detector(DEFECT))

    def complete(self, request: Request, cancelled: Callable[[], bool] = never) -> Completion:
        """With an origin in the request, lines get their evidence, and invented members are replaced."""
        with one_blas_thread():
            completer = self._completer(request.scope)
            completion = completer.complete(request, cancelled)
            if request.origin is None:
                return completion
            if not request.interactive:
                return redecode_unknown_names(
                    completer, request, completion, self.checker_pool, EVIDENCE_SECONDS, cancelled
                )
            # Finding the precedents scans the file, which a completion that names no member can spare.
            if may_invent(completion) and (
                not request.automatic
                or may_invent(completion, self.checker_pool.verified_names(request.origin.path))
            ):
                seconds = _SECONDS_WHILE_TYPING if request.automatic else _SECONDS_IN_A_HURRY
                with suppress(CaveatError):  # The user hears of an unusable Python when accepting the lines.
                    return redecode_unknown_names(
                        completer, request, completion, self.checker_pool, seconds, cancelled
                    )
            return completion

    def check(
        self, check: Check, unchecked: Callable[[Unchecked], object], cancelled: Callable[[], bool] = never
    ) -> Iterator[list[ScoredLine]]:
        """The lines of code, a chunk at a time. `unchecked` hears of evidence that could not be had."""
        with one_blas_thread():
            self._path = check.scope.path
            project = self.projects.project(check.scope, check.language, wait=not check.interactive)
            reviewer = Reviewer(
                self.model, self.detector(REVIEW), self.checker_pool, self.detector(DEFECT), project
            )
            yield from reviewer.check(check, cancelled, unchecked)

    def fixes(self, request: FixRequest, cancelled: Callable[[], bool] = never) -> list[Fix]:
        with one_blas_thread():
            return Fixer(self._completer(request.scope), cancelled, self.checker_pool).fixes(request)

    def prefill(self, request: Request, editing: bool, cancelled: Callable[[], bool] = never) -> None:
        """Read what a request here, or a few lines on, would have to read first."""
        self._completer(request.scope).prefill(request, editing, cancelled)

    def warm_evidence(self, text: str, language: Language, origin: Origin | None) -> None:
        """Have the text's checker start, and read its imports meanwhile. Returns at once."""
        if origin:
            self.checker_pool.warm(
                EvidenceRequest(text, language.name, origin, (0,), EVIDENCE_SECONDS, reviewed=True)
            )
