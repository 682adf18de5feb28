"""Packing a model once, and what happens where that goes wrong."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import torch
import transformers

from caveat.core.errors import Cancelled
from caveat.core.llm import families
from caveat.core.llm.backends.cpu import pack_cache
from caveat.core.llm.backends.cpu.library import kernel
from caveat.core.llm.backends.cpu.packed_file import read_packed
from caveat.core.llm.backends.cpu.packer import pack
from caveat.core.llm.load import load_model
from support.tiny import pack_here, save_tiny_model


@pytest.fixture
def folder(tiny, tmp_path, monkeypatch):
    """A model that has not been packed."""
    folder = shutil.copytree(tiny("granite"), tmp_path / "model")
    monkeypatch.setenv("CAVEAT_CACHE", str(tmp_path / "cache"))
    return folder


@pytest.fixture
def packs(monkeypatch):
    """The folders that were packed, which is done in this process."""
    packed = []

    def run_packer(folder, target, waiting):
        packed.append(folder)
        refusal = pack(folder, target, kernel())
        return {"refusal": refusal} if refusal else {}

    monkeypatch.setattr(pack_cache, "_run_packer", run_packer)
    return packed


def loaded(folder, **options):
    warnings = []
    return load_model(str(folder), "cpu", warn=warnings.append, **options).backend.number_format, warnings


def test_servers_that_start_together_pack_once(folder, packs):
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(loaded, [folder] * 3)) == [("int8", [])] * 3
    assert packs == [folder]


@pytest.mark.parametrize("share", [0, 0.5, 0.99999])
def test_a_truncated_file_is_packed_again(folder, packs, share):
    path = pack_here(folder)
    whole = path.read_bytes()
    path.write_bytes(whole[: int(share * len(whole))])
    assert loaded(folder) == ("int8", [])
    assert (packs, path.read_bytes()) == ([folder], whole)


def test_a_changed_checkpoint_is_packed_again_and_an_unused_file_goes_after_a_month(folder, packs):
    old = pack_here(folder)
    os.utime(old, (0, 0))
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"embedding_multiplier": 2.5}))
    assert load_model(str(folder), "cpu").backend.config.embedding_scale == 2.5
    assert not old.exists()


def test_a_model_that_the_kernel_gets_wrong_takes_the_slow_path_and_says_so(folder, packs, monkeypatch):
    with monkeypatch.context() as patched:  # as if Granite's multipliers were unknown
        patched.setitem(families.FAMILIES, "granite", families.FAMILIES["llama"])
        first = load_model(str(folder), "cpu", warn=(warnings := []).append)
    assert type(first.backend).__name__ == "TransformersBackend"
    assert "takes the slow path: with 8-bit weights it chose other tokens than transformers" in warnings[0]
    assert loaded(folder)[1] == warnings
    assert packs == [folder]


def test_a_shape_that_the_kernel_lacks_takes_the_slow_path(tmp_path, packs):
    number_format, (warning,) = loaded(save_tiny_model(tmp_path, packed=False, hidden_size=32))
    assert number_format != "int8"
    assert "multiples of 64" in warning


def test_a_cache_that_cannot_be_written_is_named(folder, monkeypatch):
    monkeypatch.setenv("CAVEAT_CACHE", str(folder / "config.json"))
    number_format, (warning,) = loaded(folder)
    assert number_format != "int8"
    assert f"cannot pack it into {folder / 'config.json'}" in warning


def test_cancelling_ends_the_packer_and_leaves_no_file(folder, tmp_path):
    def progress(stage, done, total):
        if any("packer" in " ".join(child.cmdline()) for child in psutil.Process().children()):
            children.extend(
                child for child in psutil.Process().children() if "packer" in " ".join(child.cmdline())
            )
            raise Cancelled

    children = []
    with pytest.raises(Cancelled):
        loaded(folder, progress=progress)
    assert not any(child.is_running() for child in children)
    assert {path.suffix for path in (tmp_path / "cache" / "models").iterdir()} <= {".lock"}


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_checkpoint_of_16_bit_numbers_keeps_its_embeddings_exactly(folder, dtype):
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=dtype)
    model.save_pretrained(folder)
    assert read_packed(pack_here(folder)).arrays["embeddings"].itemsize == 2
    rows = load_model(str(folder), "cpu").backend.unembedding([5, 7])
    assert torch.equal(torch.tensor(rows), model.lm_head.weight[[5, 7]].float())
