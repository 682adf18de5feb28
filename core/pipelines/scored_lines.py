"""Turn the detectors' scores for a line into the line's record."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from caveat.core.detectors.card import COMPLETION
from caveat.core.detectors.detector import Detector, LineScore
from caveat.core.features.line_features import LineFeatures, of_layers
from caveat.core.features.spans import Span
from caveat.core.llm.decode_state import DecodeState
from caveat.core.pipelines.focus import focus_on
from caveat.core.records import Belief, LineRecord, ScoredLine

MOST_SQUIGGLES = 2  # in one completion, besides evidence


@dataclass(frozen=True)
class Place:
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
class Detectors:
    """The two that score the same lines, from one pass of the model."""

    risk: Detector  # of the role completion or review
    defect: Detector | None = None  # Without one, `risk` stands in.

    @property
    def layers(self) -> tuple[int, ...]:
        return tuple(sorted({*self.risk.card.layers, *(self.defect.card.layers if self.defect else ())}))

    @property
    def inner(self) -> tuple[str, ...]:
        cards = (detector.card for detector in (self.risk, self.defect) if detector)
        return tuple(dict.fromkeys(name for card in cards for name in card.features.inner_names))

    @property
    def own(self) -> bool:
        return self.risk.card.role == COMPLETION

    def risks(self, features: LineFeatures) -> list[LineScore]:
        return self.risk.predict(of_layers(features, self.layers, self.risk.card.layers))

    def scores(self, features: LineFeatures, risks: Sequence[LineScore]) -> list[Scores]:
        """For as many of the spans as there are risks."""
        beliefs, defects = self.risk.beliefs(of_layers(features, self.layers, self.risk.card.layers)), risks
        if self.defect:
            defects = self.defect.predict(of_layers(features, self.layers, self.defect.card.layers), self.own)
        return list(map(Scores, risks, defects, beliefs))

    def scored(
        self, place: Place, span: Span, scores: Scores, state: DecodeState, context: str, sensitivity: str
    ) -> ScoredLine:
        """`context` is the code around the line."""
        risk, defect = round(scores.risk.risk, 4), round(scores.defect.risk, 4)
        if self.own:  # What the author would write is right, so a line is no likelier broken than different.
            defect = min(defect, risk)
        deciding = self.risk if self.defect is None or self.risk.card.decides_flags else self.defect
        by_risk = deciding is self.risk
        if not deciding.card.estimator.scores_tokens:
            # Another author's first surprise says little, so take the greatest.
            step = min(zip(span.logprobs, span.steps, strict=True))[1]
        elif by_risk:
            step = scores.risk.step
        else:
            step = min(zip(scores.defect.chances, span.steps, strict=False))[1]
        column = max(place.shift + (0, *span.ends)[span.steps.index(step)], place.start)
        code = range(place.start, place.end)
        focus = focus_on(place.text, code, column, state.steps[step], state.tokenizer, context)
        probability = float(f"{span.probability:.4g}")
        record = LineRecord(place.line, place.text, risk, False, probability, scores.belief, "ok")
        thresholds = deciding.card.serving(self.own).thresholds
        line = ScoredLine(record, place.start, place.end, focus, defect, thresholds, by_risk, not self.own)
        return line.with_threshold(sensitivity)


def with_few_squiggles(lines: Sequence[ScoredLine]) -> tuple[ScoredLine, ...]:
    """In a completion that is wrong throughout, marking every line would point at nothing."""
    riskiest = sorted(range(len(lines)), key=lambda index: -lines[index].score)[:MOST_SQUIGGLES]
    return tuple(
        replace(line, outranked=index not in riskiest and not line.flagged_by_risk).with_threshold(
            line.sensitivity
        )
        for index, line in enumerate(lines)
    )
