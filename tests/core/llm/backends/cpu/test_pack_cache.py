"""Packing a model once, and what happens where that goes wrong."""

import json
import os
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import psutil
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from caveat.core.checksums import sealed, stamp_of
from caveat.core.errors import Cancelled, CaveatError
from caveat.core.llm import families
from caveat.core.llm.backends.cpu import library, pack_cache
from caveat.core.llm.backends.cpu.agreement import disagreement
from caveat.core.llm.backends.cpu.library import kernels
from caveat.core.llm.backends.cpu.packed_file import read_packed
from caveat.core.llm.backends.cpu.packer import pack
from caveat.core.llm.load import load_model
from caveat.core.prompt.window import Window
from caveat.core.syntax.languages import named
from support.damage import overwrite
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

    def run(module, arguments, waiting):
        if module == "packer":
            packed.append(arguments[0])
        refusal = (
            pack(*arguments)
            if module == "packer"
            else disagreement(read_packed(arguments[0]), kernels()[0], 1)
        )
        return {"refusal": refusal} if refusal else {}

    monkeypatch.setattr(pack_cache, "_run", run)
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
    assert loaded(folder) == ("int8", [f"the packed file of {folder} was damaged, so it is made again"])
    assert (packs, path.read_bytes()) == ([folder], whole)


@pytest.mark.parametrize("share", [0, 0.5, 0.97, 1])
def test_an_overwritten_file_is_packed_again_though_its_time_was_set_back(folder, packs, share):
    path = pack_here(folder)
    whole, before = path.read_bytes(), path.stat()
    assert loaded(folder) == ("int8", [])
    overwrite(path, share)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "was damaged" in loaded(folder)[1][0]
    assert (packs, path.read_bytes()) == ([folder], whole)


def decay(path, share=0.5):
    """Damage that changes no stamp, as from a failing disk."""
    overwrite(path, share, size=8)
    path.with_suffix(".verified").write_bytes(sealed(ascii(stamp_of(path)).encode()))


def logits(model):
    prompt = model.prompt(Window("total = price * count\n" * 20, "", named("python")))
    return next(model.score(prompt, [5], ())).logits.tolist()


def test_damage_that_changes_no_stamp_gives_no_result_and_the_next_check_is_right(folder, packs, caveat):
    (file := folder.parent / "a.py").write_text("total = price * count\n")
    command, path = ("check", file, "--model", folder, "--no-evidence", "--json"), pack_here(folder)
    expected = caveat(*command, "--no-cache"), caveat.out
    decay(path)
    with pytest.MonkeyPatch.context() as patched:  # The first request comes before the damage is found.
        patched.setattr(pack_cache, "_verify", lambda file: None)
        assert "is damaged: try again" in caveat.refusal(*command)
    assert packs == []
    damaged = load_model(str(folder), "cpu")
    for thread in threading.enumerate():
        if thread.name == "verify":
            thread.join()
    assert not damaged.backend.file.is_intact(wait=False)
    assert "was damaged" in loaded(folder)[1][0]
    assert ((caveat(*command), caveat.out), packs) == (expected, [folder])


@pytest.mark.parametrize("text", [b'"added_tokens"', b'"embedding_scale"'])
def test_a_damaged_tokenizer_or_index_is_found_before_it_is_used(folder, text):
    path = pack_here(folder)
    whole = path.read_bytes()
    digit = re.compile(rb"\d").search(whole, whole.index(text)).start()
    path.write_bytes(whole[:digit] + b"7" + whole[digit + 1 :])
    assert read_packed(path) is None


@pytest.mark.parametrize("damage", [overwrite, lambda path: os.truncate(path, 100), os.unlink])
def test_a_model_that_is_damaged_while_it_is_loaded_is_packed_again(folder, packs, damage):
    path, model = pack_here(folder), load_model(str(folder), "cpu")
    expected = logits(model)
    os.utime(path)
    assert (logits(model), packs) == (expected, [])
    damage(path)
    assert (logits(model), packs) == (expected, [folder])


def test_the_doctor_verifies_all_of_the_file(folder, packs, caveat, monkeypatch):
    monkeypatch.setattr("caveat.cli.doctor._checkers", lambda arguments: {})
    monkeypatch.chdir(folder)
    monkeypatch.setattr(pack_cache, "_verify", lambda file: None)
    whole = (path := pack_here(folder)).read_bytes()
    decay(path)
    assert "was damaged" in caveat.json("doctor", "--model", folder)["problems"][0]
    assert path.read_bytes() == whole


def test_a_file_that_is_in_use_stays_however_old_it_is(folder, packs, tiny):
    os.utime(used := pack_here(folder), (0, 0))
    loaded(folder)
    loaded(shutil.copytree(tiny(), folder.parent / "other"))
    assert used.exists() and len(packs) == 1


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
def test_a_checkpoint_of_16_bit_numbers_in_several_files_is_packed(folder, dtype):
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=dtype)
    (folder / "model.safetensors").unlink()
    model.save_pretrained(folder, max_shard_size="200KB")
    assert len(list(folder.glob("*.safetensors"))) > 3
    pack_here(folder)
    rows, exact = (
        load_model(str(folder), "cpu").backend.unembedding([5, 7]),
        model.lm_head.weight[[5, 7]].float(),
    )
    assert (torch.tensor(rows) - exact).norm() < 0.02 * exact.norm()


@pytest.mark.parametrize(
    ("change", "cause"), [(None, "its weights lack"), (torch.ones(3), "do not have the shape")]
)
def test_a_weight_that_is_missing_or_misshapen_is_named(folder, change, cause):
    name = "model.layers.1.mlp.up_proj.weight"
    tensors = load_file(folder / "model.safetensors") | {name: change}
    save_file(
        {key: value.clone() for key, value in tensors.items() if value is not None},
        folder / "model.safetensors",
    )
    with pytest.raises(CaveatError, match=cause) as raised:
        pack(folder, folder / "packed")
    assert name in str(raised.value)


def test_the_format_can_be_chosen(folder, packs, monkeypatch):
    monkeypatch.setenv("CAVEAT_PRECISION", "int5")
    assert loaded(folder) == ("int5", [])


def test_a_build_that_fails_its_check_is_never_used_and_the_doctor_says_so(folder, monkeypatch, caveat):
    monkeypatch.setattr("caveat.cli.doctor._checkers", lambda arguments: {})
    monkeypatch.chdir(folder)
    path, good = pack_here(folder), kernels()[0]
    wrong, crashing = (replace(good, instructions=name) for name in ("wrong", "crashing"))
    pack_cache.verdict_path(path, wrong).write_bytes(sealed(b"it chose other tokens"))
    monkeypatch.setattr(library, "kernels", lambda: [crashing, wrong, good])  # The child knows no such build.
    report = caveat.json("doctor", "--model", folder)
    assert report["machine"]["instructions"] == good.instructions.upper()
    assert "the kernel for CRASHING did not pass its check" in report["problems"][0]
    assert not pack_cache.verdict_path(path, crashing).exists()
    monkeypatch.setattr(library, "kernels", lambda: [wrong])
    assert "takes the slow path: it chose other tokens" in loaded(folder)[1][0]


def test_a_build_is_checked_in_a_process_of_its_own_and_only_once(folder, monkeypatch):
    (verdict := pack_cache.verdict_path(pack_here(folder), kernels()[0])).unlink()
    assert loaded(folder) == ("int8", [])
    assert verdict.read_bytes() == sealed(b"")
    monkeypatch.setattr(pack_cache, "_run", pytest.fail)
    assert loaded(folder) == ("int8", [])
