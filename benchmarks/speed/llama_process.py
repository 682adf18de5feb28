"""A process that loads a model with llama.cpp and writes one line, for startup.py to time.

    python llama_process.py WEIGHTS THREADS TOKENS_TO_WRITE PROMPT_ID...

It prints the seconds since Python had imported all that it needs, and its peak memory then and at the end.
"""

import json
import sys
import time
from pathlib import Path

import llama_cpp
import numpy as np


def peak_memory() -> float:
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def main(weights: str, threads: int, count: int, *prompt: int) -> None:
    before, began = peak_memory(), time.perf_counter()
    model = llama_cpp.Llama(weights, n_ctx=4096, verbose=False, n_threads=threads, n_threads_batch=threads)
    unread = list(prompt)
    for _ in range(count):
        model.eval(unread)
        logits = np.ctypeslib.as_array(llama_cpp.llama_get_logits_ith(model.ctx, -1), (model.n_vocab(),))
        unread = [int(logits.argmax())]
    print(json.dumps([time.perf_counter() - began, before, peak_memory()]), flush=True)


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
