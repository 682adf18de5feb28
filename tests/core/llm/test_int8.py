"""The kernel against transformers, and against itself however the tokens are batched."""

import argparse
import platform
from pathlib import Path

import pytest
import torch
import transformers

from caveat.core.errors import CaveatError
from caveat.core.llm.backends.cpu import compiling
from caveat.core.llm.backends.tree_backend import KVCache
from caveat.core.llm.decode_state import DecodeState
from caveat.core.llm.load import load_model, pick_device
from caveat.core.llm.tree import Bundle
from caveat.core.prompt.window import Window
from caveat.core.syntax.languages import named
from support import SMALL_MODEL
from support.tiny import save_tiny_model

CODE = Path(argparse.__file__).read_text()[8000:10000]
SHAPE = {"hidden_size": 192, "intermediate_size": 320, "num_attention_heads": 6, "initializer_range": 0.08}
IDS = torch.randint(600, (300,), generator=torch.Generator().manual_seed(0)).tolist()
LAYERS = (1, 4)
# This processor's own, and those of older ones that it can also run.
OLDER = {"AVX2": ["haswell"], "AVX512": ["haswell", "skylake-avx512"]}
TARGETS = [
    compiling._TARGET,
    *([f"-march={name}"] for name in OLDER.get(torch.backends.cpu.get_cpu_capability(), [])),
]

pytestmark = pytest.mark.skipif(platform.system() == "Windows", reason="the kernel needs POSIX")


@pytest.fixture(scope="module", params=["smollm", "qwen"])
def folder(request, tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("wide"), request.param, **SHAPE)


def read(model, sizes):
    cache, predictions = model.backend.new_cache(), []
    for part in torch.tensor(IDS).split(sizes):
        predictions += cache.forward(part.tolist(), LAYERS, len(part))
    return torch.stack([one.logits for one in predictions]), torch.stack([one.states for one in predictions])


def error(ours, theirs):
    return float((ours - theirs).norm() / theirs.norm())


@pytest.mark.parametrize("target", TARGETS, ids=str)
def test_the_kernel_is_close_to_transformers(folder, target, monkeypatch):
    monkeypatch.setattr(compiling, "kernel", lambda: compiling.compiled(target))
    model = load_model(str(folder), "cpu")
    assert model.backend.number_format == "int8"
    logits, states = read(model, 48)
    with torch.no_grad():
        reference = transformers.AutoModelForCausalLM.from_pretrained(folder)
        expected = reference(torch.tensor([IDS]), output_hidden_states=True)
    assert error(logits, expected.logits[0]) < 0.04
    assert error(states, torch.stack([expected.hidden_states[layer][0] for layer in LAYERS], dim=1)) < 0.04


def test_batches_and_threads_change_no_bit(folder):
    alone = read(load_model(str(folder), "cpu", threads=1), 1)
    for threads, size in ((1, 5), (2, 7), (5, 300)):
        assert all(map(torch.equal, alone, read(load_model(str(folder), "cpu", threads=threads), size)))


def generation_at(model, text, tokens):
    state = DecodeState(model.prompt(Window(text, "", named("python"))), model.tokenizer)

    def reader(prediction):
        state.add(state.choose(prediction))
        return state.steps[-1].id if len(state.steps) < tokens else None

    return state, reader


def test_a_tree_writes_what_each_prompt_would_alone(folder):
    model = load_model(str(folder), "cpu")
    texts = [[text[:cut] for cut in (50, 333, 700)] for text in (CODE, CODE[::-1])]
    trees = [[generation_at(model, text, 4) for text in group] for group in texts]
    bundles = [Bundle("", [one.prompt for one, _ in tree], [one for _, one in tree]) for tree in trees]
    list(model.decode_many(bundles, LAYERS))
    for group, tree in zip(texts, trees, strict=True):
        for text, (batched, _) in zip(group, tree, strict=True):
            alone, reader = generation_at(model, text, 4)
            model.decode(alone.prompt, reader, LAYERS)
            assert batched.text == alone.text
            assert error(batched.steps[-1].states.float(), alone.steps[-1].states.float()) < 0.005


@pytest.mark.real
def test_drafting_saves_passes_and_changes_nothing(monkeypatch):
    passes, read, results = [], KVCache.forward, []
    monkeypatch.setattr(KVCache, "forward", lambda *given: passes.append(given[3]) or read(*given))
    model = load_model(SMALL_MODEL, "cpu")
    for model.backend.verifies_drafts in (True, False):
        steps = []
        passes.clear()
        for cut in (900, 1300, 1700):
            state, reader = generation_at(model, CODE[:cut], 30)
            model.decode(state.prompt, reader, LAYERS)
            steps += [(step.id, step.logprob, step.states.tolist()) for step in state.steps]
        results.append((steps, sum(map(bool, passes))))
    (drafted, fewer), (greedy, more) = results
    assert drafted == greedy
    assert fewer < 0.8 * more


@pytest.mark.parametrize(("compiler", "cause"), [("/no/cc", "a C compiler"), ("false", "false failed")])
def test_without_a_compiler_torch_does_the_work(folder, monkeypatch, caveat, plain_detector, compiler, cause):
    monkeypatch.setenv("CC", compiler)
    monkeypatch.setattr(compiling, "kernel", compiling.kernel.__wrapped__)
    report = caveat.json("doctor", "--model", folder, "--detector", plain_detector, "--device", "cpu")
    assert report["model"]["number_format"] in ("float32", "bfloat16")
    assert any("fast path is off" in problem and cause in problem for problem in report["problems"])


def test_a_damaged_or_unwritable_kernel_cache_does_no_harm(tmp_path, monkeypatch):
    monkeypatch.setattr(compiling.platformdirs, "user_cache_path", lambda *_: tmp_path / place)
    place = "first"
    name = Path(compiling.compiled(compiling._TARGET)._name).name
    place = "damaged"
    (tmp_path / place).mkdir()
    (tmp_path / place / name).write_bytes(b"half")
    assert compiling.compiled(compiling._TARGET).forward
    place = f"first/{name}/not-a-folder"
    assert compiling.compiled(compiling._TARGET).forward


@pytest.mark.parametrize(
    ("gpus", "mps", "kernel", "expected"),
    [
        (1, False, object(), "cuda"),
        (0, True, object(), "cpu"),
        (0, True, "none", "mps"),
        (0, False, "none", "cpu"),
    ],
)
def test_the_device_that_auto_picks(monkeypatch, gpus, mps, kernel, expected):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    monkeypatch.setattr(compiling, "kernel", lambda: kernel)
    assert pick_device("auto").type == expected


def test_the_precision_can_be_forced(folder, monkeypatch):
    monkeypatch.setenv("CAVEAT_PRECISION", "float32")
    assert load_model(str(folder), "cpu").backend.number_format == "float32"
    monkeypatch.setenv("CAVEAT_PRECISION", "best")
    with pytest.raises(CaveatError, match="use auto or float32"):
        load_model(str(folder), "cpu")
