"""Time the kernel: a pass of four tokens beside the memory's bandwidth, and prefill beside llama.cpp's.

Needs `pip install gguf llama-cpp-python`. The two take turns, so a machine whose speed drifts slows both.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.speed import rivals
from benchmarks.speed.compare import alone
from benchmarks.speed.gguf_file import write_q8
from benchmarks.tables import table
from caveat.core.llm.backends.cpu.library import kernel
from caveat.core.llm.hub import fetch
from caveat.core.llm.load import load_model
from caveat.core.llm.prefix_cache import CachedPrefix
from caveat.core.progress import never
from caveat.core.requests import DEFAULT_MODEL
from caveat.core.threads import one_blas_thread, pick_threads

PROMPT_TOKENS = 720  # a usual window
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
    parser.add_argument("--rounds", type=int, default=7)
    rounds, threads = parser.parse_args().rounds, pick_threads(0)
    model = load_model(DEFAULT_MODEL, "cpu", threads)
    code = model.tokenizer.encode(Path(argparse.__file__).read_text("utf-8"))
    with tempfile.TemporaryDirectory() as scratch:
        alone(write_q8, fetch(DEFAULT_MODEL), weights := Path(scratch, "q8_0.gguf"))
        llama = rivals.llama_cpp(weights, threads)

    def measure(start: int) -> tuple[float, ...]:
        prompt, draft = code[start : start + PROMPT_TOKENS], code[start + PROMPT_TOKENS :][:4]
        prefix = CachedPrefix(model.backend.new_cache())

        def verify() -> None:
            prefix.forward(draft, model.probed_layers, len(draft), never)
            prefix.truncate(PROMPT_TOKENS)

        ours = PROMPT_TOKENS / seconds(lambda: prefix.prefill(prompt, 0, never))
        step = 1e3 * np.median([seconds(verify) for _ in range(_PASSES)])
        floor = 1e3 * model.backend.weight_bytes / bandwidth(threads)
        theirs = PROMPT_TOKENS / seconds(lambda: llama(prompt, lambda _: None))
        return ours, theirs, ours / theirs, step, floor, step / floor

    with one_blas_thread():
        figures = np.array([measure(1000 * (number + 1)) for number in range(rounds)])
    print(
        f"{kernel().instructions}, {threads} threads, {model.backend.weight_bytes / 1e6:.0f} MB of weights\n"
    )
    names = (
        *("Prefill, tokens a second", "The same in llama.cpp", "Ratio"),
        *("A pass of four tokens, ms", "Reading the weights once, ms", "Ratio"),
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
