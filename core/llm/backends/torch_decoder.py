"""A lean forward pass for Llama-shaped models in torch, for any device."""

from collections.abc import Sequence
from itertools import starmap
from typing import Any

import torch
import torch.nn.functional as F

from caveat.core.llm.backends.attention import summarised
from caveat.core.llm.backends.base import Lens
from caveat.core.llm.backends.tree_backend import Tokens, TreeBackend, linear_groups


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
        self.attention_norm, self.mlp_norm = layer.input_layernorm, layer.post_attention_layernorm
        self.query_key_value, self.out, self.gate_up, self.down = starmap(_Projection, linear_groups(layer))


class TorchDecoder(TreeBackend):
    @torch.no_grad()
    def __init__(self, model: Any) -> None:
        """Takes the weights out of a transformers model, which is of no use afterwards."""
        super().__init__(model, model.dtype)
        body = model.model
        self.number_format = str(model.dtype).removeprefix("torch.")
        self._device: torch.device = model.device
        self._embed, self._norm = body.embed_tokens, body.norm
        self._unembed = _Projection(model.lm_head)
        self.lens = Lens(body.norm, model.lm_head.weight)
        self._blocks = []
        while body.layers:  # One at a time, so that the weights are never in memory twice.
            self._blocks.append(_Block(body.layers.pop(0)))

    @torch.inference_mode()
    def append(self, batch: Sequence[Tokens], layers: Sequence[int]) -> tuple[torch.Tensor, torch.Tensor]:
        counts = [len(tokens.ids) for tokens in batch]
        x = self._embed(torch.tensor([id for tokens in batch for id in tokens.ids], device=self._device))
        cos, sin = self._rotations(batch, x)
        group = self.heads // self._key_heads
        masks = [torch.where(tokens.visible, 0.0, -torch.inf).to(x).repeat(group, 1) for tokens in batch]
        for tokens in batch:
            tokens.cache.extend(len(tokens.ids))
        states = {}
        for index, block in enumerate(self._blocks):
            heads = block.query_key_value(block.attention_norm(x)).view(len(x), -1, self._head_size)
            turning, values = heads.transpose(0, 1).split([self.heads + self._key_heads, self._key_heads])
            low, high = turning.chunk(2, dim=-1)
            turned = turning * cos + torch.cat([-high, low], dim=-1) * sin
            parts = zip(batch, turned.split(counts, 1), values.split(counts, 1), masks, strict=True)
            x = x + block.out(torch.cat([self._attend(tokens, index, *part) for tokens, *part in parts]))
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
        self, tokens: Tokens, layer: int, turned: torch.Tensor, values: torch.Tensor, mask: torch.Tensor
    ) -> torch.Tensor:
        """`turned` holds the query heads and then the key heads, each [token, head size]."""
        cache = tokens.cache
        count, stored = values.shape[1], cache.memory[layer, :, :, : cache.length]
        stored[0, :, -count:], stored[1, :, -count:] = turned[self.heads :], values
        # Query heads that share a key head are stacked as rows, so the cache is read once and never copied.
        queries = turned[: self.heads].reshape(1, self._key_heads, -1, self._head_size)
        if tokens.attention is not None:
            scores = (queries @ stored[0].mT).float() / self._head_size**0.5 + mask
            weights = scores.softmax(-1).reshape(self.heads, count, -1)
            tokens.attention[:, layer] = summarised(weights, cache.length - tokens.prompt_length)
        mixed = F.scaled_dot_product_attention(queries, stored[:1], stored[1:], mask)
        return mixed.reshape(self.heads, count, -1).transpose(0, 1).reshape(count, -1)
