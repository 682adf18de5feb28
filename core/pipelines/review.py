"""Check: code that anyone wrote in, a record for each of its lines out."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from caveat.core.context.sources import Project
from caveat.core.detectors.detector import Detector
from caveat.core.evidence.examiner import SECONDS, Examiner
from caveat.core.features.chunks import chunks, extract_chunk_features
from caveat.core.llm.model import Model
from caveat.core.pipelines.scored_lines import Detectors, Place
from caveat.core.records import ScoredLine
from caveat.core.requests import Check, EvidenceRequest
from caveat.core.syntax.stop_criteria import FittedLine
from caveat.core.text import indentation

_SILENCING = re.compile(r"caveat:\s*ignore\b", re.IGNORECASE)


def _is_silenced(line: FittedLine) -> bool:
    return any(line.code[found.start()].isspace() for found in _SILENCING.finditer(line.text))


@dataclass(frozen=True)
class Reviewer:
    model: Model
    detector: Detector
    examiner: Examiner
    defect_detector: Detector | None = None
    project: Project = ()  # the other files, whose n-grams the defect detector sees

    def check(
        self, check: Check, cancelled: Callable[[], bool] = lambda: False
    ) -> Iterator[list[ScoredLine]]:
        """The lines of code, a chunk at a time. Between two, the model is free for other work."""
        detectors, mark = (
            Detectors(self.detector, self.defect_detector),
            "\ufeff" * check.text.startswith("\ufeff"),
        )
        wanted = check.rows if isinstance(check.rows, range) else set(check.rows)
        for chunk in chunks(
            check.text[len(mark) :], check.language, wanted, self.detector.card.layout, self.project
        ):
            features, state = extract_chunk_features(
                self.model, chunk, detectors.layers, detectors.inner, cancelled
            )
            lines, context = [], f"{chunk.window.before}{chunk.text}\n{chunk.below}"
            for span, scores in zip(
                features.spans, detectors.scores(features, detectors.risks(features)), strict=True
            ):
                if not span.is_code or chunk.row + span.index not in wanted:
                    continue
                row, code = chunk.row + span.index, span.line.code.rstrip()
                left = "" if row else mark  # An editor's columns count it.
                place = Place(
                    row + 1, left + span.line.text, len(left + indentation(code)), len(left + code), len(left)
                )
                line = detectors.scored(place, span, scores, state, context, check.sensitivity)
                lines.append(replace(line, silenced=_is_silenced(span.line)).judged(check.sensitivity))
            if check.origin:
                rows = tuple(line.record.line - 1 for line in lines)
                question = EvidenceRequest(
                    check.text, check.language.name, check.origin, rows, SECONDS, reviewed=True
                )
                findings = self.examiner.findings(question, cancelled)
                lines = [line.examined(findings) for line in lines]
            yield lines
