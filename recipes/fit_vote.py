"""Fit the n-gram vote's network on the authors' own tokens, and put it into the package.

    python recipes/fit_vote.py CORPUS WORK

Its weights are part of the prompt layout, so a released one must not be replaced. What the model has read
is kept in WORK, so a rerun resumes.
"""

import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file, save
from safetensors.torch import save_file
from torch import nn
from torch.nn.utils.rnn import pad_sequence

from caveat.core.llm.completion_decoder import CompletionDecoder
from caveat.core.llm.decode_state import Step
from caveat.core.llm.load import load_model
from caveat.core.llm.model import Model
from caveat.core.llm.ngram_rescoring import WEIGHTS
from caveat.core.requests import DEFAULT_MODEL
from caveat.core.storage import write_atomically
from caveat.core.threads import one_blas_thread
from caveat.trainer.sources.code.cuts import Cutting, Passage, passages
from caveat.trainer.sources.code.folder import source_files

PASSAGES = {"train": 60, "validation": 8}
CUTTING = Cutting(size=1200)  # Longer passages give more tokens for each prompt that is read.
WIDTH, EPOCHS, BATCH = 48, 12, 128


def ballots(model: Model, passage: Passage) -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
    """For each of the author's tokens: the candidates' features and log-probabilities, and the right row."""
    decoder = CompletionDecoder.begin(model, passage.window(passage.cuts[0]), 1)
    state, tokenizer, start = decoder.state, model.tokenizer, passage.cuts[0].offset
    ids = tokenizer.encode_bytes(state.prompt.healed + passage.text[start:].encode(errors="replace") + b"\n")
    for id, prediction in zip(ids, model.score(state.prompt, ids[:-1], ()), strict=True):
        assert state.rescorer
        logprobs, _ = state.logprobs(prediction, id)
        candidates, line_end = state.rescorer.candidates(
            logprobs, -(np.exp(logprobs) @ logprobs), state.unhealed
        )
        right = line_end if tokenizer.ends_line(id) else id
        yield (
            candidates.features,
            candidates.logprobs,
            candidates.ids.index(right) if right in candidates.ids else len(candidates.ids),
        )
        state.add(Step(id, 0, 0, 0, 0, (), (), prediction.states))
        if tokenizer.ends_line(id):  # In the editor, the file's n-grams by now include the lines above.
            state.rescorer.sources = passage.sources_at(start + len(state.text))


def read(model: Model, passage: Passage, work: Path) -> dict[str, np.ndarray]:
    path = work / f"{passage.id}.safetensors"
    if not path.exists():
        features, logprobs, rights = zip(*ballots(model, passage), strict=True)
        arrays = {"features": np.concatenate(features), "logprobs": np.concatenate(logprobs)}
        write_atomically(
            path, save(arrays | {"rows": np.array(list(map(len, logprobs))), "rights": np.array(rights)})
        )
    return load_file(path)


def padded(parts: list[dict[str, np.ndarray]]) -> list[torch.Tensor]:
    """[token, row, feature], [token, row] and [token]"""
    joined = {name: torch.tensor(np.concatenate([part[name] for part in parts])) for name in parts[0]}
    features, logprobs = (
        list(joined[name].split(joined["rows"].tolist())) for name in ("features", "logprobs")
    )
    return [
        pad_sequence(features, True),
        pad_sequence(logprobs, True, -1e4),
        joined["rights"],
        joined["rows"],
    ]


def main(corpus: Path, work: Path) -> None:
    model, files, data = load_model(DEFAULT_MODEL), source_files(corpus), {}
    with one_blas_thread():
        for split, count in PASSAGES.items():
            chosen = islice(passages([file for file in files if file.split == split], print, CUTTING), count)
            data[split] = padded([read(model, passage, work) for passage in chosen])

    torch.manual_seed(0)
    features, logprobs, rights, _ = data["train"]
    network = nn.Sequential(
        nn.Linear(features.shape[2], WIDTH),
        nn.ReLU(),
        nn.Linear(WIDTH, WIDTH),
        nn.ReLU(),
        nn.Linear(WIDTH, 1, bias=False),
    )
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, EPOCHS * -(-len(rights) // BATCH))
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(rights)).split(BATCH):
            optimiser.zero_grad()
            nn.functional.cross_entropy(
                logprobs[batch] + network(features[batch])[..., 0], rights[batch]
            ).backward()
            optimiser.step()
            schedule.step()
    save_file(network.state_dict(), WEIGHTS)

    for split, (features, logprobs, rights, rows) in data.items():
        for name, scores in (("alone", logprobs), ("voted", logprobs + network(features)[..., 0].detach())):
            loss = nn.functional.cross_entropy(scores, rights)
            chosen = scores.scatter(1, rows[:, None] - 1, -1e4).argmax(1)  # The last row is no token.
            right = (chosen == rights).float().mean()
            print(f"{split}, {len(rights):,} tokens, {name}: {right:.1%} right, loss {loss:.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
