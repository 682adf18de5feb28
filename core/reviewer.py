"""The facade for checking: code that anyone wrote in, a record for each of its lines out."""

import re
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
from caveat.core.syntax.fit import FittedLine

_SILENCING = re.compile(r"caveat:\s*ignore\b", re.IGNORECASE)


def _is_silenced(line: FittedLine) -> bool:
    return any(line.code[found.start()].isspace() for found in _SILENCING.finditer(line.text))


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
        wanted = check.rows if isinstance(check.rows, range) else set(check.rows)
        for excerpt in excerpts(check.text[len(mark) :], check.language, wanted):
            features = card.layers, card.features.inner_names
            reading, generation = read_excerpt(self.model, excerpt, *features, cancelled)
            lines, doubts, beliefs = [], self.detector.judge(reading), self.detector.beliefs(reading)
            for span, doubt, belief in zip(reading.spans, doubts, beliefs, strict=True):
                if not span.is_code or excerpt.row + span.index not in wanted:
                    continue
                row, code = excerpt.row + span.index, span.line.code.rstrip()
                left = "" if row else mark  # An editor's columns count it.
                place = Place(row + 1, left + span.line.text, len(left + indentation(code)), len(left + code))
                if card.estimator.kind.startswith("published"):
                    # It scores no token. Another author's first surprise says little, so take the greatest.
                    doubt = replace(doubt, step=min(zip(span.logprobs, span.steps, strict=True))[1])
                line = scored(place, span, doubt, belief, generation, card, check.sensitivity)
                lines.append(replace(line, silenced=_is_silenced(span.line)).judged(check.sensitivity))
            if check.origin:
                rows = tuple(line.record.line - 1 for line in lines)
                question = Question(
                    check.text, check.language.name, check.origin, rows, SECONDS, reviewed=True
                )
                findings = self.examiner.findings(question, cancelled)
                lines = [line.examined(findings) for line in lines]
            yield lines
