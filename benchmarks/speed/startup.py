"""Time a new process up to its first scored line, and weigh its memory, beside llama.cpp.

Needs Linux, and `pip install gguf llama-cpp-python`. Each model is already packed, and in the page cache.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.speed import served
from benchmarks.speed.compare import alone
from benchmarks.speed.gguf_file import RIVAL_FORMATS, gguf_file
from benchmarks.tables import table
from caveat.core.llm.completion_decoder import CompletionDecoder
from caveat.core.llm.load import load_model
from caveat.core.prompt.layouts import ANCHORED, LAYOUTS
from caveat.core.syntax.languages import named
from caveat.core.threads import pick_threads
from support.editor import SERVE

FIRST_TOKEN = """
import sys
from caveat.core.llm.load import load_model
model = load_model(sys.argv[1], "cpu")
(prediction,) = model.backend.new_cache().forward(model.tokenizer.encode("def main():"), (), 1)
print(prediction.logits.argmax(), flush=True)
"""
FILE = Path(__file__).parents[2] / "examples" / "inventory.py"

Cost = tuple[float, float]  # seconds, and MB at the peak


def first_output(command: list[str]) -> tuple[str, Cost]:
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output, seconds = process.stdout.readline(), time.perf_counter() - began
        process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"{command[:4]} failed"
    return output, (seconds, usage.ru_maxrss * 1024 / 1e6)


def command_line(name: str, *flags: str) -> Cost:
    """With the file alone, which is all that llama.cpp reads."""
    command = [*SERVE[:-1], "complete", str(FILE), "--max-lines", "1", "--device", "cpu", "--context", "file"]
    return first_output([*command, "--model", name, *flags])[1]


async def answering_server(name: str) -> tuple[served.Typist, Cost]:
    editor, began = served.Typist(), time.perf_counter()
    await editor.launch(SERVE, {"model": name, "device": "cpu", "maxLines": 1, "evidence": False})
    editor.open(FILE.read_text("utf-8") + "‸")
    assert await editor.request()
    return editor, (time.perf_counter() - began, served.peak_memory(editor.process.pid))


async def server(name: str) -> Cost:
    editor, cost = await answering_server(name)
    await editor.close()
    return cost


async def shared_memory(name: str, count: int) -> float:
    """The summed proportional set size of so many servers, in MB."""
    editors = [(await answering_server(name))[0] for _ in range(count)]
    total = sum(editor.process.memory_full_info().pss for editor in editors)
    for editor in editors:
        await editor.close()
    return total / 1e6


def first_line(name: str) -> tuple[int, tuple[int, ...]]:
    """How many tokens it takes to write the line and know that it has ended, and the prompt."""
    model, text = load_model(name, "cpu"), FILE.read_text("utf-8")
    decoder = CompletionDecoder.begin(model, LAYOUTS[ANCHORED].at_cursor(text, len(text), named("python")), 1)
    model.decode(decoder.state.prompt, decoder.step, ())
    return len(decoder.state.steps), decoder.state.prompt.ids


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=RIVAL_FORMATS)
    parser.add_argument("--rounds", type=int, default=5)
    arguments, threads = parser.parse_args(), pick_threads(0)
    count, prompt = alone(first_line, name := arguments.model)
    print(f"A prompt of {len(prompt)} tokens, a line of {count}, {threads} threads\n", flush=True)
    script, weights = (
        Path(__file__).with_name("llama_process.py"),
        alone(gguf_file, name, RIVAL_FORMATS[name]),
    )
    llama = list(map(str, [sys.executable, "-P", script, weights, threads, count, *prompt]))

    def llama_alone() -> Cost:
        seconds, before, after = json.loads(first_output(llama)[0])
        return seconds, after - before

    ways: dict[str, Callable[[], Cost]] = {
        "llama.cpp, without Python's share": llama_alone,
        "`caveat serve`, no evidence": lambda: asyncio.run(server(name)),
        "`caveat complete --no-evidence`": lambda: command_line(name, "--no-evidence"),
        "`caveat complete`": lambda: command_line(name),
        "Only the first token, after a prompt of a few": lambda: first_output(
            [sys.executable, "-Pc", FIRST_TOKEN, name]
        )[1],
    }
    costs = np.median([[way() for way in ways.values()] for _ in range(arguments.rounds)], axis=0)
    table(
        ["Median", "Seconds", "To llama.cpp", "Peak MB", "To llama.cpp"],
        (
            [
                way,
                f"{seconds:.2f}",
                f"{seconds / costs[0, 0]:.2f}",
                f"{size:.0f}",
                f"{size / costs[0, 1]:.2f}",
            ]
            for way, (seconds, size) in zip(ways, costs, strict=True)
        ),
    )
    single, three = (asyncio.run(shared_memory(name, count)) for count in (1, 3))
    print(
        f"Summed PSS: one server {single:.0f} MB, three {three:.0f} MB, which is {three / single:.2f} times."
    )


if __name__ == "__main__":
    main()
