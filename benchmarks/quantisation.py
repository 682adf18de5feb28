"""How far each format of weights takes a model's next tokens from those of its own bfloat16 weights, on code.

The reference computes in float32, so that it adds no rounding of its own.
Needs `pip install gguf llama-cpp-python`.
"""

import argparse
import os
import random
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.speed.gguf_file import gguf_file
from benchmarks.tables import table
from caveat.core.errors import CaveatError
from caveat.core.files.source import read_source
from caveat.core.llm.backends.cpu.reference import logits_of
from caveat.core.llm.checkpoint import Skeleton, load_token_table
from caveat.core.llm.hub import fetch
from caveat.core.llm.load import load_model
from caveat.core.llm.tokenizer import Tokenizer
from caveat.core.requests import LARGE_MODEL
from caveat.core.threads import pick_threads
from caveat.trainer.evaluation.metrics import draws
from caveat.trainer.sources.code.folder import source_files

_TOKENS, _SCORED = 256, 192  # of a passage. The first ones are only context.


def passages(corpus: Path, tokenizer: Tokenizer, split: str, count: int) -> list[list[int]]:
    """Each begins at a random line of a random file."""
    rng, found = random.Random(0), []
    files = [file for file in source_files(corpus) if file.split == split]
    while len(found) < count:
        try:
            lines = read_source(rng.choice(files).path).splitlines(keepends=True)
        except CaveatError:  # Caveat would not read it either.
            continue
        ids = tokenizer.encode("".join(lines[rng.randrange(len(lines) + 1) :][:200]))[:_TOKENS]
        found += [ids] * (len(ids) == _TOKENS)
    return found


def ours(name: str, format: str, texts: list[list[int]]) -> tuple[int, Iterator[np.ndarray]]:
    with patch.dict(os.environ, CAVEAT_PRECISION=format):
        backend = load_model(name, "cpu").backend
    read = (backend.new_cache().forward(ids, (), _SCORED) for ids in texts)
    return backend.file.stamp.size, (np.stack([each.logits for each in predictions]) for predictions in read)


def theirs(name: str, kind: str, texts: list[list[int]]) -> tuple[int, Iterator[np.ndarray]]:
    import llama_cpp

    path, threads = gguf_file(name, kind), pick_threads(0)
    model = llama_cpp.Llama(str(path), n_ctx=_TOKENS, logits_all=True, n_threads_batch=threads, verbose=False)

    def logits(ids: list[int]) -> np.ndarray:
        model.reset()
        model.eval(ids)
        return model.scores[_TOKENS - _SCORED : _TOKENS].copy()

    return path.stat().st_size, map(logits, texts)


def distances(expected: torch.Tensor, logits: np.ndarray) -> tuple[float, float]:
    """The mean KL divergence in nats, and the share of places with the same next token."""
    exact, rounded = expected.log_softmax(-1), torch.tensor(logits).log_softmax(-1)
    same = exact.argmax(-1) == rounded.argmax(-1)
    return float((exact.exp() * (exact - rounded)).sum(-1).mean()), float(same.float().mean())


def with_interval(values: np.ndarray, digits: int) -> str:
    """The mean, with a bootstrap over passages."""
    means = [np.average(values, weights=weights) for weights in draws(np.arange(len(values)))]
    return "{1:.{0}f} ({2:.{0}f} to {3:.{0}f})".format(
        digits, values.mean(), *np.percentile(means, [2.5, 97.5])
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the folder that recipes/fetch_corpus.py filled")
    parser.add_argument("--model", default=LARGE_MODEL)
    parser.add_argument(
        "--formats", nargs="+", default=["int5", "Q4_K_M", "Q4_0"], help="capitals for llama.cpp's"
    )
    parser.add_argument("--split", default="test", help="choose formats on `train`")
    parser.add_argument("--passages", type=int, default=16)
    arguments = parser.parse_args()
    folder, rows = fetch(arguments.model), []
    texts = passages(
        arguments.corpus, Tokenizer(load_token_table(folder)), arguments.split, arguments.passages
    )
    reference = logits_of(Skeleton(folder), torch.tensor(texts), _SCORED)
    for format in arguments.formats:
        size, logits = (theirs if format.isupper() else ours)(arguments.model, format, texts)
        divergence, same = np.array(list(map(distances, reference, logits))).T
        rows.append([format, f"{size / 1e9:.2f}", with_interval(divergence, 4), with_interval(100 * same, 1)])
    table([f"{len(texts) * _SCORED:,} tokens", "GB", "KL divergence", "Same next token, %"], rows)


if __name__ == "__main__":
    main()
