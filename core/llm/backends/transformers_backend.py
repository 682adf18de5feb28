"""Run any causal model through transformers. It is the slowest backend, and the others' reference."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from caveat.core.errors import CaveatError
from caveat.core.llm.backends.base import NEIGHBOURS, Cache, Prediction
from caveat.core.progress import never

_FINAL_NORMS = ("norm", "ln_f", "final_layernorm", "final_layer_norm", "norm_f")


def as_numpy(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().float().cpu().numpy()


def attention_summary(weights: torch.Tensor, written: int) -> np.ndarray:
    """From [head, token, slot] to [token, head, summary].

    The tokens stand in the last slots, and the last `written` slots are past the prompt.
    """
    weights = F.pad(weights.float(), (NEIGHBOURS, 0))
    heads, count, slots = weights.shape
    prompt = weights[..., : max(slots - max(written, 0), 0)].sum(2, keepdim=True)
    places = torch.arange(slots - count, slots)[:, None] - torch.arange(NEIGHBOURS + 1)
    near = weights.gather(2, places.to(weights.device).expand(heads, -1, -1))
    return as_numpy(torch.cat([prompt, near], dim=2).transpose(0, 1))


class TorchLens:
    """The last two steps of a transformers model."""

    def __init__(self, model: Any) -> None:
        body = model.get_decoder()
        norms = (getattr(body, name) for name in _FINAL_NORMS if hasattr(body, name))
        self._norm = next(norms, torch.nn.Identity())
        self._unembedding: torch.Tensor = model.get_output_embeddings().weight
        self.vocabulary = len(self._unembedding)

    def final_norm(self, states: np.ndarray) -> np.ndarray:
        return as_numpy(self._norm(torch.tensor(states).to(self._unembedding)))

    def unembedding(self, ids: Sequence[int]) -> np.ndarray:
        return as_numpy(self._unembedding[list(ids)])


class TransformersBackend(TorchLens):
    verifies_drafts = False

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        config = model.config.get_text_config()
        self.depth: int = config.num_hidden_layers
        self.width: int = config.hidden_size
        self.number_format = str(model.dtype).removeprefix("torch.")
        self.attends = not getattr(model, "_is_stateful", False)
        self._model = model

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
        self,
        ids: Sequence[int],
        layers: Sequence[int],
        count: int,
        prompt_length: int = 0,
        cancelled: Callable[[], bool] = never,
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
        self._recurrent |= any(
            hasattr(layer, "recurrent_states") for layer in getattr(self._cache, "layers", ())
        )
        self._ids += ids
        predictions, attention = [], None
        if prompt_length:
            written = len(self._ids) - prompt_length
            attention = np.stack(
                [attention_summary(weights[0], written) for weights in output.attentions], axis=1
            )
        for place in range(-count, 0):
            states = [as_numpy(output.hidden_states[layer][0, place]) for layer in layers]
            stacked = np.stack(states) if states else np.empty((0, 0), np.float32)
            own = None if attention is None else attention[place]
            predictions.append(Prediction(as_numpy(output.logits[0, place]), stacked, own))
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
