"""The one facade. The Python API, the command line and the server all complete and check through it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from caveat.core.context.projects import Projects
from caveat.core.detectors import store
from caveat.core.detectors.card import COMPLETION, MODEL, OTHERS
from caveat.core.edits.guesses import Guess, ranked
from caveat.core.edits.refusals import Refusals
from caveat.core.errors import CaveatError
from caveat.core.evidence.checker_pool import CheckerPool
from caveat.core.model_pool import Loader, ModelPool, Served
from caveat.core.pipelines.completion import Completer
from caveat.core.pipelines.fixes import Fixer
from caveat.core.pipelines.next_edits import situation_of, with_complaints, with_preferences
from caveat.core.pipelines.prevention import may_invent, redecode_unknown_names
from caveat.core.pipelines.review import Reviewer
from caveat.core.pipelines.windows import Windows
from caveat.core.progress import Progress, Warn, never, silent
from caveat.core.prompt.layouts import LAYOUTS
from caveat.core.records import Completion, Fix, ScoredLine, Unchecked
from caveat.core.requests import (
    EVIDENCE_SECONDS,
    NONE,
    Check,
    EvidenceRequest,
    FixRequest,
    ModelOptions,
    NextEditRequest,
    Origin,
    Request,
)
from caveat.core.storage import first_time
from caveat.core.syntax.languages import Language
from caveat.core.threads import one_blas_thread

_SECONDS_IN_AN_EDITOR = 2.0
_SECONDS_WHILE_TYPING = 0.15  # A checker that takes longer is not waited for.


class Engine:
    """Owns the loaded models, the projects' indexes and the checkers. Each request names what it needs.

    One thread at a time may use it, except for `projects`, `checker_pool` and `warm_evidence`. A thread may
    pause inside its `cancelled` function, and another may use the engine meanwhile.
    """

    def __init__(
        self, warn: Warn, checker_pool: CheckerPool | None = None, loader: Loader | None = None
    ) -> None:
        self.checker_pool = checker_pool or CheckerPool(warn)
        self.projects, self.models = Projects(warn), ModelPool(warn, loader)
        self._windows = Windows(self.projects)

    def resolve(self, request: Request | Check | FixRequest, progress: Progress = silent) -> Served:
        """The request's model and detectors, loaded if need be. An exception from `progress` stops that.

        The large model takes everything but the completions that nobody asked for.
        """
        large = not (isinstance(request, Request) and request.automatic)
        author = OTHERS if isinstance(request, Check) else MODEL
        return self.models.served(request.models, large, author, request.scope.path, progress)

    def unload(self) -> None:
        """Free the memory of the models and the indexes, and end the checkers' processes."""
        self.projects.close()
        self.models.clear()
        self.checker_pool.close()

    @staticmethod
    def advice(served: Served) -> str | None:
        """What the user should be told about this model and its detector, the first time only."""
        identity, detector = served.model.identity, served.detectors.completion
        if served.functions:
            if served.functions.for_others.card.model is None and first_time(
                f"functions-{identity.fingerprint}"
            ):
                return f"using the generic detector; `caveat train --role defect` can fit {identity.name}'s."
        elif not LAYOUTS[detector.card.layout].uses_project:
            newer = store.shipped_for(identity, COMPLETION).name
            if first_time(f"layout-{detector.card.weights_sha256[:16]}"):
                return (
                    f"the detector {detector.name} was fitted on prompts of one file, so suggestions do not "
                    f"draw on your project. `caveat detectors use {newer}` switches to one that does, and "
                    "`caveat train` then refines that."
                )
        elif detector.card.model is None and first_time(f"generic-{identity.fingerprint}"):
            return f"using the generic detector; `caveat train` can fit one to {identity.name}."
        return None

    def _completer(self, served: Served) -> Completer:
        return Completer(served.model, served.detectors, self._windows, is_large=served.functions is not None)

    def _evidence_seconds(self, request: Request, completion: Completion) -> float:
        """How long to wait for the checker; 0 not to ask it."""
        if request.origin is None:
            return 0
        if not request.interactive:
            return EVIDENCE_SECONDS
        if not may_invent(completion):  # This spares a scan of the file for its verified names.
            return 0
        if not request.automatic:
            return _SECONDS_IN_AN_EDITOR
        verified = self.checker_pool.verified_names(request.origin.path)
        return _SECONDS_WHILE_TYPING if may_invent(completion, verified) else 0

    def complete(
        self, request: Request, cancelled: Callable[[], bool] = never, progress: Progress = silent
    ) -> Completion:
        """With an origin in the request, lines get their evidence, and invented members are replaced.

        The large model also judges its block, except for an editor, which asks once the block is accepted.
        """
        served = self.resolve(request)
        with one_blas_thread():
            if served.functions:
                progress("Reading the code", 0, 0)
            completer = replace(self._completer(served), progress=progress)
            completion = completer.complete(request, cancelled)
            if seconds := self._evidence_seconds(request, completion):
                # An editor's user hears of an unusable Python when accepting the lines.
                with suppress(*([CaveatError] if request.interactive else [])):
                    completion = redecode_unknown_names(
                        completer, request, completion, self.checker_pool, seconds, cancelled
                    )
        if served.functions:  # Its lines' own scores are not good enough for a mark.
            unmarked = (
                replace(line, outranked=True, lacks_verdict=True).with_threshold(line.sensitivity)
                for line in completion.lines
            )
            completion = replace(completion, lines=tuple(unmarked))
            if completion.lines and not request.interactive:
                progress("Judging the block", 0, 0)
                completion = self.with_verdict(request, completion, cancelled)
        return replace(completion, served_by=served.names)

    def with_verdict(
        self, request: Request, block: Completion, cancelled: Callable[[], bool] = never
    ) -> Completion:
        """The block, as the large model judges it in its place."""
        text = request.text[: request.offset] + block.text + request.text[request.offset :]
        rows = [line.record.line - 1 for line in block.lines]
        check = Check(
            text, request.language, request.sensitivity, rows, None, request.scope, request.interactive
        )
        parts = self.check(
            replace(check, models=request.models, generated=block.is_whole),
            lambda gap: None,
            cancelled,
        )
        judged = {line.record.line: line for part in parts for line in part}
        lines = (
            line.with_verdict(judged[line.record.line]) if line.record.line in judged else line
            for line in block.lines
        )
        return replace(block, lines=tuple(lines))

    def check(
        self, check: Check, unchecked: Callable[[Unchecked], object], cancelled: Callable[[], bool] = never
    ) -> Iterator[list[ScoredLine]]:
        """The lines of code, a chunk or a function at a time. `unchecked` hears of missing evidence."""
        served = self.resolve(check)
        with one_blas_thread():
            project = self.projects.project(check.scope, check.language, wait=not check.interactive)
            reviewer = Reviewer(served.model, served.detectors, self.checker_pool, project, served.functions)
            yield from reviewer.check(check, cancelled, unchecked)

    def fixes(self, request: FixRequest, cancelled: Callable[[], bool] = never) -> list[Fix]:
        """The small model chooses among real names. Where none fits, the large one writes the line."""
        small = self.resolve(replace(request, models=replace(request.models, large=NONE)))
        served = self.resolve(request)
        with one_blas_thread():
            fixer = Fixer(self._completer(small), cancelled, self.checker_pool)
            fixes = fixer.fixes(request, with_lines=not served.functions)
            if fixes or request.automatic or not served.functions:
                return fixes
            return replace(fixer, completer=self._completer(served)).fixes(request, with_names=False)

    def meant_name(self, request: FixRequest, cancelled: Callable[[], bool] = never) -> str:
        """For the first finding, by the small model. Empty where it cannot tell."""
        small = self.resolve(replace(request, models=replace(request.models, large=NONE)))
        with one_blas_thread():
            return Fixer(self._completer(small), cancelled).meant_name(request)

    def guess_edits(self, request: NextEditRequest, refusals: Refusals, warn: Warn) -> list[Guess]:
        """By the rules and the checker. Any thread may call this."""
        project = self.projects.project(request.scope, request.language, wait=False)
        return with_complaints(
            ranked(situation_of(request, project, refusals)), request, self.checker_pool, warn
        )

    def judge_edits(
        self, guesses: Sequence[Guess], models: ModelOptions, cancelled: Callable[[], bool] = never
    ) -> list[Guess]:
        """With the small model's say."""
        with one_blas_thread():
            return with_preferences(guesses, self.models.served(models, False, MODEL).model, cancelled)

    def prefill(self, request: Request, editing: bool, cancelled: Callable[[], bool] = never) -> None:
        """Read what a request here, or a few lines on, would have to read first."""
        self._completer(self.resolve(request)).prefill(request, editing, cancelled)

    def warm_evidence(self, text: str, language: Language, origin: Origin | None) -> None:
        """Have the text's checker start, and read its imports meanwhile. Returns at once."""
        if origin:
            self.checker_pool.warm(
                EvidenceRequest(text, language.name, origin, (0,), EVIDENCE_SECONDS, reviewed=True)
            )
