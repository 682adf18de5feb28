"""The kernel against transformers, and against itself however the tokens are batched."""

import argparse
import random
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

from caveat.core.errors import Cancelled
from caveat.core.llm.backends.cpu import library
from caveat.core.llm.backends.cpu.backend import CpuBackend
from caveat.core.llm.backends.cpu.formats import INT5, INT8, default_format
from caveat.core.llm.backends.cpu.packed_file import read_packed
from caveat.core.llm.backends.cpu.packer import pack
from caveat.core.llm.backends.tree_backend import KVCache
from caveat.core.llm.decode_state import DecodeState
from caveat.core.llm.families import ModelConfig
from caveat.core.llm.load import load_model
from caveat.core.llm.tree import PromptGroup
from caveat.core.prompt.window import Window
from caveat.core.syntax.languages import named
from support import SMALL_MODEL

CODE = Path(argparse.__file__).read_text()[8000:10000]
IDS = random.Random(0).choices(range(600), k=300)
LAYERS = (1, 4)
FAMILIES = ["smollm", "smollm3", "qwen", "qwen3", "granite", "starcoder", "deepseek"]


def forward(backend, size):
    cache, predictions = backend.new_cache(), []
    for start in range(0, len(IDS), size):
        part = IDS[start : start + size]
        predictions += cache.forward(part, LAYERS, len(part))
    return tuple(np.stack([getattr(each, name) for each in predictions]) for name in ("logits", "states"))


def mean_error(ours, theirs):
    """As a share of each token's length. A random model makes far more of rounding than a real one."""
    return (np.linalg.norm(ours - theirs, axis=-1) / np.linalg.norm(theirs, axis=-1)).mean()


def by_transformers(folder, bits=None):
    """The logits and states. With `bits`, each row of each matrix is first rounded to that many."""
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    for weights in model.parameters():
        if bits and weights.ndim == 2:
            step = weights.abs().amax(1, keepdim=True).clamp(min=1e-9) / (2 ** (bits - 1) - 1)
            weights.copy_((weights / step).round() * step)
    output = model(torch.tensor([IDS]), output_hidden_states=True)
    return output.logits[0].numpy(), np.stack([output.hidden_states[layer][0] for layer in LAYERS], 1)


# With 8 bits, rounding the inputs costs as much again as rounding the weights. With 5 it hardly counts.
@pytest.mark.parametrize(
    ("family", "format", "ratio"), [*((family, INT8, 2) for family in FAMILIES), ("smollm3", INT5, 1.25)]
)
@torch.no_grad()
def test_each_build_that_this_processor_can_run_is_as_close_to_transformers_as_rounding_allows(
    tiny, family, format, ratio, tmp_path
):
    exact, rounded = by_transformers(tiny(family)), by_transformers(tiny(family), format.bits)
    assert pack(tiny(family), tmp_path / "packed", format.name) is None
    for kernel in library.kernels():
        ours = forward(CpuBackend(read_packed(tmp_path / "packed"), kernel, 2), 48)
        for found, expected, allowed in zip(ours, exact, rounded, strict=True):
            assert mean_error(found, expected) < ratio * mean_error(allowed, expected)


def test_a_model_of_three_billion_weights_gets_five_bits_and_one_of_half_that_gets_eight():
    assert default_format(ModelConfig(36, 2048, 16, 4, 128, 11008, 128256, 1, 1)).name == "int5"
    assert default_format(ModelConfig(28, 1536, 12, 2, 128, 8960, 151936, 1, 1)).name == "int8"


def test_a_prefill_that_is_given_up_between_two_layers_leaves_the_cache_as_it_was(tiny, monkeypatch):
    monkeypatch.setattr("caveat.core.llm.backends.cpu.backend._WORK_BETWEEN_LOOKS", 1)
    backend = load_model(str(tiny()), "cpu").backend
    cache, looks = backend.new_cache(), iter([False, False, True])
    cache.forward(IDS[:100], (), 0)
    with pytest.raises(Cancelled):
        cache.forward(IDS[::-1], (), 0, 0, lambda: next(looks))
    cache.forward(IDS[100:-1], (), 0, 0, lambda: False)
    assert np.array_equal(cache.forward(IDS[-1:], (), 1)[0].logits, forward(backend, 48)[0][-1])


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
    groups = [
        PromptGroup("", [state.prompt for state, _ in tree], [reader for _, reader in tree]) for tree in trees
    ]
    list(model.decode_many(groups, LAYERS))
    for group, tree in zip(texts, trees, strict=True):
        for text, (batched, _) in zip(group, tree, strict=True):
            alone, reader = state_at(model, text, 4)
            model.decode(alone.prompt, reader, LAYERS)
            assert batched.text == alone.text
            assert np.array_equal(batched.steps[-1].states, alone.steps[-1].states)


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
