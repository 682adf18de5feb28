"""Check: code that anyone wrote in, a record for each of its lines out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from caveat.core.context.sources import Project
from caveat.core.evidence.checker_pool import CheckerPool
from caveat.core.features.chunks import chunks, extract_chunk_features
from caveat.core.features.disk_cache import DiskCache
from caveat.core.llm.model import Model
from caveat.core.pipelines.functions import FunctionReviewer
from caveat.core.pipelines.line_cache import LineCache
from caveat.core.pipelines.scored_lines import Detectors, FunctionDetectors
from caveat.core.progress import never
from caveat.core.records import ScoredLine, Unchecked
from caveat.core.requests import SHORT_WINDOW, WINDOW, Check

_MOST_BYTES_OF_STATES = 500_000_000


@dataclass(frozen=True)
class Reviewer:
    model: Model
    detectors: Detectors
    checker_pool: CheckerPool
    project: Project = ()  # the other files, whose n-grams the defect detector sees
    functions: FunctionDetectors | None = None  # With these, it judges a function at a time.

    def check(
        self,
        check: Check,
        cancelled: Callable[[], bool] = never,
        unchecked: Callable[[Unchecked], object] = lambda gap: None,
    ) -> Iterator[list[ScoredLine]]:
        """The lines of code, a chunk at a time, or all from the cache. Between two, the model is free."""
        texts = check.text.split("\n")
        rows = tuple(takewhile(lambda row: row < len(texts), check.rows))
        question = check.question(rows)
        work, report = question and self.checker_pool.submit(question), None  # It runs beside the model.
        for lines in self._scored(check, texts, rows, cancelled):
            if question and work and report is None:
                report = self.checker_pool.collect(question, work, cancelled)
                for gap in report.unchecked:
                    unchecked(gap)
            yield [line.with_findings(report.findings) for line in lines] if report else lines

    def _scored(
        self, check: Check, texts: list[str], rows: Sequence[int], cancelled: Callable[[], bool]
    ) -> Iterator[list[ScoredLine]]:
        states = DiskCache("states", _MOST_BYTES_OF_STATES) if check.cached else None
        if self.functions:
            reviewer = FunctionReviewer(self.model, self.functions, self.project, check, cancelled, states)
            yield from reviewer.lines(texts, rows)
            return
        cache = self._line_cache(check, rows) if check.cached else None
        if cache and (known := cache.get()):
            yield [line.with_threshold(check.sensitivity) for line in known]
            return
        detectors, wanted, scored = self.detectors, set(rows), []
        # In a whole file, most chunks have the earlier ones above them anyway.
        least = SHORT_WINDOW if len(wanted) == len(texts) else WINDOW
        card = detectors.for_risk.card
        text = check.text.removeprefix("\ufeff")
        for chunk in chunks(
            text, check.language, wanted, card.layout, self.project, None if card.fixed_windows else least
        ):
            features, state = extract_chunk_features(
                self.model, chunk, detectors.layers, detectors.inner, cancelled, states
            )
            own, context = (
                [chunk.row + span.index for span in features.spans],
                f"{chunk.window.before}{chunk.text}\n{chunk.below}",
            )
            lines = [
                line.with_threshold(check.sensitivity)
                for line in detectors.read_lines(features, state, own, texts, context)
                if line.record.line - 1 in wanted
            ]
            scored += lines
            yield lines
        # A segment is false if its file was damaged meanwhile.
        if cache and scored and all(source.segment for source in self.project):
            cache.put(scored)

    def _line_cache(self, check: Check, rows: Sequence[int]) -> LineCache:
        """Its key has all that `_scored` reads, except the sensitivity, which is applied afterwards."""
        cards = [detector and detector.card for detector in vars(self.detectors).values()]
        project = [(source.segment.digest, source.hidden) for source in self.project]
        return LineCache(check.text, check.language, rows, project, self.model.version, cards)
