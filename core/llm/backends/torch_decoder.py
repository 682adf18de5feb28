"""A lean forward pass in torch, for the families of families.py on any device."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from caveat.core.errors import Cancelled, CaveatError, first_line
from caveat.core.llm.backends.base import Backend
from caveat.core.llm.backends.transformers_backend import (
    TorchLens,
    TransformersBackend,
    as_numpy,
    attention_summary,
)
from caveat.core.llm.backends.tree_backend import Tokens, TreeBackend
from caveat.core.llm.checkpoint import context_of, load_weights
from caveat.core.llm.devices import DoesNotFit
from caveat.core.llm.families import ModelConfig, model_config, projections
from caveat.core.llm.prompt import MAX_TOKENS
from caveat.core.progress import never


class _Projection:
    """Linear layers that share an input, as one matrix product."""

    def __init__(self, linears: list[Any]) -> None:
        self._weight = torch.cat([linear.weight for linear in linears])
        self._bias = None if linears[0].bias is None else torch.cat([linear.bias for linear in linears])
        self._packed = self._weight.is_cpu and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
        self._packed &= torch.backends.mkldnn.is_available() and self._weight.dtype == torch.float32
        if self._packed:
            # oneDNN's own layout spares it reordering the weights on each call of a few rows.
            self._weight = torch.ops.mkldnn._reorder_linear_weight(self._weight, 64)

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        if self._packed:
            return torch.ops.mkldnn._linear_pointwise(x, self._weight, self._bias, "none", [], "")
        return F.linear(x, self._weight, self._bias)


class _Layer:
    def __init__(self, layer: Any, config: ModelConfig) -> None:
        self.attention_norm, self.mlp_norm = layer.input_layernorm, layer.post_attention_layernorm
        self.qk_norms = (layer.self_attn.q_norm, layer.self_attn.k_norm) if config.qk_norm else None
        self.qkv, self.out, self.up, self.down = map(_Projection, projections(layer, config).values())


class TorchDecoder(TreeBackend, TorchLens):
    @torch.no_grad()
    def __init__(self, model: Any, config: ModelConfig) -> None:
        """Takes the weights out of a transformers model, which is of no use afterwards."""
        TreeBackend.__init__(self, config)
        TorchLens.__init__(self, model)
        body = model.model
        self.number_format = str(model.dtype).removeprefix("torch.")
        self._device, self._dtype = model.device, model.dtype
        self._embed, self._rotary = body.embed_tokens, body.rotary_emb
        self._unembed = _Projection([model.lm_head])
        self._layers = []
        while body.layers:  # One at a time, so that the weights are never in memory twice.
            self._layers.append(_Layer(body.layers.pop(0), config))

    def _zeros(self, shape: tuple[int, ...]) -> torch.Tensor:
        return torch.zeros(shape, dtype=self._dtype, device=self._device)

    @torch.inference_mode()
    def append(
        self, batch: Sequence[Tokens], layers: Sequence[int], cancelled: Callable[[], bool] = never
    ) -> tuple[np.ndarray, np.ndarray]:
        config, counts = self.config, [len(tokens.ids) for tokens in batch]
        ids = torch.tensor([id for tokens in batch for id in tokens.ids], device=self._device)
        positions = torch.tensor(np.concatenate([tokens.positions for tokens in batch]), device=self._device)
        x = self._embed(ids) * config.embedding_scale  # [token, width]
        cos, sin = (part[0] for part in self._rotary(x, positions[None]))
        masks = []
        for tokens in batch:
            tokens.cache.extend(len(tokens.ids))
            mask = torch.where(torch.tensor(tokens.visible(config.sliding_window)), 0.0, -torch.inf)
            masks.append(mask.to(x).repeat(config.query_heads // config.key_heads, 1))
        states = {}
        for index, layer in enumerate(self._layers):
            if cancelled():
                raise Cancelled
            heads = layer.qkv(layer.attention_norm(x)).view(len(x), -1, config.head_size).transpose(0, 1)
            queries, keys, values = heads.split([config.query_heads, config.key_heads, config.key_heads])
            if layer.qk_norms:
                queries, keys = layer.qk_norms[0](queries), layer.qk_norms[1](keys)
            both = torch.cat([queries, keys])  # [head, token, head size]
            low, high = both.chunk(2, dim=-1)
            rotated = both * cos + torch.cat([-high, low], dim=-1) * sin if config.rotates(index) else both
            parts = zip(batch, rotated.split(counts, 1), values.split(counts, 1), masks, strict=True)
            mixed = torch.cat([self._attend(tokens, index, *part) for tokens, *part in parts])
            x = x.add(layer.out(mixed), alpha=config.residual_scale)
            x = x.add(layer.down(self._activate(layer.up(layer.mlp_norm(x)))), alpha=config.residual_scale)
            if index + 1 in layers:
                states[index + 1] = x
        states[self.depth] = final = self._norm(x)
        chosen = torch.stack([states[layer] for layer in layers], dim=1) if layers else x[:, None][:, :0]
        return as_numpy(final), as_numpy(chosen)

    @torch.inference_mode()
    def logits(self, final: np.ndarray) -> np.ndarray:
        states = torch.tensor(final, dtype=self._dtype, device=self._device)
        return as_numpy(self._unembed(states)) * self.config.logit_scale

    def _activate(self, wide: torch.Tensor) -> torch.Tensor:
        if not self.config.gated:
            return F.gelu(wide, approximate="tanh")
        gate, up = wide.chunk(2, dim=-1)
        return F.silu(gate) * up

    def _attend(
        self, tokens: Tokens, layer: int, rotated: torch.Tensor, values: torch.Tensor, mask: torch.Tensor
    ) -> torch.Tensor:
        """`rotated` holds the query heads and then the key heads, each [token, head size]."""
        config, cache = self.config, tokens.cache
        count, stored = values.shape[1], cache.memory[layer, :, :, : cache.length]
        stored[0, :, -count:], stored[1, :, -count:] = rotated[config.query_heads :], values
        # Query heads that share a key head are stacked as rows, so the cache is read once and never copied.
        queries = rotated[: config.query_heads].reshape(1, config.key_heads, -1, config.head_size)
        if tokens.attention is not None:
            scores = (queries @ stored[0].mT).float() * config.attention_scale + mask
            weights = scores.softmax(-1).reshape(config.query_heads, count, -1)
            tokens.attention[:, layer] = attention_summary(weights, cache.length - tokens.prompt_length)
        mixed = F.scaled_dot_product_attention(
            queries, stored[:1], stored[1:], mask, scale=config.attention_scale
        )
        return mixed.reshape(config.query_heads, count, -1).transpose(0, 1).reshape(count, -1)


def pick_dtype(device: str) -> torch.dtype:
    """bfloat16 only where the hardware has it: emulated, it is several times slower than float32."""
    if device.startswith(
        "mps"
    ):  # Some models overflow float16, so that is only for systems without bfloat16.
        return torch.bfloat16 if torch.backends.mps.is_macos_or_newer(14, 0) else torch.float16
    if device.startswith("cuda"):
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return torch.bfloat16 if native else torch.float32


def torch_backend(folder: Path, device: str, threads: int, full_precision: bool, lean: bool) -> Backend:
    """The lean decoder, if it is wanted and knows the family; otherwise transformers."""
    torch.set_num_threads(threads)
    weights = load_weights(folder, torch.float32 if full_precision else pick_dtype(device))
    described = weights.config.get_text_config()
    config = model_config(described) if lean else None
    try:
        backend = (
            TorchDecoder(weights.to(device), config) if config else TransformersBackend(weights.to(device))
        )
        if device != "cpu":  # There must be room to work in, too.
            backend.new_cache().forward([0] * min(MAX_TOKENS, context_of(described)), (), 1)
        return backend
    except RuntimeError as error:
        if device != "cpu" and "out of memory" in str(error):  # MPS has no class of error for it.
            raise DoesNotFit from error
        raise CaveatError(first_line(error)) from error
