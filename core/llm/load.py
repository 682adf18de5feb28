"""Load a model: from its packed file where the kernel can run it, and otherwise with torch."""

import json
from dataclasses import dataclass
from pathlib import Path

from caveat.core import memory
from caveat.core.errors import CaveatError
from caveat.core.llm.backends.base import Backend
from caveat.core.llm.backends.cpu import library
from caveat.core.llm.backends.cpu.backend import CpuBackend
from caveat.core.llm.backends.cpu.pack_cache import NoFastPath, Refused, packed_model
from caveat.core.llm.devices import full_precision, pick_device
from caveat.core.llm.families import FAMILIES
from caveat.core.llm.hub import fetch, identify
from caveat.core.llm.identity import file_stamps
from caveat.core.llm.infill import infill_of
from caveat.core.llm.model import Model
from caveat.core.llm.tokenizer import Tokenizer, TokenTable
from caveat.core.progress import Progress, Warn, silent, unheard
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
    kernel = library.kernel()
    if isinstance(kernel, str):
        raise NoFastPath(kernel)
    packed = packed_model(
        folder,
        kernel,
        lambda: progress(f"Packing {name}, which is done once", 0, 0),
        lambda: warn(f"the packed file of {name} was damaged, so it is made again"),
        verify,
    )
    return _Parts(CpuBackend(packed, kernel, threads), packed.tokens, packed.context, packed.file.path.name)


def _with_torch(folder: Path, device: str, threads: int, lean: bool) -> _Parts:
    from importlib.metadata import version

    from caveat.core.llm import checkpoint
    from caveat.core.llm.backends.torch_decoder import torch_backend

    context = checkpoint.context_of(checkpoint.load_config(folder))
    tokens = checkpoint.load_token_table(folder)
    backend = torch_backend(folder, device, threads, full_precision(), lean)
    memory.release()
    runtime = device, threads, lean, backend.number_format, version("torch"), version("transformers")
    return _Parts(backend, tokens, context, runtime)


def load_model(
    name: str,
    device: str = "auto",
    threads: int = 0,
    progress: Progress = silent,
    warn: Warn = unheard,
    infill: str = AUTO,
) -> Model:
    device, threads = pick_device(device, warn), pick_threads(threads)
    fast = not full_precision() and device == "cpu"
    folder = fetch(name, progress)
    progress(f"Loading {name}", 0, 0)
    model_type = str(json.loads((folder / "config.json").read_bytes()).get("model_type"))
    try:
        try:
            if fast and model_type in FAMILIES:
                parts = _with_the_kernel(name, folder, threads, progress, warn)
            else:
                parts = _with_torch(folder, device, threads, lean=True)
        except NoFastPath as cause:
            warn(f"{name} takes the slow path: {cause}")
            parts = _with_torch(folder, device, threads, lean=not isinstance(cause, Refused))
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
