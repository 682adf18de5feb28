"""Score chunks as a check does, for benchmarks that choose the chunks themselves."""

from collections.abc import Iterable

from caveat.core.detectors.card import COMPLETION, DEFECT
from caveat.core.detectors.choice import detector_for
from caveat.core.features.chunks import Chunk, extract_chunk_features
from caveat.core.features.spans import Span
from caveat.core.llm.model import Model
from caveat.core.pipelines.scored_lines import Detectors, Scores


class ChunkScorer:
    """With the shipped detectors."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._detectors = Detectors(*(detector_for(model, None, role) for role in (COMPLETION, DEFECT)))

    def lines(self, chunks: Iterable[Chunk]) -> list[tuple[int, Span, Scores]]:
        """Each with its row, from 0."""
        detectors, found = self._detectors, []
        for chunk in chunks:
            features, _ = extract_chunk_features(self.model, chunk, detectors.layers, detectors.inner)
            scored = zip(features.spans, detectors.scores(features, detectors.risks(features)), strict=True)
            found += [(chunk.row + span.index, span, scores) for span, scores in scored]
        return found
