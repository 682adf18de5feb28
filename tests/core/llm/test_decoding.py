"""Paths that must agree: lean and transformers, cached and fresh, batched and alone."""

import argparse
import random
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

from caveat.core.errors import Cancelled
from caveat.core.llm import families, load
from caveat.core.llm.backends.torch_decoder import TorchDecoder
from caveat.core.llm.backends.tree_backend import KVCache
from caveat.core.llm.decode_state import DecodeState
from caveat.core.llm.prefix_cache import PREFILL_CHUNK
from caveat.core.llm.tree import PromptGroup
from caveat.core.prompt.window import Window
from caveat.core.syntax.languages import named
from support.scripted import real_tokenizer
from support.tiny import FAMILIES

CODE = Path(argparse.__file__).read_text()[4000:4900]
LAYERS = (2, 4)


@pytest.fixture(autouse=True)
def full_precision(monkeypatch):
    monkeypatch.setenv("CAVEAT_PRECISION", "float32")


def window(before, after=""):
    return Window(before, after, named("python"))


def reader_of(state, tokens=6):
    def reader(prediction):
        state.add(state.choose(prediction))
        return state.steps[-1].id if len(state.steps) < tokens else None

    return reader


def generate(model, before, after=""):
    state = DecodeState(model.prompt(window(before, after)), model.tokenizer)
    model.decode(state.prompt, reader_of(state), LAYERS)
    return state


def assert_same(one, other):
    assert [step.id for step in one.steps] == [step.id for step in other.steps]
    for ours, theirs in zip(one.steps, other.steps, strict=True):
        assert ours.logprob == pytest.approx(theirs.logprob, abs=2e-3)
        np.testing.assert_allclose(ours.states, theirs.states, atol=0.02, rtol=0.01)


@pytest.mark.parametrize("family", FAMILIES)
def test_predictions_equal_transformers_whatever_is_in_the_cache(tiny, family):
    model = load.load_model(str(tiny(family)), "cpu")
    assert isinstance(model.backend, TorchDecoder) == (FAMILIES[family][0] in families.FAMILIES)
    reference = transformers.AutoModelForCausalLM.from_pretrained(tiny(family))
    rng = random.Random(0)
    for _ in range(6):
        prompt, seen = model.prompt(window(CODE[: rng.randrange(len(CODE))])), []
        model.decode(
            prompt,
            lambda prediction, seen=seen: seen.append(prediction) or (7 if len(seen) < 3 else None),
            LAYERS,
        )
        with torch.no_grad():
            expected = reference(torch.tensor([[*prompt.ids, 7, 7]]), output_hidden_states=True)
        states = torch.stack([expected.hidden_states[layer][0, -3:] for layer in LAYERS], dim=1)
        torch.testing.assert_close(
            torch.tensor(np.stack([one.logits for one in seen])),
            expected.logits[0, -3:],
            atol=2e-3,
            rtol=1e-3,
        )
        torch.testing.assert_close(
            torch.tensor(np.stack([one.states for one in seen])), states, atol=2e-3, rtol=1e-3
        )


@pytest.mark.parametrize("family", ["smollm", "qwen", "gpt2"])
def test_a_batch_writes_what_each_prompt_would_alone(tiny, family):
    model, rng = load.load_model(str(tiny(family)), "cpu"), random.Random(1)
    groups = [
        [(text[:cut], text[cut + 40 :]) for cut in rng.sample(range(800), 5)] for text in (CODE, CODE[::-1])
    ]
    batched = [[DecodeState(model.prompt(window(*cut)), model.tokenizer) for cut in cuts] for cuts in groups]
    batch = [PromptGroup("", [one.prompt for one in ones], list(map(reader_of, ones))) for ones in batched]
    assert len(list(model.decode_many(batch, LAYERS))) == 2
    for cuts, states in zip(groups, batched, strict=True):
        for cut, state in zip(cuts, states, strict=True):
            assert_same(state, generate(model, *cut))


@pytest.fixture
def counted(tiny, monkeypatch):
    model, counts = load.load_model(str(tiny()), "cpu"), []
    model.backend.verifies_drafts = False
    read = KVCache.forward
    monkeypatch.setattr(KVCache, "forward", lambda *given: counts.append(len(given[1])) or read(*given))
    return model, counts


def test_typing_reads_only_the_new_tokens(counted):
    model, counts = counted
    generate(model, CODE)
    counts.clear()
    generate(model, CODE + " more")
    assert sum(counts) < 15


def test_recent_files_stay_cached_and_old_ones_go(counted):
    model, counts = counted
    files = [f"# {name}\n{CODE}" for name in "abcde"]
    for text in files:
        generate(model, text)
    for text, cached in ((files[2], True), (files[4], True), (files[0], False)):
        counts.clear()
        generate(model, text + " more")
        assert (sum(counts) < 15) == cached


def test_a_prefill_spares_the_request_its_reading_and_drops_nothing(counted):
    model, counts = counted
    for text in (CODE, CODE[:700]):
        model.prefill(window(text), lambda: False)
    counts.clear()
    generate(model, CODE)
    assert counts == [1] * 6


@pytest.mark.parametrize("passes", [1, 12])
def test_a_cancel_stops_within_a_pass_and_leaves_the_cache_sound(counted, tiny, passes):
    model, counts = counted
    prompt = model.prompt(window(CODE))
    assert 2 < len(prompt.ids) / PREFILL_CHUNK < 11  # so one stop is in the prefill, and one after it
    with pytest.raises(Cancelled):
        model.decode(prompt, lambda prediction: 7, LAYERS, lambda: len(counts) >= passes)
    assert len(counts) == passes
    assert_same(generate(model, CODE), generate(load.load_model(str(tiny()), "cpu"), CODE))


@pytest.mark.parametrize("family", ["smollm", "codellama"])
def test_healing_writes_the_text_before_the_cursor_again(tiny, family):
    model, rng = load.load_model(str(tiny(family)), "cpu"), random.Random(2)
    for cut in rng.sample(range(1, 300), 25):
        state = generate(model, CODE[:cut])
        written = model.tokenizer.bytes_of([step.id for step in state.steps])
        assert state.prompt.healed
        assert written.startswith(state.prompt.healed)


def test_a_character_split_over_tokens_comes_out_whole():
    tokenizer = real_tokenizer()
    text = 's = "🙂é\u2028"\t\x0c'
    assert tokenizer.bytes_of(tokenizer.encode(text)) == text.encode()


def test_a_long_line_is_cut_to_the_models_context(tiny):
    model = load.load_model(str(tiny("gpt2")), "cpu")
    assert len(generate(model, "x = [" + "1, " * 3000).prompt.ids) <= 192


@pytest.mark.real
@pytest.mark.parametrize(
    ("before", "expected"),
    [
        ("import os\nimpor", "t "),
        ("def add(a, b):\n    ", "return"),
        ("xs = []\nfor x in range(3):\n    xs.appe", "nd("),
    ],
)
def test_the_real_model_continues_from_any_cursor(small_model, before, expected):
    assert generate(small_model, before).text.startswith((expected, '"""'))
