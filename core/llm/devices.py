"""Choose where a model runs. torch is imported only where there may be a GPU for it."""

import ctypes
import os
import platform
import runpy
import sys
from importlib.util import find_spec
from pathlib import Path

from caveat.core.errors import CaveatError, first_line
from caveat.core.llm.backends.cpu import library
from caveat.core.llm.backends.cpu.formats import FORMATS
from caveat.core.progress import Warn
from caveat.core.requests import AUTO

FLOAT32 = "float32"


class DoesNotFit(Exception):
    """The GPU has too little free memory for the model."""


def precision() -> str:
    """Auto, float32, or the name of a format of packed weights."""
    value = os.environ.get("CAVEAT_PRECISION") or AUTO
    if value not in (AUTO, *FORMATS, FLOAT32):
        raise CaveatError(f"CAVEAT_PRECISION is {value!r}: use {', '.join((AUTO, *FORMATS))} or {FLOAT32}")
    return value


def _may_have_cuda() -> bool:
    """Whether torch is built for a kind of GPU whose driver is installed. AMD's GPUs count as CUDA too."""
    spec = find_spec("torch")
    build = runpy.run_path(str(Path(spec.origin).with_name("version.py"))) if spec and spec.origin else {}
    if build.get("hip"):
        return True
    try:
        return bool(
            build.get("cuda") and ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        )
    except OSError:
        return False


def _fault(device: str) -> str | None:
    """Why torch cannot compute on this GPU; empty if there is no such GPU, and None if it works."""
    import torch

    kind, _, index = device.partition(":")
    count = torch.cuda.device_count() if kind == "cuda" else int(torch.backends.mps.is_available())
    if int(index or 0) >= count:
        return ""
    try:  # A GPU is counted even if its driver is too old, or torch has no code for it.
        torch.ones(1, device=device).add_(1).item()
    except (RuntimeError, AssertionError) as error:
        return first_line(error)
    return None


def pick_device(name: str, warn: Warn) -> str:
    if name == "auto":
        fault = _fault("cuda") if _may_have_cuda() else ""
        if fault is None:
            return "cuda"
        if fault:
            warn(f"using the processor, since torch cannot use the GPU: {fault}")
        # On Apple silicon the kernel reads at most half of the bytes that MPS would, from the same memory.
        without_kernel = platform.system() == "Darwin" and isinstance(library.kernels(), str)
        return "mps" if without_kernel and _fault("mps") is None else "cpu"
    kind, _, index = name.partition(":")
    if kind not in ("cpu", "cuda", "mps") or not (index or "0").isdecimal():
        raise CaveatError(f"unknown device {name!r}: use auto, cpu, cuda, cuda:N or mps")
    fault = ("" if int(index or 0) else None) if kind == "cpu" else _fault(name)
    if fault is not None:
        raise CaveatError(
            f"the device {name} is not available on this machine" + (f": {fault}" if fault else "")
        )
    return "cpu" if kind == "cpu" else name
