"""Time prefill and decoding beside llama.cpp's, and decoding beside the memory's bandwidth.

Needs `pip install gguf llama-cpp-python`. The two take turns, so a machine whose speed drifts slows both.
"""

import argparse
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks.speed import rivals
from benchmarks.speed.compare import alone
from benchmarks.speed.gguf_file import RIVAL_FORMATS, gguf_file
from benchmarks.tables import table
from caveat.core.llm.load import load_model
from caveat.core.llm.prefix_cache import CachedPrefix
from caveat.core.progress import never
from caveat.core.threads import one_blas_thread, pick_threads

_PROMPT_TOKENS = 512
_PASSES = 20


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def bandwidth(threads: int) -> float:
    """Bytes a second that these threads can read from memory, at best."""
    shares = np.ones((threads, 2**26 // threads), np.int64)
    with ThreadPoolExecutor(threads) as pool:
        return shares.nbytes / min(seconds(lambda: list(pool.map(np.max, shares))) for _ in range(10))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=RIVAL_FORMATS)
    parser.add_argument("--rounds", type=int, default=5)
    arguments, threads = parser.parse_args(), pick_threads(0)
    model, kind = load_model(arguments.model, "cpu", threads), RIVAL_FORMATS[arguments.model]
    code, backend = model.tokenizer.encode(Path(argparse.__file__).read_text("utf-8")), model.backend
    llama = rivals.llama_cpp(alone(gguf_file, arguments.model, kind), threads)

    def theirs(prompt: list[int]) -> tuple[float, float]:
        times = [time.perf_counter()]

        def choose(logits: np.ndarray) -> int | None:
            times.append(time.perf_counter())
            return code[len(times)] if len(times) < _PASSES + 2 else None

        llama(prompt, choose)
        prefill, *passes = (end - start for start, end in pairwise(times))
        return len(prompt) / prefill, 1 / np.median(passes)

    def measure(prompt: list[int]) -> tuple[float, ...]:
        prefix = CachedPrefix(backend.new_cache())

        def rate(count: int) -> float:
            prefix.truncate(len(prompt))
            return 1 / seconds(lambda: prefix.forward(code[:count], model.probed_layers, count, never))

        reading = seconds(lambda: prefix.prefill(prompt[:-1], 0, never))
        reading = len(prompt) / (reading + seconds(lambda: prefix.forward(prompt[-1:], (), 1, never)))
        one, four = (np.median([rate(count) for _ in range(_PASSES)]) for count in (1, 4))
        floor, (prefill, decoding) = bandwidth(threads) / backend.weight_bytes, theirs(prompt)
        return reading, prefill, reading / prefill, one, decoding, one / decoding, floor / one, floor / four

    with one_blas_thread():
        starts = range(1000, 1000 * (arguments.rounds + 1), 1000)
        figures = np.array([measure(code[start : start + _PROMPT_TOKENS]) for start in starts])
    print(
        f"{backend.instructions}, {threads} threads, "
        f"{backend.weight_bytes / 1e6:.0f} MB of {backend.number_format} against {kind}\n"
    )
    names = (
        *("Prefill, tokens a second", "The same in llama.cpp", "Ratio"),
        *("Decoding with no drafts, tokens a second", "The same in llama.cpp", "Ratio"),
        *("A pass of one token, to the time of reading the weights once", "The same for four tokens"),
    )
    table(
        ["", "Median", "Least", "Most"],
        (
            [name, *(f"{figure:.3g}" for figure in np.percentile(column, [50, 0, 100]))]
            for name, column in zip(names, figures.T, strict=True)
        ),
    )


if __name__ == "__main__":
    main()
