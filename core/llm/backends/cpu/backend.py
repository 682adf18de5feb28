"""Run a Llama-shaped model through the kernel."""

import copy
import ctypes
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import torch

from caveat.core.llm.backends import tree_backend
from caveat.core.llm.backends.base import Lens
from caveat.core.llm.backends.cpu import compiling, layout
from caveat.core.llm.backends.cpu.weights import Weights, padded
from caveat.core.llm.backends.tree_backend import Tokens, TreeBackend


def suits(config: Any) -> bool:
    """Whether the kernel can take this model's shapes, and runs on this machine."""
    if not tree_backend.fits(config):
        return False
    size, heads = tree_backend.head_size(config), config.num_attention_heads
    return (
        all(
            inputs % layout.GROUP == 0
            for inputs in (config.hidden_size, config.intermediate_size, heads * size)
        )
        and size % layout.PANEL == 0
        and size <= layout.MOST_HEAD_SIZE
        and heads % config.num_key_value_heads == 0
        and not isinstance(compiling.kernel(), str)
    )


def _room_for_inputs(count: int, size: int) -> torch.Tensor:
    return torch.empty(count * size // layout.GROUP * layout.INPUT_BYTES, dtype=torch.uint8)


class CpuBackend(TreeBackend):
    number_format = "int8"

    @torch.no_grad()
    def __init__(self, model: Any, threads: int) -> None:
        super().__init__(model, torch.float16)
        kernel = compiling.kernel()
        assert not isinstance(kernel, str), kernel
        self._kernel, self._threads = kernel, threads
        self._helpers = ThreadPoolExecutor(max(threads - 1, 1), "kernel")
        self.weights = weights = Weights(model, kernel)
        tied = model.lm_head.weight is model.model.embed_tokens.weight
        unembedding = weights.embeddings if tied else model.lm_head.weight.clone()
        self.lens = Lens(copy.deepcopy(model.model.norm).float(), unembedding)
        self._tokens: int = model.lm_head.out_features
        layer = weights.layers[0]
        self._widest = max(layer.query_key_value.outputs, layer.gate_up.outputs, self.width)
        shape = self.heads, self._key_heads, self._head_size, self.depth, self.width
        self._backend = layout.Network(
            ctypes.addressof(weights.layers), weights.norm, *shape, model.config.rms_norm_eps
        )

    @torch.inference_mode()
    def append(self, batch: Sequence[Tokens], layers: Sequence[int]) -> tuple[torch.Tensor, torch.Tensor]:
        x = self.weights.embeddings[torch.tensor([id for tokens in batch for id in tokens.ids])].float()
        cos, sin = (part.contiguous() for part in self._rotations(batch, x))
        sequences, masks, count = (layout.Sequence * len(batch))(), [], 0
        for index, tokens in enumerate(batch):
            cache, new = tokens.cache, len(tokens.ids)
            cache.extend(new)
            masks.append(mask := torch.zeros(new, padded(cache.length), dtype=torch.bool))
            mask[:, : cache.length] = tokens.visible
            sizes = cache.memory.shape[3], mask.shape[1], cache.length, count, new, tokens.prompt_length
            attention = None if tokens.attention is None else tokens.attention.data_ptr()
            sequences[index] = layout.Sequence(cache.memory.data_ptr(), mask.data_ptr(), attention, *sizes)
            count += new
        states, kept = torch.empty(len(layers), count, self.width), (ctypes.c_void_p * self.depth)()
        for layer, place in zip(layers, states, strict=True):
            kept[layer - 1] = place.data_ptr()
        stride = max(mask.shape[1] for mask in masks)
        room = {
            "wide": torch.empty(count, self._widest),
            "mixed": torch.empty(count, self.heads * self._head_size),
            "inputs": _room_for_inputs(count, self._widest),
            "scores": torch.empty(self._threads, layout.ROWS, stride),
        }
        work = layout.Pass(
            sequences=ctypes.addressof(sequences),
            kept=ctypes.addressof(kept),
            sequence_count=len(batch),
            count=count,
            stride=stride,
            **{name: tensor.data_ptr() for name, tensor in (room | {"x": x, "cos": cos, "sin": sin}).items()},
        )
        self._together(self._kernel.forward, self._backend, work)
        return x, states.transpose(0, 1)

    @torch.inference_mode()
    def logits(self, final: torch.Tensor) -> torch.Tensor:
        x, y = final.contiguous(), torch.zeros(len(final), self.weights.unembed.outputs)
        inputs = _room_for_inputs(len(x), self.width)
        work = layout.Product(x=x.data_ptr(), y=y.data_ptr(), inputs=inputs.data_ptr(), count=len(x))
        self._together(self._kernel.project, self.weights.unembed, work)
        return y[:, : self._tokens]

    def _together(self, function: Callable[..., None], *structures: ctypes.Structure) -> None:
        """Call it on every thread. None is still in it afterwards, so its memory may be freed."""
        arguments = [ctypes.byref(structure) for structure in structures]
        helpers = [self._helpers.submit(function, *arguments, thread) for thread in range(1, self._threads)]
        try:
            function(*arguments, 0)
        finally:
            wait([helper for helper in helpers if not helper.cancel()])
