"""Which device, number format and tokenizer a model gets."""

import json
import shutil

import pytest
import torch
import transformers

from caveat.core.errors import CaveatError
from caveat.core.llm import devices
from caveat.core.llm.backends.cpu import library
from caveat.core.llm.backends.torch_decoder import pick_dtype
from caveat.core.llm.checkpoint import load_token_table
from caveat.core.llm.load import load_model
from caveat.core.llm.tokenizer import Tokenizer


@pytest.fixture
def machine(monkeypatch):
    """Has torch see a GPU, on which a computation raises `error`."""

    def machine(kind, error=None, kernel=True):
        def ones(size, device):
            if error:
                raise error
            return torch.zeros(size)

        monkeypatch.setattr(devices, "_may_have_cuda", lambda: kind == "cuda")
        monkeypatch.setattr(devices.platform, "system", lambda: "Darwin" if kind == "mps" else "Linux")
        monkeypatch.setattr(torch.cuda, "device_count", lambda: int(kind == "cuda"))
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: kind == "mps")
        monkeypatch.setattr(torch, "ones", ones)
        monkeypatch.setattr(library, "kernels", lambda: object() if kernel else "none")

    return machine


@pytest.mark.parametrize(
    ("kind", "kernel", "expected"),
    [("cuda", True, "cuda"), ("mps", True, "cpu"), ("mps", False, "mps"), (None, False, "cpu")],
)
def test_the_device_that_auto_picks(machine, kind, kernel, expected):
    machine(kind, kernel=kernel)
    assert devices.pick_device("auto", pytest.fail) == expected


def test_a_gpu_that_torch_cannot_use_is_passed_over_unless_it_was_asked_for(machine):
    machine("cuda", RuntimeError("The NVIDIA driver on your system is too old"))
    assert devices.pick_device("auto", (warnings := []).append) == "cpu"
    assert "driver on your system is too old" in warnings[0]
    with pytest.raises(CaveatError, match="not available on this machine: The NVIDIA driver"):
        devices.pick_device("cuda", pytest.fail)
    with pytest.raises(CaveatError, match=r"cuda:1 is not available on this machine$"):
        devices.pick_device("cuda:1", pytest.fail)


def test_the_precision_can_be_forced(tiny, monkeypatch):
    assert load_model(str(tiny()), "cpu").backend.number_format == "int8"
    monkeypatch.setenv("CAVEAT_PRECISION", "float32")
    assert load_model(str(tiny()), "cpu").backend.number_format == "float32"
    monkeypatch.setenv("CAVEAT_PRECISION", "best")
    with pytest.raises(CaveatError, match="use auto, int8, int5 or float32"):
        load_model(str(tiny()), "cpu")


def changed(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


@pytest.mark.parametrize("precision", ["auto", "float32"])
def test_a_tokenizer_that_loses_white_space_is_refused(tiny, tmp_path, monkeypatch, precision):
    folder = shutil.copytree(tiny(), tmp_path / "model")
    changed(folder / "tokenizer.json", pre_tokenizer={"type": "Whitespace"})
    monkeypatch.setenv("CAVEAT_PRECISION", precision)
    with pytest.raises(CaveatError, match=r"cannot load .*: its tokenizer does not give code back unchanged"):
        load_model(str(folder), "cpu")


def test_a_byte_level_tokenizer_that_is_called_llamas_keeps_its_white_space(tiny, tmp_path):
    """As DeepSeek-Coder's is."""
    folder = shutil.copytree(tiny("deepseek"), tmp_path / "model")
    changed(folder / "tokenizer_config.json", tokenizer_class="LlamaTokenizerFast")
    tokenizer, code = Tokenizer(load_token_table(folder)), "if a:\n\tb = 1\n"
    assert tokenizer.bytes_of(tokenizer.encode(code)) == code.encode()
    assert tokenizer.start == [0]


def test_a_model_that_does_not_fit_on_the_gpu_runs_on_the_processor(tiny, monkeypatch):
    def move(model, device):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 44.00 MiB.")

    folder, freed = tiny(), []
    monkeypatch.setattr(devices, "_fault", lambda device: None)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: True)
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: freed.append(True))
    monkeypatch.setattr(transformers.PreTrainedModel, "to", move)
    assert load_model(str(folder), "cuda", warn=(warnings := []).append).backend.number_format == "int8"
    assert "does not fit in the memory of the GPU" in warnings[0]
    assert freed


@pytest.mark.parametrize(("recent", "expected"), [(True, torch.bfloat16), (False, torch.float16)])
def test_an_apple_gpu_computes_in_16_bits(monkeypatch, recent, expected):
    monkeypatch.setattr(torch.backends.mps, "is_macos_or_newer", lambda *version: recent)
    assert pick_dtype("mps") == expected


@pytest.mark.parametrize("own_message", ["", "{# /system_override #}"])
def test_a_chat_prompt_holds_neither_the_date_nor_a_call_to_think(tiny, tmp_path, own_message):
    folder = shutil.copytree(tiny(), tmp_path / "model")
    (folder / "chat_template.jinja").write_text(
        own_message
        + "{% if '/system_' + 'override' not in messages[0].content %}{{ strftime_now('%Y') }}{% endif %}"
        "{{ messages[-1].content }}{% if enable_thinking is not false %}think{% endif %}."
    )
    tokenizer = Tokenizer(load_token_table(folder))
    assert [tokenizer.bytes_of(part) for part in tokenizer.chat] == [
        b"" if own_message else b"1 January 2025",
        b".",
    ]
