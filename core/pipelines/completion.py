"""Complete: text and a cursor in, a completion with its line records out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import accumulate

from caveat.core.detectors.detector import Detector, LineScore
from caveat.core.features.inner import FeatureCollector
from caveat.core.features.line_features import LineFeatures, extract_features
from caveat.core.features.spans import Span
from caveat.core.llm.backends.base import Prediction
from caveat.core.llm.completion_decoder import CompletionDecoder
from caveat.core.llm.constraints import Constraint, free
from caveat.core.llm.model import Model
from caveat.core.pipelines.scored_lines import Place, scored
from caveat.core.prompt.layouts import LAYOUTS
from caveat.core.prompt.window import AHEAD, Window
from caveat.core.records import NOTHING, Belief, Completion, ScoredLine
from caveat.core.requests import Request
from caveat.core.syntax.suffix import only_closers
from caveat.core.syntax.validity import breaking_line
from caveat.core.text import indentation, line_start


@dataclass(frozen=True)
class Completer:
    model: Model
    detector: Detector

    def window(self, request: Request, ahead: int = 0) -> Window:
        """In the layout that the detector was fitted on."""
        text = request.text.removeprefix("\ufeff") if request.offset else request.text
        offset = request.offset - (len(request.text) - len(text))
        return LAYOUTS[self.detector.card.layout].at_cursor(text, offset, request.language, ahead)

    def prefill(self, request: Request, cancelled: Callable[[], bool]) -> None:
        for window in dict.fromkeys([self.window(request), self.window(request, AHEAD)]):
            self.model.prefill(window, cancelled)

    def complete(
        self, request: Request, cancelled: Callable[[], bool] = lambda: False, constraint: Constraint = free
    ) -> Completion:
        """Raises Cancelled soon after `cancelled` turns true."""
        window = self.window(request)
        if request.gate and not only_closers(window.right) and not self.model.tokenizer.infill:
            return NOTHING
        decoder = CompletionDecoder.begin(self.model, window, request.max_lines)
        card = self.detector.card
        collector = FeatureCollector(self.model, decoder.state.prompt, card.layers, card.features.inner_names)

        line_features: LineFeatures | None = None
        judged: list[tuple[Span, LineScore]] = []
        count = 0

        def reader(prediction: Prediction) -> int | None:
            nonlocal line_features, judged, count
            known = len(decoder.stop.lines)
            token = decoder.step(collector.narrowed(prediction), constraint(decoder.state))
            collector.see(prediction, decoder.state.steps[-1].id)
            lines = len(decoder.stop.lines)
            if token is None or (request.gate and lines > known):
                line_features, judged = self._judge(decoder, collector)
                count = self._passing(decoder, judged) if request.gate else lines
                return token if count == lines else None
            return token

        self.model.decode(decoder.state.prompt, reader, collector.layers, cancelled, collector.attention)
        text = decoder.stop.text_of(count)
        if not text:
            return NOTHING
        believed = zip(judged, self.detector.beliefs(line_features) if line_features else (), strict=True)
        shown = [
            (span, score, belief) for (span, score), belief in believed if span.index < count and span.is_code
        ]
        above = accumulate((score.risk for _, score, _ in shown), max, initial=0.0)
        lines = (self._scored(request, decoder, text, *line, next(above)) for line in shown)
        return Completion(text, tuple(lines))

    def _judge(
        self, decoder: CompletionDecoder, collector: FeatureCollector
    ) -> tuple[LineFeatures | None, list[tuple[Span, LineScore]]]:
        line_features = extract_features(decoder, collector)
        return line_features, list(
            zip(line_features.spans, self.detector.predict(line_features), strict=True)
        ) if line_features else []

    def _passing(self, decoder: CompletionDecoder, judged: list[tuple[Span, LineScore]]) -> int:
        """How many lines come before the first that is over the gate or breaks the syntax."""
        window, stop = decoder.window, decoder.stop
        gate = self.detector.card.thresholds.gate
        # No detector is fitted on comments, so there the model's own probability stands in.
        over = [s.index for s, score in judged if (score.risk if s.is_code else 1 - s.probability) > gate]
        count = min(over, default=len(stop.lines))
        broken = breaking_line(window.before, stop.text_of(count), window.language)
        return count if broken is None else broken

    def _scored(
        self,
        request: Request,
        decoder: CompletionDecoder,
        text: str,
        span: Span,
        score: LineScore,
        belief: Belief,
        risk_above: float,
    ) -> ScoredLine:
        window = decoder.window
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
        line = scored(place, span, score, belief, decoder.state, self.detector.card, request.sensitivity)
        written_at = span.line.start + len(indentation(decoder.state.text[span.line.start :]))
        return replace(
            line, inherited=belief == "confident" and risk_above > score.risk, written_at=written_at
        )
