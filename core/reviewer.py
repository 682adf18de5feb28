"""The facade for checking: code that anyone wrote in, a record for each of its lines out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from caveat.core.detectors.detector import Detector
from caveat.core.evidence.examiner import SECONDS, Examiner
from caveat.core.evidence.findings import Question
from caveat.core.features.excerpts import excerpts, read_excerpt
from caveat.core.llm.model import Model
from caveat.core.records import ScoredLine
from caveat.core.request import Check
from caveat.core.scoring import Place, scored
from caveat.core.source import indentation


@dataclass(frozen=True)
class Reviewer:
    model: Model
    detector: Detector
    examiner: Examiner

    def check(
        self, check: Check, cancelled: Callable[[], bool] = lambda: False
    ) -> Iterator[list[ScoredLine]]:
        """The lines of code, an excerpt at a time. Between two, the model is free for other work."""
        card, mark = self.detector.card, "\ufeff" * check.text.startswith("\ufeff")
        for excerpt in excerpts(check.text[len(mark) :], check.language, check.rows):
            features = card.layers, card.features.inner_names
            reading, generation = read_excerpt(self.model, excerpt, *features, cancelled)
            lines, doubts, beliefs = [], self.detector.judge(reading), self.detector.beliefs(reading)
            for span, doubt, belief in zip(reading.spans, doubts, beliefs, strict=True):
                if not span.is_code:
                    continue
                row, code = excerpt.row + span.index, span.line.code.rstrip()
                left = "" if row else mark  # An editor's columns count it.
                place = Place(row + 1, left + span.line.text, len(left + indentation(code)), len(left + code))
                # Another author's line leaves the model's own at once, so the first surprise says little.
                least_expected = replace(doubt, step=min(zip(span.logprobs, span.steps, strict=True))[1])
                lines.append(scored(place, span, least_expected, belief, generation, card, check.sensitivity))
            if check.origin:
                rows = tuple(line.record.line - 1 for line in lines)
                question = Question(
                    check.text, check.language.name, check.origin, rows, SECONDS, reviewed=True
                )
                findings = self.examiner.findings(question, cancelled)
                lines = [line.examined(findings) for line in lines]
            yield lines
