"""Load a model's weights onto a device, in the number format that suits the processor."""

import os
from pathlib import Path
from typing import Any

import torch

from caveat.core import memory
from caveat.core.errors import CaveatError, first_line
from caveat.core.llm.backends import tree_backend
from caveat.core.llm.backends.base import Backend, TransformersBackend
from caveat.core.llm.backends.cpu import backend as int8
from caveat.core.llm.backends.cpu import compiling
from caveat.core.llm.backends.torch_decoder import TorchDecoder
from caveat.core.llm.hub import fetch, identify
from caveat.core.llm.model import Model
from caveat.core.llm.prompt import MAX_TOKENS
from caveat.core.llm.tokenizer import Chat, Tokenizer
from caveat.core.progress import Progress, silent
from caveat.core.threads import pick_threads


def pick_device(name: str) -> torch.device:
    counts = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available()), "cpu": 1}
    if name == "auto":
        # On Apple silicon the kernel reads a quarter of the bytes that MPS would, from the same memory.
        if counts["mps"] and not isinstance(compiling.kernel(), str):
            return torch.device("cpu")
        return torch.device(next(kind for kind, count in counts.items() if count))
    kind, _, index = name.partition(":")
    if kind not in counts or not (index or "0").isdecimal():
        raise CaveatError(f"unknown device {name!r}: use auto, cpu, cuda, cuda:N or mps")
    if int(index or 0) >= counts[kind]:
        raise CaveatError(f"the device {name} is not available on this machine")
    return torch.device(name)


def full_precision() -> bool:
    value = os.environ.get("CAVEAT_PRECISION") or "auto"
    if value not in ("auto", "float32"):
        raise CaveatError(f"CAVEAT_PRECISION is {value!r}: use auto or float32")
    return value == "float32"


def pick_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 only where the hardware has it: emulated, it is several times slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return torch.bfloat16 if native and not full_precision() else torch.float32


def _chat(tokenizer: Any) -> Chat | None:
    """The template is filled in with a mark alone, so that no user's text can become a special token."""
    mark = "QUESTION-MARK"
    try:
        message = {"role": "user", "content": mark}
        opening, closing = tokenizer.apply_chat_template(
            [message], tokenize=False, add_generation_prompt=True
        ).split(mark)
    except Exception:  # A base model has no template, and a template may raise anything.
        return None
    return tokenizer.encode(opening, add_special_tokens=False), tokenizer.encode(
        closing, add_special_tokens=False
    )


def load_tokenizer(folder: Path) -> Tokenizer:
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(
        folder, local_files_only=True, trust_remote_code=False
    )
    return Tokenizer(tokenizer.backend_tokenizer.to_str(), tokenizer.all_special_ids, _chat(tokenizer))


def _load_weights(folder: Path, dtype: torch.dtype | str) -> Any:
    import transformers

    model, report = transformers.AutoModelForCausalLM.from_pretrained(
        folder,
        dtype=dtype,
        local_files_only=True,
        trust_remote_code=False,
        use_safetensors=True,
        output_loading_info=True,
    )
    if report["missing_keys"]:
        raise ValueError(f"its weights lack {min(report['missing_keys'])}")
    if "Masked" in "".join(model.config.architectures or ()):
        raise ValueError("it is not a causal language model")
    return model.eval().requires_grad_(False)


def _backend(folder: Path, config: Any, device: torch.device, threads: int) -> Backend:
    if device.type == "cpu" and not full_precision() and int8.suits(config):
        # torch's idle threads spin, and would take the cores from the kernel's.
        torch.set_num_threads(1)
        return int8.CpuBackend(_load_weights(folder, "auto"), threads)
    torch.set_num_threads(threads)
    weights = _load_weights(folder, pick_dtype(device)).to(device)
    return TorchDecoder(weights) if tree_backend.fits(config) else TransformersBackend(weights)


def load_model(
    name: str,
    device: str = "auto",
    threads: int = 0,
    progress: Progress = silent,
    warn: object = None,
    infill: str = "auto",
) -> Model:
    target = pick_device(device)
    folder = fetch(name, progress)
    progress(f"Loading {name}", 0, 0)
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        config = transformers.AutoConfig.from_pretrained(
            folder, local_files_only=True, trust_remote_code=False
        ).get_text_config()
        backend = _backend(folder, config, target, pick_threads(threads))
        tokenizer = load_tokenizer(folder)
    except Exception as error:  # A checkpoint can be wrong in more ways than transformers has exceptions for.
        raise CaveatError(f"cannot load {name}: {first_line(error)}") from error
    memory.release()
    context = getattr(config, "max_position_embeddings", None) or 2 * MAX_TOKENS
    return Model(identify(name, folder), tokenizer, backend, context)
