"""What decoding needs of a neural network, and that interface for any transformers model."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch

from caveat.core.errors import CaveatError
from caveat.core.llm.backends.attention import summarised

_FINAL_NORMS = ("norm", "ln_f", "final_layernorm", "final_layer_norm", "norm_f")


@dataclass(frozen=True)
class Prediction:
    """What the network thinks comes after one token."""

    logits: torch.Tensor  # [vocabulary], float32, on the CPU
    states: torch.Tensor  # [chosen layers, width], float32, on the CPU
    attention: torch.Tensor | None = None  # [layer, head, summary]: of that token, as attention.py says


@dataclass(frozen=True)
class Lens:
    """What turns a layer's state into logits, as if it were the last layer's."""

    norm: Any
    unembedding: torch.Tensor  # [vocabulary, width]


class Cache(Protocol):
    """The tokens that a network has read."""

    def forward(
        self, ids: Sequence[int], layers: Sequence[int], count: int, prompt_length: int = 0
    ) -> list[Prediction]:
        """Append tokens, and return the predictions after the last `count` of them.

        Layers count from 1; the last one's state is normalised. With a `prompt_length`, attention is kept.
        """

    def truncate(self, length: int) -> int:
        """Keep at most `length` tokens, and return how many are kept."""


class Backend(Protocol):
    """A causal model."""

    depth: int
    width: int
    number_format: str
    lens: Lens
    attends: bool  # it has attention weights
    verifies_drafts: bool  # a few tokens more cost a pass little, and a cache can always rewind

    def new_cache(self) -> Cache: ...


class TransformersBackend:
    verifies_drafts = False

    def __init__(self, model: Any) -> None:
        config = model.config.get_text_config()
        self.depth: int = config.num_hidden_layers
        self.width: int = config.hidden_size
        self.number_format = str(model.dtype).removeprefix("torch.")
        self.attends = not getattr(model, "_is_stateful", False)
        self._model = model
        body = model.get_decoder()
        norm = next(
            (getattr(body, name) for name in _FINAL_NORMS if hasattr(body, name)), torch.nn.Identity()
        )
        self.lens = Lens(norm, model.get_output_embeddings().weight)

    def new_cache(self) -> Cache:
        return _TransformersCache(self._model)


class _TransformersCache:
    def __init__(self, model: Any) -> None:
        self._model = model
        # transformers is renaming this argument, and `forward` passes over a name that it does not know.
        self._cache_name = (
            "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"
        )
        # A recurrent state goes on by single tokens only, and never back. Then everything is read again.
        self._recurrent = bool(getattr(model, "_is_stateful", False))
        self._cache: Any = None
        self._ids: list[int] = []

    @torch.inference_mode()
    def forward(
        self, ids: Sequence[int], layers: Sequence[int], count: int, prompt_length: int = 0
    ) -> list[Prediction]:
        if self._recurrent and len(ids) > 1:
            self._cache = None
        if prompt_length:
            if self._recurrent:
                raise CaveatError("this model is recurrent: leave out the features that read attention")
            self._model.set_attn_implementation("eager")  # The fused kinds never have the weights.
        unread = [*(self._ids if self._cache is None else ()), *ids]
        output = self._model(
            input_ids=torch.tensor([unread], device=self._model.device),
            **{self._cache_name: self._cache},
            use_cache=True,
            output_hidden_states=bool(layers),
            logits_to_keep=max(count, 1),
            **({"output_attentions": True} if prompt_length else {}),
        )
        self._cache = getattr(output, self._cache_name, None)
        self._recurrent |= any(hasattr(one, "recurrent_states") for one in getattr(self._cache, "layers", ()))
        self._ids += ids
        predictions, attention = [], None
        if prompt_length:
            written = len(self._ids) - prompt_length
            attention = torch.stack([summarised(weights[0], written) for weights in output.attentions], dim=1)
        for place in range(-count, 0):
            states = [output.hidden_states[layer][0, place].float().cpu() for layer in layers]
            stacked = torch.stack(states) if states else torch.empty(0, 0)
            own = None if attention is None else attention[place]
            predictions.append(Prediction(output.logits[0, place].float().cpu(), stacked, own))
        return predictions

    @torch.inference_mode()
    def truncate(self, length: int) -> int:
        surplus = len(self._ids) - length
        if surplus > 0 and length and self._cache is not None and not self._recurrent:
            try:
                self._cache.crop(-surplus)
            except (ValueError, RuntimeError, AttributeError, NotImplementedError):
                length = 0  # A sliding window has already dropped what would be needed again.
        if length == 0 or (surplus > 0 and self._recurrent):
            self._cache = None
        del self._ids[length:]
        return len(self._ids)
