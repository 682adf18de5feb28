"""Turn the detectors' scores for a line into the line's record."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from caveat.core.detectors.card import MODEL
from caveat.core.detectors.detector import Detector, LineScore
from caveat.core.features.line_features import LineFeatures, of_layers
from caveat.core.features.spans import Span
from caveat.core.llm.decode_state import DecodeState
from caveat.core.pipelines.focus import focus_on, is_declared
from caveat.core.records import Belief, Focus, LineRecord, ScoredLine, is_silenced
from caveat.core.text import indentation

MOST_SQUIGGLES = 2  # in one completion, besides evidence


@dataclass(frozen=True)
class LinePosition:
    line: int  # from 1
    text: str  # the whole line
    start: int  # the columns of the code that was scored
    end: int
    shift: int  # the column from which the span's tokens are counted


@dataclass(frozen=True)
class Scores:
    risk: LineScore
    defect: LineScore
    belief: Belief


@dataclass(frozen=True)
class FunctionDetectors:
    """The large model's. The two rank alike, and differ in how often their author's code is wrong."""

    for_others: Detector
    for_model: Detector


@dataclass(frozen=True)
class Detectors:
    """Those that score the same lines, from one pass of the model."""

    completion: Detector  # In others' code it gives only the beliefs.
    defect: Detector  # It decides the flags.
    review: Detector | None = None

    @property
    def reviewing(self) -> bool:
        return self.defect.card.author != MODEL

    @property
    def for_risk(self) -> Detector:
        return self.review or self.defect if self.reviewing else self.completion

    @property
    def _for_belief(self) -> Detector:
        return self.review or self.completion

    @property
    def layers(self) -> tuple[int, ...]:
        return tuple(sorted({*self._for_belief.card.layers, *self.defect.card.layers}))

    @property
    def inner(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.for_risk.card.features.inner, *self.defect.card.features.inner)))

    def _narrowed(self, features: LineFeatures, detector: Detector) -> LineFeatures:
        return of_layers(features, self.layers, detector.card.layers)

    def risks(self, features: LineFeatures) -> list[LineScore]:
        return self.for_risk.predict(self._narrowed(features, self.for_risk))

    def scores(self, features: LineFeatures, risks: Sequence[LineScore]) -> list[Scores]:
        """For as many of the spans as there are risks."""
        beliefs = self._for_belief.beliefs(self._narrowed(features, self._for_belief))
        defects = (
            risks
            if self.for_risk is self.defect
            else self.defect.predict(self._narrowed(features, self.defect))
        )
        return list(map(Scores, risks, defects, beliefs))

    def scored(
        self,
        place: LinePosition,
        span: Span,
        scores: Scores,
        state: DecodeState,
        context: str,
        sensitivity: str,
    ) -> ScoredLine:
        """`context` is the code around the line."""
        risk, defect = round(scores.risk.risk, 4), round(scores.defect.risk, 4)
        if not self.reviewing:
            # What the author would write is right, so a line is no likelier broken than different.
            defect = min(defect, risk)
        if self.defect.card.estimator.scores_tokens:
            doubts = [1 - chance for chance in scores.defect.chances[: len(span.steps)]]
        else:
            doubts = [-logprob for logprob in span.logprobs]
        worst = doubts.index(max(doubts))
        column, code = max(place.shift + (0, *span.ends)[worst], place.start), range(place.start, place.end)
        focus = focus_on(place.text, code, column, state.steps[span.steps[worst]], state.tokenizer, context)
        starts = (place.shift + start for start in (0, *span.ends))
        elsewhere = sum(
            doubt
            for index, (doubt, start, end) in enumerate(zip(doubts, starts, span.ends, strict=False))
            if index != worst and (place.shift + end <= focus.start or start >= focus.end)
        )
        if 2 * elsewhere > sum(doubts) or is_declared(place.text, focus):
            focus = Focus(place.start, place.end)  # The detector cannot tell the word.
        probability = float(f"{span.probability:.4g}")
        record = LineRecord(place.line, place.text, risk, False, probability, scores.belief, "ok")
        line = ScoredLine(
            record, place.start, place.end, focus, defect, self.defect.card.thresholds, self.reviewing
        )
        return line.with_threshold(sensitivity)

    def read_lines(
        self,
        features: LineFeatures,
        state: DecodeState,
        rows: Sequence[int],
        texts: Sequence[str],
        context: str,
    ) -> list[ScoredLine]:
        """The code among spans that the model has read. `rows` are their places in the file's `texts`."""
        lines = []
        for span, row, scores in zip(
            features.spans, rows, self.scores(features, self.risks(features)), strict=True
        ):
            if span.is_code:
                text, code = texts[row], span.line.code.rstrip()
                left = "\ufeff" if not row and text.startswith("\ufeff") else ""  # Editors count it.
                place = LinePosition(
                    row + 1, text, len(left + indentation(code)), len(left + code), len(left)
                )
                line = self.scored(place, span, scores, state, context, "balanced")
                lines.append(replace(line, silenced=is_silenced(text, left + code)))
        return lines


def with_few_squiggles(lines: Sequence[ScoredLine]) -> tuple[ScoredLine, ...]:
    """In a completion that is wrong throughout, marking every line would point at nothing."""
    riskiest = sorted(range(len(lines)), key=lambda index: -lines[index].score)[:MOST_SQUIGGLES]
    return tuple(
        replace(line, outranked=index not in riskiest).with_threshold(line.sensitivity)
        for index, line in enumerate(lines)
    )
