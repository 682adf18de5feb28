"""Quantise a checkpoint into a packed file, a matrix at a time.

    python -m caveat.core.llm.backends.cpu.packer CHECKPOINT TARGET FORMAT

It prints one line of JSON: {}, or {"refusal": why the kernel cannot run it}, or {"error": why nothing can}.
"""

import json
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from caveat.core.errors import CaveatError
from caveat.core.llm import checkpoint
from caveat.core.llm.backends.cpu.formats import FORMATS, WeightFormat, default_format
from caveat.core.llm.backends.cpu.packed_file import write_packed
from caveat.core.llm.backends.cpu.quantise import BAND, Moments, quantise
from caveat.core.llm.backends.cpu.reference import run_reference
from caveat.core.llm.checkpoint import Skeleton
from caveat.core.llm.families import ModelConfig, model_config, projections
from caveat.core.llm.tokenizer import Tokenizer
from caveat.core.requests import AUTO

Arrays = Iterator[tuple[str, np.ndarray]]


def _joined(skeleton: Skeleton, parameters: list[Any], gated: bool) -> torch.Tensor | None:
    """The rows of linear layers that share an input. A gate and its values take turns, by half a band."""
    if parameters[0] is None:
        return None
    parts = [skeleton.read(parameter) for parameter in parameters]
    if gated:
        return torch.stack([part.unflatten(0, (-1, BAND // 2)) for part in parts], 1).flatten(0, 2)
    return torch.cat(parts) if parts[1:] else parts[0]


def _arrays(
    skeleton: Skeleton, config: ModelConfig, format: WeightFormat, moments: Mapping[Any, Moments]
) -> Arrays:
    """The matrices are in the order of use, so that a pass reads the file from its start to its end."""

    def matrix(name: str, modules: list[Any], scale: float = 1.0, gated: bool = False) -> Arrays:
        weight, bias = (
            _joined(skeleton, [getattr(module, part, None) for module in modules], gated)
            for part in ("weight", "bias")
        )
        assert weight is not None
        for part, array in quantise(weight, bias, moments.get(modules[0]), format.bits, scale).items():
            yield f"{name}.{part}", array

    def norm(name: str, module: Any) -> Arrays:
        for part, values in module.named_parameters():
            yield f"{name}.{part}", values.numpy()

    body, head = skeleton.model.model, skeleton.model.lm_head
    for index, layer in enumerate(body.layers):
        yield from norm(f"{index}.attention_norm", layer.input_layernorm)
        yield from norm(f"{index}.mlp_norm", layer.post_attention_layernorm)
        if config.qk_norm:
            yield from norm(f"{index}.query_norm", layer.self_attn.q_norm)
            yield from norm(f"{index}.key_norm", layer.self_attn.k_norm)
        for name, linears in projections(layer, config).items():
            scale = config.residual_scale if name in ("out", "down") else 1.0
            yield from matrix(f"{index}.{name}", linears, scale, name == "up" and config.gated)
    yield from norm("norm", body.norm)
    yield from matrix("unembed", [head])
    if head.weight is not body.embed_tokens.weight:
        yield from matrix("embed", [body.embed_tokens])
    yield "rope.frequencies", body.rotary_emb.inv_freq.float().numpy()
    yield "rope.scale", np.array([body.rotary_emb.attention_scaling], np.float32)


def _fits(config: ModelConfig) -> bool:
    inputs = config.width, config.mlp_size, config.query_heads * config.head_size
    return (
        all(size % BAND == 0 for size in inputs)
        and config.head_size % 32 == 0  # the widest panel, so that a model fits on every processor or on none
        and config.query_heads % config.key_heads == 0
    )


@torch.no_grad()
def pack(folder: Path, target: Path, format_name: str = AUTO) -> str | None:
    """Returns why the kernel cannot run this model, or None if the target is now its packed file."""
    described = checkpoint.load_config(folder)
    config, context = model_config(described), checkpoint.context_of(described)
    if config is None:
        return "the kernel lacks its activation, its kind of position encoding, or its quantisation"
    if not _fits(config):
        return f"the kernel needs sizes that are multiples of {BAND}, and of 32 for a head"
    format = default_format(config) if format_name == AUTO else FORMATS[format_name]
    tokens, skeleton = checkpoint.load_token_table(folder), Skeleton(folder)
    reference = run_reference(skeleton, Tokenizer(tokens, None, config.vocabulary), context)

    def arrays() -> Arrays:
        yield from _arrays(skeleton, config, format, reference.moments)
        yield from reference.arrays.items()

    with target.open("w+b") as file:
        write_packed(file, config, format, context, tokens, arrays())
        file.flush()
        os.fsync(file.fileno())
    return None


def main() -> None:
    try:
        refusal = pack(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
        outcome = {"refusal": refusal} if refusal else {}
    except CaveatError as error:
        outcome = {"error": str(error)}
    print(json.dumps(outcome))


if __name__ == "__main__":
    main()
