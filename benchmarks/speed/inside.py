"""Time the parts of Caveat's completer, which cannot be told apart from outside the server."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import numpy as np

from caveat.core.detectors.choice import detector_for
from caveat.core.detectors.detector import Detector
from caveat.core.features.line_features import LineFeatures
from caveat.core.llm.completion_decoder import CompletionDecoder
from caveat.core.llm.load import load_model
from caveat.core.llm.prefix_cache import CachedPrefix
from caveat.core.pipelines.completion import Completer
from caveat.core.prompt.window import window_at
from caveat.core.records import Belief
from caveat.core.requests import Request


@dataclass
class Parts:
    prefilled: int = 0
    prefilling: float = 0.0
    tokens: int = 0
    passes: int = 0
    completing: float = 0.0  # all that follows the prefill
    judging: float = 0.0  # features and detector
    believing: float = 0.0  # the classifier
    weight_bytes: int = 0


def parts(name: str, threads: int, requests: Sequence[Request]) -> tuple[Parts, list[str]]:
    """Summed over the requests; and each completion's first line."""
    model, found, texts = load_model(name, "cpu", threads), Parts(), []
    completer, judge, read = (
        Completer(model, detector_for(model, None)),
        Completer._judge,
        CachedPrefix.forward,
    )
    found.weight_bytes = model.backend.weights.memory.nbytes if model.backend.number_format == "int8" else 0

    def timed_judge(self: Completer, decoder: CompletionDecoder, collector: Any) -> Any:
        began = time.perf_counter()
        judged = judge(self, decoder, collector)
        found.judging += time.perf_counter() - began
        found.tokens += len(decoder.state.steps)
        return judged

    def timed_beliefs(reading: LineFeatures) -> list[Belief]:
        began = time.perf_counter()
        believed = Detector.beliefs(completer.detector, reading)
        found.believing += time.perf_counter() - began
        return believed

    completer.detector.beliefs = timed_beliefs

    def counted_read(self: CachedPrefix, ids: Sequence[int], layers: Any, count: int, *rest: Any) -> Any:
        began = time.perf_counter()
        predictions = read(self, ids, layers, count, *rest)
        if count:
            found.passes += 1
        else:
            found.prefilled += len(ids)
            found.prefilling += time.perf_counter() - began
        return predictions

    with patch.object(Completer, "_judge", timed_judge), patch.object(CachedPrefix, "forward", counted_read):
        for request in requests:
            model.prefill(window_at(request.text, request.offset, request.language), lambda: False)
            began = time.perf_counter()
            texts.append(completer.complete(request).text)
            found.completing += time.perf_counter() - began
    return found, texts


def bandwidth(threads: int) -> float:
    """Bytes a second that these threads can read from memory, at best."""
    shares = np.ones((threads, 2**26 // threads), np.int64)
    best = 0.0
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(10):
            began = time.perf_counter()
            list(pool.map(np.max, shares))
            best = max(best, shares.nbytes / (time.perf_counter() - began))
    return best
