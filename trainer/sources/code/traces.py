"""Keep what a model generated for a passage, with its states, so that nothing is generated twice."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import load, save

from caveat.core.checksums import is_intact, read_sealed, sealed
from caveat.core.llm.completion_decoder import CompletionDecoder
from caveat.core.llm.decode_state import Step
from caveat.core.llm.model import Model

Trace = list[Step]

_NUMBERS = ("id", "logprob", "entropy", "line_end", "healing")
_TUPLES = ("candidates", "candidate_logprobs", "vote")


def traced_layers(model: Model, tested: bool) -> tuple[int, ...]:
    """Completions that will be tested are for a defect detector."""
    return model.middle_layers if tested else model.probed_layers


def trace_name(passage: str) -> str:
    return f"{passage}.safetensors"


def replayed(decoder: CompletionDecoder, trace: Trace) -> CompletionDecoder:
    for step in trace:
        if not decoder.add(step):
            break
    return decoder


def packed(traces: Sequence[Trace]) -> bytes:
    steps = [step for trace in traces for step in trace]
    tensors = {name: np.array([getattr(step, name) for step in steps]) for name in _NUMBERS + _TUPLES}
    tensors["states"] = np.stack([step.states for step in steps])
    tensors["lengths"] = np.array([len(trace) for trace in traces])
    return sealed(save(tensors))


def is_whole(path: Path) -> bool:
    return is_intact(path)


def load_traces(path: Path) -> list[Trace] | None:
    """None where the file is missing or damaged: it is only a cache."""
    if (data := read_sealed(path)) is None:
        return None
    tensors = load(data)
    columns = [tensors[name].tolist() for name in _NUMBERS]
    columns += [list(map(tuple, tensors[name].tolist())) for name in _TUPLES]
    steps = (Step(*fields) for fields in zip(*columns[:-1], tensors["states"], columns[-1], strict=True))
    return [[next(steps) for _ in range(length)] for length in tensors["lengths"].tolist()]
