"""Time the parts of Caveat's completer, which cannot be told apart from outside the server."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

from caveat.core.detectors.card import DEFECT, MODEL
from caveat.core.detectors.choice import detector_for
from caveat.core.detectors.detector import Detector
from caveat.core.features.line_features import LineFeatures
from caveat.core.llm.completion_decoder import CompletionDecoder
from caveat.core.llm.load import load_model
from caveat.core.llm.prefix_cache import CachedPrefix
from caveat.core.pipelines.completion import Completer
from caveat.core.pipelines.scored_lines import Detectors
from caveat.core.records import Belief
from caveat.core.requests import Request
from caveat.core.threads import one_blas_thread


@dataclass
class Parts:
    prefilled: int = 0
    prefilling: float = 0.0
    tokens: int = 0
    passes: int = 0
    completing: float = 0.0  # all that follows the prefill
    judging: float = 0.0  # features and detector
    believing: float = 0.0  # the classifier


def parts(name: str, threads: int, requests: Sequence[Request]) -> tuple[Parts, list[str]]:
    """Summed over the requests; and each completion's first line."""
    model, found, texts = load_model(name, "cpu", threads), Parts(), []
    steps: list[int] = []
    completer = Completer(
        model, Detectors(detector_for(model, None), detector_for(model, None, DEFECT, author=MODEL))
    )
    judge, beliefs, forward = Completer._score, Detector.beliefs, CachedPrefix.forward

    def timed_judge(self: Completer, decoder: CompletionDecoder, *rest: Any) -> Any:
        began = time.perf_counter()
        judged = judge(self, decoder, *rest)
        found.judging += time.perf_counter() - began
        steps[-1] = len(decoder.state.steps)
        return judged

    def timed_beliefs(self: Detector, features: LineFeatures) -> list[Belief]:
        began = time.perf_counter()
        believed = beliefs(self, features)
        found.believing += time.perf_counter() - began
        return believed

    def counted_forward(self: CachedPrefix, ids: Sequence[int], layers: Any, count: int, *rest: Any) -> Any:
        began = time.perf_counter()
        predictions = forward(self, ids, layers, count, *rest)
        if count:
            found.passes += 1
        else:
            found.prefilled += len(ids)
            found.prefilling += time.perf_counter() - began
        return predictions

    with (
        one_blas_thread(),
        patch.object(Completer, "_score", timed_judge),
        patch.object(Detector, "beliefs", timed_beliefs),
        patch.object(CachedPrefix, "forward", counted_forward),
    ):
        for request in requests:
            model.prefill(completer.window(request), lambda: False)
            steps.append(0)
            began = time.perf_counter()
            texts.append(completer.complete(request).text)
            found.completing += time.perf_counter() - began
    found.tokens = sum(steps)
    return found, texts
