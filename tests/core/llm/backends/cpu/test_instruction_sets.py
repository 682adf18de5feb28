"""Every build of the kernel multiplies rightly: here, under QEMU, or with a model of its instructions."""

import ctypes
import platform
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

from caveat.core.llm.backends.cpu import build, library, structs
from caveat.core.llm.backends.cpu.agreement import disagreement
from caveat.core.llm.backends.cpu.backend import _floats
from caveat.core.llm.backends.cpu.pack_cache import packed_path
from caveat.core.llm.backends.cpu.packed_file import read_packed
from caveat.core.llm.backends.cpu.quantise import Moments, _mixed, _rounded, quantise

HERE = Path(__file__).parent
QEMU = shutil.which("qemu-aarch64") or shutil.which("qemu-aarch64-static")
MODELLED = {
    "amx": ["-D__AVX512VNNI__", "-D__AMX_INT8__"],
    "avx512vnni": ["-D__AVX512VNNI__"],
    "avxvnni": ["-D__AVXVNNI__"],
}
PARTS = ("scales", "bias", "means", "factors", "hartley")
COUNTS = (*range(1, 8), 13, 17, 33)
SIZE, OUTPUTS = 960, 150  # The last chunk and the last band are not full.


def modelled(name, folder):
    if (sys.platform, platform.machine()) != ("linux", "x86_64") or isinstance(library.kernels(), str):
        pytest.skip("needs Linux on a processor with AVX2")
    flags = [
        "-O1",
        "-w",
        "-shared",
        "-nostdlib",
        "-ffreestanding",
        "-fno-math-errno",
        "-target",
        "x86_64-linux-gnu",
    ]
    flags += [
        *build.INSTRUCTION_SETS["x86_64"]["avx2"],
        *MODELLED[name],
        "-I",
        HERE / "models_of_instructions",
    ]
    subprocess.run([*build.ZIG, *flags, build.SOURCES / "forward.c", "-o", folder / "kernel.so"], check=True)
    return library.kernel_from(ctypes.CDLL(folder / "kernel.so"), build.Target("linux", "x86_64", name))


def product_here(kernel, arrays, bits, x):
    count, size = x.shape
    y, counters = _floats(count, len(arrays["scales"])), np.zeros((2, kernel.layout.counters_apart), np.int64)
    inputs = _floats(kernel.library.room_for_inputs(size, count))
    scratch = _floats(1, kernel.library.room_for_scratch(size, count, 0, 0))
    matrix = structs.Matrix(*(arrays[part].ctypes.data for part in ("codes", *PARTS)), size, y.shape[1], bits)
    queue = structs.WorkQueue(kernel.yield_core, counters.ctypes.data, scratch.ctypes.data, *scratch.shape)
    product = structs.Product(queue, x.ctypes.data, y.ctypes.data, inputs.ctypes.data, count)
    kernel.library.project(ctypes.byref(matrix), ctypes.byref(product), 0)
    return y


def product_under_qemu(program, arrays, bits, x):
    sizes = np.float32([x.shape[1], len(arrays["scales"]), bits, len(x)])
    given = b"".join(
        part.tobytes() for part in (sizes, *(arrays[part] for part in PARTS), x, arrays["codes"])
    )
    done = subprocess.run([QEMU, "-cpu", "max", program], input=given, capture_output=True, check=True)
    return np.frombuffer(done.stdout, np.float32).reshape(len(x), -1)


@pytest.fixture(scope="module", params=[name for sets in build.INSTRUCTION_SETS.values() for name in sets])
def multiply(request, tmp_path_factory):
    name, folder = request.param, tmp_path_factory.mktemp("kernel")
    if real := [kernel for kernel in library.kernels() if kernel.instructions == name]:
        return partial(product_here, real[0])
    if name in MODELLED:
        return partial(product_here, modelled(name, folder))
    if not QEMU or name not in build.INSTRUCTION_SETS["aarch64"]:
        pytest.skip("needs this processor, or qemu-aarch64")
    flags = [
        "-O2",
        "-static",
        "-nostdlib",
        "-ffreestanding",
        "-fno-math-errno",
        "-target",
        "aarch64-linux-none",
    ]
    flags += [*build.INSTRUCTION_SETS["aarch64"][name], "-I", build.SOURCES]
    subprocess.run([*build.ZIG, *flags, HERE / "arm_product.c", "-o", folder / "product"], check=True)
    return partial(product_under_qemu, folder / "product")


def errors(ours, exact):
    return np.linalg.norm(ours[:, : exact.shape[1]] - exact.numpy(), axis=1) / exact.norm(dim=1).numpy()


@pytest.mark.parametrize(("bits", "bound"), [(8, 0.015), (5, 0.05)])
def test_a_product_is_close_in_spite_of_outliers_and_the_same_in_any_batch(multiply, bits, bound):
    torch.manual_seed(0)
    weight, bias, x = torch.randn(OUTPUTS, SIZE), torch.randn(OUTPUTS), torch.randn(max(COUNTS), SIZE) + 1
    x[:, 7] *= 100
    arrays = quantise(weight, bias, Moments.of(x, x[0]), bits)
    whole = multiply(arrays, bits, x.numpy())
    assert errors(whole, x @ weight.T + bias).mean() < bound
    for count in COUNTS:
        assert np.array_equal(multiply(arrays, bits, x[-count:].numpy()), whole[-count:])


@pytest.mark.parametrize("bits", [8, 5])
def test_no_sum_overflows_where_inputs_and_weights_line_up(multiply, bits):
    """After mixing, both are of one size and sign everywhere, or are gathered in one chunk."""
    mixed = torch.ones(4, SIZE) * torch.tensor([[1.0], [-1.0], [1.0], [-1.0]])
    mixed[2:, 256:] = 0
    factors = torch.tensor(quantise(mixed, None, None, bits)["factors"])
    weight = _mixed(mixed) * factors
    arrays = quantise(weight, None, None, bits)
    for x in (weight, weight.repeat(3, 1)):
        assert errors(multiply(arrays, bits, x.numpy()), x @ weight.T).max() < 0.02


def test_the_weights_of_a_narrow_sum_are_no_longer_than_the_kernel_expects():
    rows = torch.randn(200, 1024) * torch.rand(200, 4, 1).pow(4).expand(200, 4, 256).flatten(1)
    halves = _rounded(rows, 5)[0].reshape(200, 4, 64, 2, 2).square().sum((2, 4)).sqrt()
    assert 70 < halves.max() <= 80


@pytest.mark.parametrize("name", MODELLED)
def test_a_whole_model_passes_its_check_with_modelled_instructions(tiny, name, tmp_path):
    assert disagreement(read_packed(packed_path(tiny("smollm3"))), modelled(name, tmp_path), 1) is None
