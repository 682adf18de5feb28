"""The model families that Caveat's own forward passes can run, and the one config that describes them all.

A new family of the same build is one row of FAMILIES. Any other model runs through transformers.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

# Their frequencies do not depend on the length of the text.
_STATIC_ROPE = ("default", "linear", "llama3", "yarn")


@dataclass(frozen=True)
class ModelConfig:
    depth: int
    width: int
    query_heads: int
    key_heads: int
    head_size: int
    mlp_size: int
    vocabulary: int
    attention_scale: float
    epsilon: float
    layer_norm: bool = False  # in place of RMSNorm
    gated: bool = True  # The MLP is SwiGLU; otherwise it is GELU, in its tanh form.
    qk_norm: bool = False  # RMSNorm on each head's query and key
    embedding_scale: float = 1.0
    residual_scale: float = 1.0
    logit_scale: float = 1.0
    sliding_window: int | None = None  # the tokens that each one sees, itself included, in every layer
    layers_without_rope: Sequence[int] = ()  # counted from 0

    def rotates(self, layer: int) -> bool:
        return layer not in self.layers_without_rope


@dataclass(frozen=True)
class Family:
    activation: str  # as transformers names it
    fields: Callable[[Any], dict[str, Any]]  # of ModelConfig, from transformers' config


def _llama(config: Any) -> dict[str, Any]:
    return {"epsilon": config.rms_norm_eps}


def _qwen3(config: Any) -> dict[str, Any]:
    return _llama(config) | {"qk_norm": True}


def _smollm3(config: Any) -> dict[str, Any]:
    # In spite of its name, this list holds 1 for a layer that has rotary embeddings.
    without = [layer for layer, rotates in enumerate(config.no_rope_layers) if not rotates]
    return _llama(config) | {"layers_without_rope": without}


def _granite(config: Any) -> dict[str, Any]:
    return _llama(config) | {
        "attention_scale": config.attention_multiplier,
        "embedding_scale": config.embedding_multiplier,
        "residual_scale": config.residual_multiplier,
        "logit_scale": 1 / config.logits_scaling,
    }


def _starcoder2(config: Any) -> dict[str, Any]:
    window = config.sliding_window
    return {"epsilon": config.norm_epsilon, "layer_norm": True, "gated": False, "sliding_window": window}


# By transformers' `model_type`.
FAMILIES = {
    "llama": Family("silu", _llama),  # also SmolLM2, DeepSeek-Coder, CodeLlama, Granite Code and Mellum
    "smollm3": Family("silu", _smollm3),
    "qwen2": Family("silu", _llama),
    "qwen3": Family("silu", _qwen3),
    "granite": Family("silu", _granite),
    "starcoder2": Family("gelu_pytorch_tanh", _starcoder2),
}


def model_config(config: Any) -> ModelConfig | None:
    """From transformers' config. None if our forward passes would not compute what transformers does."""
    family = FAMILIES.get(config.model_type)
    if (
        family is None
        or config.hidden_act != family.activation
        or (getattr(config, "rope_parameters", None) or {}).get("rope_type") not in _STATIC_ROPE
        or getattr(config, "use_sliding_window", False)  # Qwen's, which is in some layers only
        or len(set(getattr(config, "layer_types", None) or ())) > 1
        or getattr(config, "quantization_config", None)
    ):
        return None
    head_size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    shape = {
        "depth": config.num_hidden_layers,
        "width": config.hidden_size,
        "query_heads": config.num_attention_heads,
        "key_heads": config.num_key_value_heads,
        "head_size": head_size,
        "mlp_size": config.intermediate_size,
        "vocabulary": config.vocab_size,
        "attention_scale": head_size**-0.5,
    }
    return ModelConfig(**shape | family.fields(config))


def projections(layer: Any, config: ModelConfig) -> dict[str, list[Any]]:
    """The linear modules of one of transformers' layers, grouped by the input that they share."""
    attention, mlp = layer.self_attn, layer.mlp
    return {
        "qkv": [attention.q_proj, attention.k_proj, attention.v_proj],
        "out": [attention.o_proj],
        "up": [mlp.gate_proj, mlp.up_proj] if config.gated else [mlp.c_fc],
        "down": [mlp.down_proj if config.gated else mlp.c_proj],
    }
