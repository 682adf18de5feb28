"""Replay an editing trace through Caveat's server, llama.cpp at Q8_0 and plain transformers.

Needs `pip install gguf llama-cpp-python`, which compiles llama.cpp for this machine.
"""

import argparse
import asyncio
import multiprocessing
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.speed import inside, rivals, served
from benchmarks.speed.gguf_file import RIVAL_FORMATS, gguf_file
from benchmarks.speed.trace import Visit, trace
from benchmarks.tables import table
from caveat.core.llm.hub import fetch
from caveat.core.requests import DEFAULT_MAX_LINES, DEFAULT_MODEL, Request
from caveat.core.threads import one_blas_thread, pick_threads

_EVERY = 7  # plain transformers gets one request in so many: it keeps no cache, so the others do not matter


def alone(function: Callable[..., Any], *arguments: Any) -> Any:
    """In a process of its own, so that no engine's threads or memory touch another's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def run_rival(start: Any, weights: Path, threads: int, requests: Sequence[Request]) -> list[rivals.Timing]:
    with one_blas_thread():
        return rivals.timings(start(weights, threads), DEFAULT_MODEL, requests)


def run_llama(threads: int, requests: Sequence[Request]) -> list[rivals.Timing]:
    weights = alone(gguf_file, DEFAULT_MODEL, RIVAL_FORMATS[DEFAULT_MODEL])
    return alone(run_rival, rivals.llama_cpp, weights, threads, requests)


async def run_server(visits: Sequence[Visit], **settings: Any) -> list[served.Answer]:
    async with served.server(**settings) as editor:
        return await editor.play(visits)


def spread(seconds: Sequence[float]) -> str:
    return "{:,.0f} / {:,.0f}".format(*np.percentile(seconds, [50, 95]) * 1000)


def rates(timings: Sequence[rivals.Timing]) -> tuple[float, float]:
    """Tokens a second in long prefills, and in decoding."""
    long = [timing for timing in timings if timing.prefilled > 100]
    decoding = sum(timing.tokens[-1] - timing.tokens[0] for timing in timings)
    prefill = sum(timing.prefilled for timing in long) / sum(timing.tokens[0] for timing in long)
    return prefill, sum(len(timing.tokens) - 1 for timing in timings) / decoding


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the folder that recipes/fetch_corpus.py filled")
    parser.add_argument("--files", type=int, default=4)
    parser.add_argument("--all", action="store_true", help="also time whole blocks, and plain transformers")
    arguments = parser.parse_args()
    visits, threads = trace(arguments.corpus, arguments.files), pick_threads(0)
    requests = [request for visit in visits for request in visit.requests(DEFAULT_MAX_LINES)]
    first_lines = [replace(request, max_lines=1) for request in requests]
    print(f"{len(requests)} requests at {len(visits)} places, {threads} threads\n", flush=True)

    shipped = asyncio.run(run_server(visits))
    llama = run_llama(threads, first_lines)
    rows = []
    for name, only_shown in (("Every request", False), ("Those that show a suggestion", True)):
        pairs = [pair for pair in zip(shipped, llama, strict=True) if pair[0].shown or not only_shown]
        ours, theirs = [answer.seconds for answer, _ in pairs], [timing.first_line for _, timing in pairs]
        ratios = np.percentile(ours, [50, 95]) / np.percentile(theirs, [50, 95])
        rows.append([name, len(pairs), spread(ours), spread(theirs), "{:.2f} / {:.2f}".format(*ratios)])
    table(["Milliseconds, median / 95th", "Requests", "Caveat as shipped", "llama.cpp", "Ratio"], rows)
    if arguments.all:
        whole_blocks(visits, requests, threads)


def whole_blocks(visits: Sequence[Visit], requests: Sequence[Request], threads: int) -> None:
    folder, block = fetch(DEFAULT_MODEL), asyncio.run(run_server(visits, gate=False))
    llama = run_llama(threads, requests)
    plain = alone(run_rival, rivals.plain_transformers, folder, threads, requests[::_EVERY])
    parts, _ = alone(inside.parts, DEFAULT_MODEL, threads, requests)
    engines = "Caveat", "llama.cpp", "transformers"
    seconds = [answer.seconds for answer in block], *([t.tokens[-1] for t in side] for side in (llama, plain))
    table(["Milliseconds, median / 95th", *engines], [["A whole block, gate off", *map(spread, seconds)]])
    ours = parts.prefilled / parts.prefilling, parts.tokens / parts.completing
    columns = ours, rates(llama), rates(plain)
    names = "Prefill, tokens a second", "Decoding, tokens a second"
    table(
        ["", *engines],
        ([name, *(f"{n:,.1f}" for n in cells)] for name, *cells in zip(names, *columns, strict=True)),
    )
    print(
        f"A pass: {parts.tokens / parts.passes:.2f} tokens, {parts.completing / parts.passes * 1e3:.1f} ms."
    )
    print(f"Features and detector take {parts.judging / parts.completing:.1%} of a block with a warm cache.")


if __name__ == "__main__":
    main()
