"""Turn a detector's doubt about a line into the line's record, with the choice that the doubt rests on."""

import math
from dataclasses import dataclass

from caveat.core.detectors.card import REVIEW, Card
from caveat.core.detectors.detector import LineScore
from caveat.core.features.spans import Span
from caveat.core.llm.decode_state import DecodeState
from caveat.core.records import Belief, Choice, LineRecord, ScoredLine

_ALTERNATIVES = 3
_WORTH_NAMING = 0.005


@dataclass(frozen=True)
class Place:
    line: int  # from 1
    text: str  # the whole line
    start: int  # the columns of the code that was scored
    end: int


def scored(
    place: Place,
    span: Span,
    score: LineScore,
    belief: Belief,
    state: DecodeState,
    card: Card,
    sensitivity: str,
) -> ScoredLine:
    probability = float(f"{span.probability:.4g}")
    record = LineRecord(place.line, place.text, round(score.risk, 4), False, probability, belief, "ok")

    def choice(id: int, logprob: float) -> Choice:
        return Choice(state.tokenizer.bytes_of([id]).decode(errors="replace"), math.exp(logprob))

    step = state.steps[score.step]
    others = [
        choice(*pair)
        for pair in zip(step.candidates, step.candidate_logprobs, strict=True)
        if pair[0] != step.id
    ]
    alternatives = tuple(other for other in others[:_ALTERNATIVES] if other.probability >= _WORTH_NAMING)
    weakest, reviewed = choice(step.id, step.logprob), card.role == REVIEW
    line = ScoredLine(record, place.start, place.end, weakest, alternatives, False, card.thresholds, reviewed)
    return line.judged(sensitivity)
