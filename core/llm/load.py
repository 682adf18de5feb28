"""Load a model's weights onto a device, in the number format that suits the processor."""

from pathlib import Path
from typing import Any

import torch

from caveat.core.errors import CaveatError, first_line
from caveat.core.llm import llama
from caveat.core.llm.download import fetch, identify
from caveat.core.llm.model import Model
from caveat.core.llm.network import Network, TransformersNetwork
from caveat.core.llm.prompt import MAX_TOKENS
from caveat.core.llm.vocabulary import Vocabulary
from caveat.core.progress import Progress, silent


def pick_device(name: str) -> torch.device:
    counts = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available()), "cpu": 1}
    if name == "auto":
        return torch.device(next(kind for kind, count in counts.items() if count))
    kind, _, index = name.partition(":")
    if kind not in counts or not (index or "0").isdecimal():
        raise CaveatError(f"unknown device {name!r}: use auto, cpu, cuda, cuda:N or mps")
    if int(index or 0) >= counts[kind]:
        raise CaveatError(f"the device {name} is not available on this machine")
    return torch.device(name)


def pick_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 only where the hardware has it: emulated, it is several times slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return torch.bfloat16 if native else torch.float32


def load_vocabulary(folder: Path) -> Vocabulary:
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(
        folder, local_files_only=True, trust_remote_code=False
    )
    return Vocabulary(tokenizer.backend_tokenizer.to_str(), tokenizer.all_special_ids)


def _load_weights(folder: Path, device: torch.device) -> Any:
    import transformers

    model, report = transformers.AutoModelForCausalLM.from_pretrained(
        folder,
        dtype=pick_dtype(device),
        local_files_only=True,
        trust_remote_code=False,
        use_safetensors=True,
        output_loading_info=True,
    )
    if report["missing_keys"]:
        raise ValueError(f"its weights lack {min(report['missing_keys'])}")
    if "Masked" in "".join(model.config.architectures or ()):
        raise ValueError("it is not a causal language model")
    return model.to(device).eval().requires_grad_(False)


def load_model(name: str, device: str = "auto", threads: int = 0, progress: Progress = silent) -> Model:
    """`threads` of 0 leaves the number to torch."""
    target = pick_device(device)
    folder = fetch(name, progress)
    progress(f"Loading {name}", 0, 0)
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if threads:
        torch.set_num_threads(threads)
    try:
        weights = _load_weights(folder, target)
        vocabulary = load_vocabulary(folder)
        config = weights.config.get_text_config()
        network: Network = llama.LlamaNetwork(weights) if llama.fits(config) else TransformersNetwork(weights)
    except Exception as error:  # A checkpoint can be wrong in more ways than transformers has exceptions for.
        raise CaveatError(f"cannot load {name}: {first_line(error)}") from error
    context = getattr(config, "max_position_embeddings", None) or 2 * MAX_TOKENS
    return Model(identify(name, folder), vocabulary, network, context)
