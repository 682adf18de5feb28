"""Complete: text and a cursor in, a completion with its line records out."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from caveat.core.detectors.detector import Detector, LineScore
from caveat.core.features.inner import FeatureCollector
from caveat.core.features.line_features import LineFeatures, extract_features, with_rivals
from caveat.core.features.names import RIVALS
from caveat.core.features.spans import Span
from caveat.core.llm.backends.base import Prediction
from caveat.core.llm.completion_decoder import CompletionDecoder
from caveat.core.llm.constraints import Constraint, unconstrained
from caveat.core.llm.model import Model
from caveat.core.pipelines.blocks import WRITE_THE_BODY, BlockSampler, with_instruction
from caveat.core.pipelines.partial import SURE, endings, sure_ending, text_up_to, token_chances
from caveat.core.pipelines.scored_lines import Detectors, LinePosition, Scores, with_few_squiggles
from caveat.core.pipelines.windows import Windows
from caveat.core.progress import Progress, silent
from caveat.core.prompt.layouts import LAYOUTS
from caveat.core.prompt.window import Window
from caveat.core.records import NOTHING, Completion, ScoredLine
from caveat.core.requests import DEFAULT_MAX_LINES, LARGE_MAX_LINES, Request
from caveat.core.syntax.chatter import is_placeholder
from caveat.core.syntax.stop_criteria import StopCriteria
from caveat.core.syntax.suffix import only_closers
from caveat.core.syntax.validity import breaking_line
from caveat.core.text import indentation, line_end, line_start

_WORTH_A_LOOK = math.log(0.95)  # After a likelier token, the detector is not asked whether to stop.
_MOST_PLACEHOLDERS = 2  # after which the large model is not asked again


@dataclass(frozen=True)
class _Scored:
    stop: StopCriteria
    features: LineFeatures | None
    lines: list[tuple[Span, LineScore]]

    @property
    def chance(self) -> float:
        """That all of it is right."""
        return math.prod(chance for line in self.lines for chance in token_chances(*line))


@dataclass(frozen=True)
class Completer:
    model: Model
    detectors: Detectors
    windows: Windows = field(default_factory=Windows)
    is_large: bool = False
    progress: Progress = silent

    @property
    def detector(self) -> Detector:
        return self.detectors.completion

    def window(self, request: Request) -> Window:
        """In the layout that the detector was fitted on."""
        window = self.windows.at(request, LAYOUTS[self.detector.card.layout], self.model)
        return with_instruction(window) if self.is_large else window

    def prefill(self, request: Request, editing: bool, cancelled: Callable[[], bool]) -> None:
        windows = self.windows.to_read_ahead(request, LAYOUTS[self.detector.card.layout], self.model, editing)
        for window in dict.fromkeys(windows):
            self.model.prefill(window, cancelled)

    def complete(
        self,
        request: Request,
        cancelled: Callable[[], bool] = lambda: False,
        constraint: Constraint = unconstrained,
    ) -> Completion:
        """Raises Cancelled soon after `cancelled` turns true."""
        right = request.text[request.offset : line_end(request.text, request.offset)]
        if request.gate and not only_closers(right) and not self.model.tokenizer.infill:
            return NOTHING
        window, refused = self.window(request), list[str]()
        if not self.is_large:
            return self._written(request, window, cancelled, constraint, None)
        while True:
            sampler = BlockSampler(window, request.attempt, refused=refused)
            block = self._written(request, window, cancelled, constraint, sampler)
            code = "\n".join(line.record.text[line.start : line.end] for line in block.lines)
            if window.instruction != WRITE_THE_BODY or not is_placeholder(code):
                return block
            if len(refused) == _MOST_PLACEHOLDERS:
                return NOTHING
            refused += re.findall(r"^\w+|^\.+", code)

    def _written(
        self,
        request: Request,
        window: Window,
        cancelled: Callable[[], bool],
        constraint: Constraint,
        block: BlockSampler | None,
    ) -> Completion:
        most = request.max_lines or (LARGE_MAX_LINES if block else DEFAULT_MAX_LINES)
        decoder = CompletionDecoder.begin(self.model, window, most)
        detectors, state, partial = self.detectors, decoder.state, request.gate and request.partial
        collector = FeatureCollector(self.model, state.prompt, detectors.layers, detectors.inner)
        scored, count = _Scored(decoder.stop, None, []), 0

        def sampler(prediction: Prediction) -> int | None:
            nonlocal scored, count
            known, pick = len(decoder.stop.lines), constraint(state)
            if block:
                self.progress(f"Writing line {known + 1}", 0, 0)
                pick = block.choose(state, prediction, pick)
            token = decoder.step(collector.narrowed(prediction), pick)
            collector.see(prediction, state.steps[-1].id)
            doubtful = partial and state.steps[-1].deciding_logprob < _WORTH_A_LOOK
            if token is None or doubtful or (request.gate and len(decoder.stop.lines) > known):
                scored = self._score(decoder, collector, partial)
                count = len(scored.stop.lines)
                if partial:
                    return token if scored.chance >= SURE else None
                count = self._passing(decoder, scored.lines) if request.gate else count
                return token if count == len(decoder.stop.lines) else None
            return token

        matches = state.rescorer.matched_tokens if state.rescorer else tuple
        self.model.decode(state.prompt, sampler, collector.layers, cancelled, collector.attention, matches)
        text, lines = (
            self._sure_part(decoder, scored) if partial else (scored.stop.text_of(count), scored.lines)
        )
        if not text or scored.features is None:
            return NOTHING
        features = scored.features
        if RIVALS in detectors.inner:
            features = with_rivals(features, decoder.window, state, decoder.window.below)
        shown = [
            self._scored(request, decoder, text, span, scores)
            for (span, _), scores in zip(
                lines, detectors.scores(features, [risk for _, risk in lines]), strict=True
            )
            if span.index <= text.count("\n") and span.is_code
        ]
        may_go_on = request.gate or (most == 1 and not re.search(r"\breturn\b", window.left + text))
        unfinished = not request.gate and scored.stop.cut_short
        return Completion(text, with_few_squiggles(shown), unfinished, is_whole=not (may_go_on or unfinished))

    def _score(self, decoder: CompletionDecoder, collector: FeatureCollector, unfinished: bool) -> _Scored:
        stop = decoder.stop.as_if_ended(decoder.state.text) if unfinished else decoder.stop
        features = extract_features(decoder, collector, stop.lines if unfinished else None)
        lines = zip(features.spans, self.detectors.risks(features), strict=True) if features else ()
        return _Scored(stop, features, list(lines))

    def _passing(self, decoder: CompletionDecoder, scored: list[tuple[Span, LineScore]]) -> int:
        """How many lines come before the first that is over the gate or breaks the syntax."""
        window, stop = decoder.window, decoder.stop
        gate = self.detector.card.thresholds.gate
        # No detector is fitted on comments, so there the model's own probability stands in.
        over = [s.index for s, score in scored if (score.risk if s.is_code else 1 - s.probability) > gate]
        count = min(over, default=len(stop.lines))
        broken = breaking_line(window.before, stop.text_of(count), window.language)
        return count if broken is None else broken

    def _sure_part(
        self, decoder: CompletionDecoder, scored: _Scored
    ) -> tuple[str, list[tuple[Span, LineScore]]]:
        """Its text and its lines. The risk of a line that is cut is that of the part which is shown."""
        window, fitted, possible = (
            decoder.window,
            scored.stop.lines,
            list(endings(decoder.state, scored.lines)),
        )
        while ending := sure_ending(window, fitted, possible):
            text = text_up_to(fitted, ending)
            broken = breaking_line(window.before, text, window.language)
            if broken is None:
                *lines, (span, score) = (line for line in scored.lines if line[0].index <= ending.index)
                if not span.finished or ending.column < len(span.line.text) or score.risk > 1 - SURE:
                    span, score = span.up_to(ending.column), replace(score, risk=ending.risk)
                    score = replace(score, step=min(zip(score.chances, span.steps, strict=False))[1])
                return text, [*lines, (span, score)]
            possible = [earlier for earlier in possible if earlier.index < broken]
        return "", []

    def _scored(
        self,
        request: Request,
        decoder: CompletionDecoder,
        text: str,
        span: Span,
        scores: Scores,
    ) -> ScoredLine:
        window = decoder.window
        parts = text.split("\n")
        # Not the window's left part, which lacks a byte-order mark that the editor's columns count.
        left = "" if span.index else request.text[line_start(request.text, request.offset) : request.offset]
        right = window.right if span.index == len(parts) - 1 else ""
        code = span.line.code.rstrip()
        indent = indentation(decoder.state.text[span.line.start :])
        place = LinePosition(
            request.text.count("\n", 0, request.offset) + 1 + span.index,
            left + parts[span.index] + right,
            len(left) + len(indentation(code)),
            len(left) + len(code),
            # The document's style of indentation may have replaced the model's.
            len(left) + len(indentation(span.line.text)) - len(indent),
        )
        context = window.before + text + window.after
        line = self.detectors.scored(place, span, scores, decoder.state, context, request.sensitivity)
        return replace(line, written_at=span.line.start + len(indent))
