"""A lean forward pass for Llama-shaped models, whose cache can hold a tree of continuations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F

from caveat.core.llm.network import Prediction


def fits(config: Any) -> bool:
    """Whether LlamaNetwork computes exactly what transformers would for this configuration."""
    rope = getattr(config, "rope_parameters", None) or {}
    return (
        config.model_type in ("llama", "qwen2")
        and config.hidden_act == "silu"
        and rope.get("rope_type") in ("default", "linear", "llama3")
        and not getattr(config, "use_sliding_window", False)
    )


class _Projection:
    """Linear layers that share an input, as one matrix product."""

    def __init__(self, *linears: Any) -> None:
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


class _Block:
    def __init__(self, layer: Any) -> None:
        attention, mlp = layer.self_attn, layer.mlp
        self.attention_norm = layer.input_layernorm
        self.query_key_value = _Projection(attention.q_proj, attention.k_proj, attention.v_proj)
        self.out = _Projection(attention.o_proj)
        self.mlp_norm = layer.post_attention_layernorm
        self.gate_up = _Projection(mlp.gate_proj, mlp.up_proj)
        self.down = _Projection(mlp.down_proj)


@dataclass
class Cache:
    slots: torch.Tensor  # [layer, key or value, head, slot, head size]
    length: int = 0

    def extend(self, count: int) -> None:
        shape = list(self.slots.shape)
        if self.length + count > shape[3]:
            shape[3] = self.length + count + 512
            old, self.slots = self.slots, self.slots.new_empty(shape)
            self.slots[:, :, :, : self.length] = old[:, :, :, : self.length]
        self.length += count


@dataclass(frozen=True)
class Tokens:
    ids: Sequence[int]
    visible: torch.Tensor  # [token, slot]: the token's own slot, and those of the tokens that lead up to it
    cache: Cache


class LlamaNetwork:
    @torch.no_grad()
    def __init__(self, model: Any) -> None:
        """Takes the weights out of a transformers model, which is of no use afterwards."""
        config, body = model.config, model.model
        self.depth: int = config.num_hidden_layers
        self.width: int = config.hidden_size
        self.device: torch.device = model.device
        self._heads: int = config.num_attention_heads
        self._key_heads: int = config.num_key_value_heads
        self._head_size: int = getattr(config, "head_dim", None) or self.width // self._heads
        self._embed, self._rotary, self._norm = body.embed_tokens, body.rotary_emb, body.norm
        self._unembed = _Projection(model.lm_head)
        self._blocks = []
        while body.layers:  # One at a time, so that the weights are never in memory twice.
            self._blocks.append(_Block(body.layers.pop(0)))
        self._cache = self.new_cache()

    def new_cache(self) -> Cache:
        weight = self._embed.weight
        return Cache(weight.new_empty((self.depth, 2, self._key_heads, 0, self._head_size)))

    def read(self, ids: Sequence[int], layers: Sequence[int]) -> Prediction:
        slots = torch.arange(self._cache.length + len(ids))
        final, states = self.append([Tokens(ids, slots <= slots[-len(ids) :, None], self._cache)], layers)
        return Prediction(self.logits(final[-1:])[0], states[-1])

    def rewind(self, length: int) -> int:
        self._cache.length = min(self._cache.length, length)
        return self._cache.length

    @torch.inference_mode()
    def append(self, batch: Sequence[Tokens], layers: Sequence[int]) -> tuple[torch.Tensor, torch.Tensor]:
        """Read tokens into the next slots of their caches.

        Returns the final states [token, width], for `logits`, and the chosen ones [token, layer, width].
        """
        counts = [len(tokens.ids) for tokens in batch]
        x = self._embed(torch.tensor([id for tokens in batch for id in tokens.ids], device=self.device))
        positions = torch.cat([tokens.visible.sum(1) - 1 for tokens in batch])
        cos, sin = (part[0] for part in self._rotary(x, positions[None].to(self.device)))
        group = self._heads // self._key_heads
        masks = [torch.where(tokens.visible, 0.0, -torch.inf).to(x).repeat(group, 1) for tokens in batch]
        for tokens in batch:
            tokens.cache.extend(len(tokens.ids))
        states = {}
        for index, block in enumerate(self._blocks):
            heads = block.query_key_value(block.attention_norm(x)).view(len(x), -1, self._head_size)
            turning, values = heads.transpose(0, 1).split([self._heads + self._key_heads, self._key_heads])
            low, high = turning.chunk(2, dim=-1)
            turned = turning * cos + torch.cat([-high, low], dim=-1) * sin
            parts = zip(batch, turned.split(counts, 1), values.split(counts, 1), masks, strict=True)
            x = x + block.out(
                torch.cat([self._attend(tokens.cache, index, *part) for tokens, *part in parts])
            )
            gate, up = block.gate_up(block.mlp_norm(x)).chunk(2, dim=-1)
            x = x + block.down(F.silu(gate) * up)
            if index + 1 in layers:
                states[index + 1] = x
        states[self.depth] = final = self._norm(x)
        chosen = [states[layer].float().cpu() for layer in layers]
        return final, torch.stack(chosen, dim=1) if chosen else torch.empty(len(x), 0, self.width)

    @torch.inference_mode()
    def logits(self, final: torch.Tensor) -> torch.Tensor:
        return self._unembed(final).float().cpu()

    def _attend(
        self, cache: Cache, layer: int, turned: torch.Tensor, values: torch.Tensor, mask: torch.Tensor
    ) -> torch.Tensor:
        """`turned` holds the query heads and then the key heads, each [token, head size]."""
        count, stored = values.shape[1], cache.slots[layer, :, :, : cache.length]
        stored[0, :, -count:], stored[1, :, -count:] = turned[self._heads :], values
        # Query heads that share a key head are stacked as rows, so the cache is read once and never copied.
        queries = turned[: self._heads].reshape(1, self._key_heads, -1, self._head_size)
        mixed = F.scaled_dot_product_attention(queries, stored[:1], stored[1:], mask)
        return mixed.reshape(self._heads, count, -1).transpose(0, 1).reshape(count, -1)
