"""Quantise a checkpoint into a packed file, and check the result against transformers.

    python -m caveat.core.llm.backends.cpu.packer CHECKPOINT TARGET

It prints one line of JSON: {}, or {"refusal": why the kernel cannot run it}, or {"error": why nothing can}.
"""

import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from caveat.core.errors import CaveatError
from caveat.core.llm import checkpoint
from caveat.core.llm.backends.cpu import library
from caveat.core.llm.backends.cpu.agreement import disagreement
from caveat.core.llm.backends.cpu.backend import CpuBackend, block_dtype
from caveat.core.llm.backends.cpu.packed_file import read_packed, write_packed
from caveat.core.llm.backends.cpu.structs import Layout
from caveat.core.llm.families import ModelConfig, model_config, projections
from caveat.core.llm.tokenizer import Tokenizer
from caveat.core.threads import pick_threads

_ROWS_AT_ONCE = 512  # so that no matrix is ever whole in float32

Arrays = Iterator[tuple[str, np.ndarray]]


def _blocks(rows: torch.Tensor, scale: float, layout: Layout) -> np.ndarray:
    """[panel, group], as `Block` in matmul.h."""
    rows = torch.nn.functional.pad(rows.float(), (0, 0, 0, -len(rows) % layout.panel))
    groups = rows.reshape(-1, layout.panel, rows.shape[1] // layout.group, layout.group)
    scales = groups.abs().amax(3, keepdim=True).clamp(min=1e-30) / 127
    numbers = (groups * (1 / scales)).round_().to(torch.int8)
    # [panel, half of it, lane, group, pair, first or second of the pair]
    numbers = numbers.reshape(len(groups), 2, layout.lanes, groups.shape[2], layout.group // 2, 2)
    numbers = numbers.permute(0, 3, 4, 1, *((2, 5) if layout.pairs_adjacent else (5, 2)))
    blocks = np.empty(numbers.shape[:2], block_dtype(layout))
    blocks["weights"] = numbers.flatten(2).numpy()
    blocks["scales"] = (scales[..., 0].transpose(1, 2) * scale).numpy()
    return blocks


def _matrix(name: str, linears: list[Any], scale: float, layout: Layout) -> Arrays:
    """Linear layers that share an input become one matrix, and `scale` goes into it."""
    parts = [
        _blocks(rows, scale, layout) for linear in linears for rows in linear.weight.split(_ROWS_AT_ONCE)
    ]
    yield name, np.concatenate(parts).view(np.uint8)
    if linears[0].bias is not None:
        yield f"{name}.bias", (torch.cat([linear.bias for linear in linears]).float() * scale).numpy()


def _norm(name: str, module: Any) -> Arrays:
    for part, values in module.named_parameters():
        yield f"{name}.{part}", values.float().numpy()


def _as_stored(table: torch.Tensor) -> np.ndarray:
    return (table.view(torch.uint16) if table.dtype == torch.bfloat16 else table).numpy()


def _arrays(model: Any, config: ModelConfig, layout: Layout) -> Arrays:
    """The matrices are in the order of use, so that a pass reads the file as one stream."""
    body = model.model
    for index, layer in enumerate(body.layers):
        yield from _norm(f"{index}.attention_norm", layer.input_layernorm)
        yield from _norm(f"{index}.mlp_norm", layer.post_attention_layernorm)
        if config.qk_norm:
            yield from _norm(f"{index}.query_norm", layer.self_attn.q_norm)
            yield from _norm(f"{index}.key_norm", layer.self_attn.k_norm)
        for name, linears in projections(layer, config).items():
            scale = config.residual_scale if name in ("out", "down") else 1.0
            yield from _matrix(f"{index}.{name}", linears, scale, layout)
    yield from _norm("norm", body.norm)
    yield from _matrix("unembed", [model.lm_head], config.logit_scale, layout)
    yield "rope.frequencies", body.rotary_emb.inv_freq.float().numpy()
    yield "rope.scale", np.array([body.rotary_emb.attention_scaling], np.float32)
    yield "embeddings", _as_stored(body.embed_tokens.weight)
    if model.lm_head.weight is not body.embed_tokens.weight:
        yield "unembeddings", _as_stored(model.lm_head.weight)


def _fits(config: ModelConfig, layout: Layout) -> bool:
    inputs = config.width, config.mlp_size, config.query_heads * config.head_size
    return (
        all(size % layout.group == 0 for size in inputs)
        and config.head_size % 32 == 0  # the widest panel, so that a model fits on every processor or on none
        and config.query_heads % config.key_heads == 0
    )


@torch.no_grad()
def write_quantised(folder: Path, target: Path, layout: Layout) -> Any:
    """Returns the transformers model, which must be of a family and a shape that the kernel takes."""
    tokens, model = checkpoint.load_token_table(folder), checkpoint.load_weights(folder, "auto")
    config, context = model_config(model.config), checkpoint.context_of(model.config)
    assert config
    with target.open("w+b") as file:
        write_packed(file, config, context, tokens, _arrays(model, config, layout))
        file.flush()
        os.fsync(file.fileno())
    return model


@torch.no_grad()
def pack(folder: Path, target: Path, kernel: library.Kernel) -> str | None:
    """Returns why the kernel cannot run this model, or None if the target is now its packed file."""
    config = model_config(checkpoint.load_config(folder))
    if config is None:
        return "the kernel lacks its activation, its kind of position encoding, or its quantisation"
    if not _fits(config, kernel.layout):
        return f"the kernel needs sizes that are multiples of {kernel.layout.group}, and of 32 for a head"
    model, packed = write_quantised(folder, target, kernel.layout), read_packed(target)
    assert packed, "the packed file cannot be read back"
    backend = CpuBackend(packed, kernel, pick_threads(0))
    return disagreement(backend, model, Tokenizer(packed.tokens, None, backend.vocabulary), packed.context)


def main() -> None:
    kernel = library.kernel()
    if isinstance(kernel, str):
        sys.exit(kernel)
    try:
        refusal = pack(Path(sys.argv[1]), Path(sys.argv[2]), kernel)
        outcome = {"refusal": refusal} if refusal else {}
    except CaveatError as error:
        outcome = {"error": str(error)}
    print(json.dumps(outcome))


if __name__ == "__main__":
    main()
