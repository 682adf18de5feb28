"""Load a model: from its packed file where the kernel can run it, and otherwise with torch."""

import json
from dataclasses import dataclass
from pathlib import Path

from caveat.core import memory
from caveat.core.errors import CaveatError
from caveat.core.llm.backends.base import Backend
from caveat.core.llm.backends.cpu import library
from caveat.core.llm.backends.cpu.backend import CpuBackend
from caveat.core.llm.backends.cpu.pack_cache import NoFastPath, Refused, packed_model, verdict_path
from caveat.core.llm.devices import FLOAT32, DoesNotFit, pick_device, precision
from caveat.core.llm.families import FAMILIES
from caveat.core.llm.hub import fetch, identify
from caveat.core.llm.identity import file_stamps
from caveat.core.llm.infill import infill_of
from caveat.core.llm.model import Model
from caveat.core.llm.tokenizer import Tokenizer, TokenTable
from caveat.core.progress import Progress, Warn, ignore_warning, silent
from caveat.core.requests import AUTO
from caveat.core.threads import pick_threads


@dataclass(frozen=True)
class _Parts:
    backend: Backend
    tokens: TokenTable
    context: int
    runtime: object  # what else the predictions depend on, besides the checkpoint and Caveat's code


def _with_the_kernel(
    name: str, folder: Path, threads: int, progress: Progress, warn: Warn, verify: bool = False
) -> _Parts:
    kernels = library.kernels()
    if isinstance(kernels, str):
        raise NoFastPath(kernels)
    packed, kernel = packed_model(
        folder,
        precision(),
        kernels,
        threads,
        lambda: progress(f"Packing {name}, which is done once", 0, 0),
        lambda: warn(f"the packed file of {name} was damaged, so it is made again"),
        verify,
    )
    runtime = packed.file.path.name, verdict_path(packed.file.path, kernel).suffix
    return _Parts(CpuBackend(packed, kernel, threads), packed.tokens, packed.context, runtime)


def _with_torch(folder: Path, device: str, threads: int, lean: bool) -> _Parts:
    from importlib.metadata import version

    from caveat.core.llm import checkpoint
    from caveat.core.llm.backends.torch_decoder import torch_backend

    context = checkpoint.context_of(checkpoint.load_config(folder))
    tokens = checkpoint.load_token_table(folder)
    backend = torch_backend(folder, device, threads, precision() == FLOAT32, lean)
    memory.release()
    runtime = device, threads, lean, backend.number_format, version("torch"), version("transformers")
    return _Parts(backend, tokens, context, runtime)


def load_model(
    name: str,
    device: str = "auto",
    threads: int = 0,
    progress: Progress = silent,
    warn: Warn = ignore_warning,
    infill: str = AUTO,
) -> Model:
    device, threads = pick_device(device, warn), pick_threads(threads)
    fast = precision() != FLOAT32
    folder = fetch(name, progress)
    progress(f"Loading {name}", 0, 0)
    model_type = str(json.loads((folder / "config.json").read_bytes()).get("model_type"))

    def parts_on(device: str) -> _Parts:
        try:
            if fast and device == "cpu" and model_type in FAMILIES:
                return _with_the_kernel(name, folder, threads, progress, warn)
            return _with_torch(folder, device, threads, lean=True)
        except NoFastPath as cause:
            warn(f"{name} takes the slow path: {cause}")
            return _with_torch(folder, device, threads, lean=not isinstance(cause, Refused))
        except DoesNotFit:
            warn(f"using the processor, since {name} does not fit in the memory of the GPU")
        memory.release()  # Only here has the exception let go of the weights.
        return parts_on("cpu")

    try:
        parts = parts_on(device)
    except CaveatError as error:
        raise CaveatError(f"cannot load {name}: {error}") from error
    identity, vocabulary, files = identify(name, folder), parts.backend.vocabulary, file_stamps(folder)
    markers = infill_of(parts.tokens.markers_within(vocabulary), model_type, Path(identity.name).name, infill)

    def load_again() -> Backend:
        if file_stamps(folder) != files:  # The tokenizer and the detectors might no longer fit.
            raise CaveatError(f"the files of {name} have changed since it was loaded: start Caveat again")
        try:
            return _with_the_kernel(name, folder, threads, silent, warn, verify=True).backend
        except NoFastPath as cause:
            raise CaveatError(f"cannot load {name} again: {cause}") from cause

    tokenizer = Tokenizer(parts.tokens, markers, vocabulary)
    version = ascii((identity.fingerprint, files, parts.runtime, markers))
    return Model(identity, tokenizer, parts.backend, parts.context, version, load_again)
