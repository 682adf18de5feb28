"""Replay an editing trace through Caveat's server, llama.cpp at Q8_0 and plain transformers.

Needs `pip install gguf llama-cpp-python`, which compiles llama.cpp for this machine.
"""

import argparse
import asyncio
import multiprocessing
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.speed import inside, rivals, served
from benchmarks.speed.gguf_file import write_q8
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


async def run_server(visits: Sequence[Visit], **settings: Any) -> list[served.Answer]:
    async with served.server(**settings) as editor:
        return await editor.play(visits)


def spread(seconds: Sequence[float]) -> str:
    return "{:,.0f} / {:,.0f}".format(*np.percentile(seconds, [50, 95]) * 1000)


def ratio(ours: Sequence[float], theirs: Sequence[float]) -> str:
    return f"{np.median(ours) / np.median(theirs):.2f}"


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
    arguments = parser.parse_args()
    visits, threads, folder = trace(arguments.corpus, arguments.files), pick_threads(0), fetch(DEFAULT_MODEL)
    requests = [request for visit in visits for request in visit.requests(DEFAULT_MAX_LINES)]
    print(f"{len(requests)} requests at {len(visits)} places, {threads} threads\n", flush=True)

    line = asyncio.run(run_server(visits, gate=False, maxLines=1))
    with tempfile.TemporaryDirectory() as scratch:
        alone(write_q8, folder, weights := Path(scratch, "q8_0.gguf"))
        llama = alone(run_rival, rivals.llama_cpp, weights, threads, requests)
    block, gated = (asyncio.run(run_server(visits, gate=gate)) for gate in (False, True))
    plain = alone(run_rival, rivals.plain_transformers, folder, threads, requests[::_EVERY])
    parts, _ = alone(inside.parts, DEFAULT_MODEL, threads, requests)
    one_line = [replace(request, max_lines=1) for request in requests]
    gated_parts, _ = alone(
        inside.parts, DEFAULT_MODEL, threads, [replace(one, gate=True) for one in requests]
    )
    line_parts, texts = alone(inside.parts, DEFAULT_MODEL, threads, one_line)

    def row(name: str, answers: list[served.Answer], whole: bool, all_of_them: bool = True) -> list[str]:
        chosen = [index for index, answer in enumerate(answers) if all_of_them or answer.ran_the_model]
        fewer = [index for index in chosen if index % _EVERY == 0]
        ours, few = ([answers[index].seconds for index in indices] for indices in (chosen, fewer))
        theirs = [llama[index] for index in chosen], [plain[index // _EVERY] for index in fewer]
        first, second = ([one.tokens[-1] if whole else one.first_line for one in side] for side in theirs)
        cells = *map(spread, (ours, first, second)), ratio(ours, first), ratio(few, second)
        return [name, str(len(chosen)), *cells]

    engines = "Caveat", "llama.cpp", "transformers"
    table(
        ["Milliseconds, median / 95th", "Requests", *engines, "To llama.cpp", "To transformers"],
        [
            row("First scored line, gate off", line, False),
            row("The same, where Caveat ran the model", line, False, False),
            row("Whole block, gate off", block, True),
            row("The same, where Caveat ran the model", block, True, False),
            row("Gated answer, beside the others' first line", gated, False),
        ],
    )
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
    for name, one in (("a block", parts), ("one line", line_parts), ("a gated answer", gated_parts)):
        print(f"Features and detector take {one.judging / one.completing:.1%} of {name} with a warm cache.")
    same = np.mean([text == one.text for text, one in zip(texts, llama, strict=True)])
    print(f"llama.cpp wrote the same first line {same:.0%} of the time.")
    print(f"The gate showed {np.mean([answer.shown for answer in gated]):.0%} of the answers.")


if __name__ == "__main__":
    main()
