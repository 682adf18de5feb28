"""What the Llama-shaped networks share: a cache of slots, which can hold a tree of continuations."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from caveat.core.llm.backends.attention import SUMMARY
from caveat.core.llm.backends.base import Lens, Prediction

_GROWTH = 256  # slots


def fits(config: Any) -> bool:
    """Whether these networks compute what transformers would for this configuration."""
    rope = getattr(config, "rope_parameters", None) or {}
    return (
        config.model_type in ("llama", "qwen2")
        and config.hidden_act == "silu"
        and rope.get("rope_type") in ("default", "linear", "llama3")
        and not getattr(config, "use_sliding_window", False)
        and not getattr(config, "quantization_config", None)
    )


def head_size(config: Any) -> int:
    return getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads


def linear_groups(layer: Any) -> list[list[Any]]:
    """A layer's linear layers, by the input that they share, in the order of use."""
    attention, mlp = layer.self_attn, layer.mlp
    query_key_value = [attention.q_proj, attention.k_proj, attention.v_proj]
    return [query_key_value, [attention.o_proj], [mlp.gate_proj, mlp.up_proj], [mlp.down_proj]]


@dataclass
class KVCache:
    backend: "TreeBackend"
    memory: torch.Tensor  # [layer, key or value, head, slot, head size]
    length: int = 0

    def extend(self, count: int) -> None:
        old, shape = self.memory, list(self.memory.shape)
        if self.length + count > shape[3]:
            shape[3] = ((self.length + count) * 9 // 8 // _GROWTH + 1) * _GROWTH
            self.memory = old.new_zeros(shape)
            self.memory[:, :, :, : old.shape[3]] = old
        self.length += count

    def forward(
        self, ids: Sequence[int], layers: Sequence[int], count: int, prompt_length: int = 0
    ) -> list[Prediction]:
        visible = torch.ones(len(ids), self.length + len(ids), dtype=torch.bool).tril_(self.length)
        backend, attention = self.backend, None
        if prompt_length:
            attention = torch.zeros(len(ids), backend.depth, backend.heads, SUMMARY)
        final, states = backend.append([Tokens(ids, visible, self, attention, prompt_length)], layers)
        if not count:
            return []
        summaries = [None] * count if attention is None else attention[-count:]
        return list(map(Prediction, backend.logits(final[-count:]), states[-count:], summaries))

    def truncate(self, length: int) -> int:
        self.length = min(self.length, length)
        return self.length


@dataclass(frozen=True)
class Tokens:
    ids: Sequence[int]
    visible: torch.Tensor  # [token, slot]: the token's own slot, and those of the tokens that lead up to it
    cache: KVCache
    attention: torch.Tensor | None = None  # [token, layer, head, summary], to fill in; only without branches
    prompt_length: int = 0


class TreeBackend(ABC):
    verifies_drafts = attends = True
    number_format: str
    lens: Lens

    def __init__(self, model: Any, cache_dtype: torch.dtype) -> None:
        config = model.config
        self.depth: int = config.num_hidden_layers
        self.width: int = config.hidden_size
        self.heads: int = config.num_attention_heads
        self._key_heads: int = config.num_key_value_heads
        self._head_size = head_size(config)
        self._rotary = model.model.rotary_emb
        shape = self.depth, 2, self._key_heads, 0, self._head_size
        self._no_slots = torch.empty(shape, dtype=cache_dtype, device=model.device)

    def new_cache(self) -> KVCache:
        return KVCache(self, self._no_slots)

    @abstractmethod
    def append(self, batch: Sequence[Tokens], layers: Sequence[int]) -> tuple[torch.Tensor, torch.Tensor]:
        """Read tokens into the next slots of their caches.

        Returns the final states [token, width], for `logits`, and the chosen ones [token, layer, width].
        """

    @abstractmethod
    def logits(self, final: torch.Tensor) -> torch.Tensor: ...

    def _rotations(self, batch: Sequence[Tokens], like: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The cosines and sines [token, head size] of each token's position."""
        positions = torch.cat([tokens.visible.sum(1) - 1 for tokens in batch])
        cos, sin = self._rotary(like, positions[None].to(like.device))
        return cos[0], sin[0]
