"""The kernel against transformers, and against itself however the tokens are batched."""

import argparse
import random
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

from caveat.core.llm.backends.cpu import build, library
from caveat.core.llm.backends.cpu.backend import CpuBackend
from caveat.core.llm.backends.cpu.packed_file import read_packed
from caveat.core.llm.backends.cpu.packer import pack
from caveat.core.llm.backends.tree_backend import KVCache
from caveat.core.llm.decode_state import DecodeState
from caveat.core.llm.load import load_model
from caveat.core.llm.tree import Bundle
from caveat.core.prompt.window import Window
from caveat.core.syntax.languages import named
from support import SMALL_MODEL

CODE = Path(argparse.__file__).read_text()[8000:10000]
IDS = random.Random(0).choices(range(600), k=300)
LAYERS = (1, 4)
FAMILIES = ["smollm", "qwen", "qwen3", "granite", "starcoder", "deepseek"]


def forward(backend, size):
    cache, predictions = backend.new_cache(), []
    for start in range(0, len(IDS), size):
        part = IDS[start : start + size]
        predictions += cache.forward(part, LAYERS, len(part))
    return tuple(np.stack([getattr(each, name) for each in predictions]) for name in ("logits", "states"))


def largest_error(ours, theirs):
    """Of any token, as a share of its vector's length."""
    return (np.linalg.norm(ours - theirs, axis=-1) / np.linalg.norm(theirs, axis=-1)).max()


@pytest.mark.parametrize("family", FAMILIES)
@torch.no_grad()
def test_each_build_that_this_processor_can_run_is_close_to_transformers(tiny, family, tmp_path):
    reference = transformers.AutoModelForCausalLM.from_pretrained(tiny(family))
    expected = reference(torch.tensor([IDS]), output_hidden_states=True)
    kernels = list(filter(None, map(library.load_kernel, build.own_targets())))
    assert kernels[0].instructions == library.kernel().instructions
    for kernel in kernels:
        assert pack(tiny(family), tmp_path / kernel.instructions, kernel) is None
        logits, states = forward(CpuBackend(read_packed(tmp_path / kernel.instructions), kernel, 2), 48)
        assert largest_error(logits, expected.logits[0].numpy()) < 0.08
        assert (
            largest_error(states, np.stack([expected.hidden_states[layer][0] for layer in LAYERS], 1)) < 0.08
        )


@pytest.mark.parametrize("family", ["qwen3", "starcoder"])
def test_batches_and_threads_change_no_bit(tiny, family):
    alone = forward(load_model(str(tiny(family)), "cpu", threads=1).backend, 1)
    for threads, size in ((1, 5), (2, 7), (5, 300)):
        together = forward(load_model(str(tiny(family)), "cpu", threads=threads).backend, size)
        assert all(map(np.array_equal, alone, together))


def test_a_prefill_leaves_the_cache_that_a_whole_pass_does(tiny):
    backend = load_model(str(tiny()), "cpu").backend
    cache = backend.new_cache()
    assert cache.forward(IDS[:-1], (), 0) == []
    assert np.array_equal(cache.forward(IDS[-1:], (), 1)[0].logits, forward(backend, 48)[0][-1])


def state_at(model, text, tokens):
    state = DecodeState(model.prompt(Window(text, "", named("python"))), model.tokenizer)

    def reader(prediction):
        state.add(state.choose(prediction))
        return state.steps[-1].id if len(state.steps) < tokens else None

    return state, reader


@pytest.mark.parametrize("family", ["smollm", "starcoder"])
def test_a_tree_writes_what_each_prompt_would_alone(tiny, family):
    model = load_model(str(tiny(family)), "cpu")
    texts = [[text[:cut] for cut in (50, 333, 700)] for text in (CODE, CODE[::-1])]
    trees = [[state_at(model, text, 4) for text in group] for group in texts]
    bundles = [
        Bundle("", [state.prompt for state, _ in tree], [reader for _, reader in tree]) for tree in trees
    ]
    list(model.decode_many(bundles, LAYERS))
    for group, tree in zip(texts, trees, strict=True):
        for text, (batched, _) in zip(group, tree, strict=True):
            alone, reader = state_at(model, text, 4)
            model.decode(alone.prompt, reader, LAYERS)
            assert batched.text == alone.text
            assert (
                largest_error(*(state.steps[-1].states.astype(float) for state in (batched, alone))) < 0.005
            )


@pytest.mark.real
def test_drafting_saves_passes_and_changes_nothing(monkeypatch):
    passes, original, results = [], KVCache.forward, []
    monkeypatch.setattr(KVCache, "forward", lambda *given: passes.append(given[3]) or original(*given))
    model = load_model(SMALL_MODEL, "cpu")
    for model.backend.verifies_drafts in (True, False):
        steps = []
        passes.clear()
        for cut in (900, 1300, 1700):
            state, reader = state_at(model, CODE[:cut], 30)
            model.decode(state.prompt, reader, LAYERS)
            steps += [(step.id, step.logprob, step.states.tolist()) for step in state.steps]
        results.append((steps, sum(map(bool, passes))))
    (drafted, fewer), (greedy, more) = results
    assert drafted == greedy
    assert fewer < 0.8 * more
