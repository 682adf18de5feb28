"""The facade for completing: text and a cursor in, a completion with its line records out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import accumulate

from caveat.core.belief.verdict import Belief
from caveat.core.detectors.detector import Detector, Doubt
from caveat.core.features.inner import Observer
from caveat.core.features.reading import Reading, read
from caveat.core.features.spans import Span
from caveat.core.llm.model import Model
from caveat.core.llm.network import Prediction
from caveat.core.llm.steering import Steer, free
from caveat.core.llm.window import AHEAD, Window, window_at
from caveat.core.llm.writing import Writing
from caveat.core.records import NOTHING, Completion, ScoredLine
from caveat.core.request import Request
from caveat.core.scoring import Place, scored
from caveat.core.source import indentation, line_start
from caveat.core.storage import first_time
from caveat.core.syntax.suffix import only_closers
from caveat.core.syntax.validity import breaking_line


def window_of(request: Request, ahead: int = 0) -> Window:
    mark = request.text.startswith("\ufeff") and request.offset > 0
    return window_at(request.text[mark:], request.offset - mark, request.language, ahead)


@dataclass(frozen=True)
class Completer:
    model: Model
    detector: Detector

    def advice(self) -> str | None:
        """What the user should be told about this pair, the first time only."""
        if self.detector.card.model is not None or not first_time(
            f"generic-{self.model.identity.fingerprint}"
        ):
            return None
        return f"using the generic detector; `caveat train` can fit one to {self.model.identity.name}."

    def prepare(self, request: Request, cancelled: Callable[[], bool]) -> None:
        """Read what a request here, or a few lines on, would have to read first."""
        for window in dict.fromkeys([window_of(request), window_of(request, AHEAD)]):
            self.model.prefill(window, cancelled)

    def complete(
        self, request: Request, cancelled: Callable[[], bool] = lambda: False, steer: Steer = free
    ) -> Completion:
        """Raises Cancelled soon after `cancelled` turns true."""
        window = window_of(request)
        if request.gate and not only_closers(window.right) and not self.model.vocabulary.infill:
            return NOTHING
        writing = Writing.begin(self.model, window, request.max_lines)
        card = self.detector.card
        observer = Observer(self.model, writing.generation.prompt, card.layers, card.features.inner_names)

        reading: Reading | None = None
        judged: list[tuple[Span, Doubt]] = []
        count = 0

        def reader(prediction: Prediction) -> int | None:
            nonlocal reading, judged, count
            known = len(writing.fitter.lines)
            token = writing.read(observer.narrowed(prediction), steer(writing.generation))
            observer.see(prediction, writing.generation.steps[-1].id)
            lines = len(writing.fitter.lines)
            if token is None or (request.gate and lines > known):
                reading, judged = self._judge(writing, observer)
                count = self._passing(writing, judged) if request.gate else lines
                return token if count == lines else None
            return token

        self.model.decode(writing.generation.prompt, reader, observer.layers, cancelled, observer.attention)
        text = writing.fitter.text_of(count)
        if not text:
            return NOTHING
        believed = zip(judged, self.detector.beliefs(reading) if reading else (), strict=True)
        shown = [
            (span, doubt, belief) for (span, doubt), belief in believed if span.index < count and span.is_code
        ]
        above = accumulate((doubt.risk for _, doubt, _ in shown), max, initial=0.0)
        lines = (self._scored(request, writing, text, *line, next(above)) for line in shown)
        return Completion(text, tuple(lines))

    def _judge(self, writing: Writing, observer: Observer) -> tuple[Reading | None, list[tuple[Span, Doubt]]]:
        reading = read(writing, observer)
        return reading, list(zip(reading.spans, self.detector.judge(reading), strict=True)) if reading else []

    def _passing(self, writing: Writing, judged: list[tuple[Span, Doubt]]) -> int:
        """How many lines come before the first that is over the gate or breaks the syntax."""
        window, fitter = writing.window, writing.fitter
        gate = self.detector.card.thresholds.gate
        # No detector is fitted on comments, so there the model's own probability stands in.
        over = [s.index for s, doubt in judged if (doubt.risk if s.is_code else 1 - s.probability) > gate]
        count = min(over, default=len(fitter.lines))
        broken = breaking_line(window.before, fitter.text_of(count), window.language)
        return count if broken is None else broken

    def _scored(
        self,
        request: Request,
        writing: Writing,
        text: str,
        span: Span,
        doubt: Doubt,
        belief: Belief,
        risk_above: float,
    ) -> ScoredLine:
        window = writing.window
        parts = text.split("\n")
        # Not the window's left part, which lacks a byte-order mark that the editor's columns count.
        left = "" if span.index else request.text[line_start(request.text, request.offset) : request.offset]
        right = window.right if span.index == len(parts) - 1 else ""
        code = span.line.code.rstrip()
        place = Place(
            request.text.count("\n", 0, request.offset) + 1 + span.index,
            left + parts[span.index] + right,
            len(left) + len(indentation(code)),
            len(left) + len(code),
        )
        line = scored(place, span, doubt, belief, writing.generation, self.detector.card, request.sensitivity)
        written_at = span.line.start + len(indentation(writing.generation.text[span.line.start :]))
        return replace(
            line, inherited=belief == "confident" and risk_above > doubt.risk, written_at=written_at
        )
