"""Finding the kernel, and building it again."""

import shutil

import pytest

from caveat.core.errors import CaveatError
from caveat.core.llm.backends.cpu import build, library, structs


@pytest.fixture
def truncated(tmp_path, monkeypatch):
    """The target that this processor uses, with its shipped file cut short, and no cache."""
    (target,) = [own for own in build.own_targets() if own.instructions == library.kernels()[0].instructions]
    whole = library._whole_file(target)
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / whole.name).write_bytes(whole.read_bytes()[:5000])
    monkeypatch.setattr(build, "SHIPPED", tmp_path / "lib")
    monkeypatch.setenv("CAVEAT_CACHE", str(tmp_path / "cache"))
    return target


@pytest.mark.skipif(not shutil.which("cc"), reason="needs the system's C compiler")
def test_a_truncated_kernel_is_built_again_once(truncated, monkeypatch):
    monkeypatch.setenv("CC", "cc")
    assert library.load_kernel(truncated).instructions == truncated.instructions
    monkeypatch.setenv("CC", "false")
    assert library.load_kernel(truncated).instructions == truncated.instructions


@pytest.mark.parametrize(
    ("compiler", "cause"), [("/no/cc", "install Caveat again"), ("false", "false failed")]
)
def test_where_it_cannot_be_built_again_torch_does_the_work(
    tiny, caveat, truncated, monkeypatch, compiler, cause
):
    folder = tiny()
    monkeypatch.setenv("CC", compiler)
    monkeypatch.setattr(library, "kernels", library.kernels.__wrapped__)
    report = caveat.json("doctor", "--model", folder, "--device", "cpu")
    assert report["model"]["number_format"] in ("float32", "bfloat16")
    assert any("slow path" in problem and cause in problem for problem in report["problems"])


def test_a_whole_kernel_needs_no_compiler(monkeypatch):
    expected = library.kernels()[0].instructions
    monkeypatch.setenv("CC", "/no/cc")
    assert library.kernels.__wrapped__()[0].instructions == expected


def test_structures_of_another_size_are_refused():
    layout = structs.Layout.from_buffer_copy(library.kernels()[0].layout)
    layout.sizes[0] += 8
    with pytest.raises(CaveatError, match="structures"):
        structs.check(layout)
