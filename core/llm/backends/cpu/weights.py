"""A model's weights, quantised and laid out for the kernel."""

import ctypes
from typing import Any

import numpy as np
import torch

from caveat.core.llm.backends.cpu import layout
from caveat.core.llm.backends.tree_backend import linear_groups

_ROWS_AT_ONCE = 512  # so that no matrix is ever whole in float32
_CACHE_LINE = 64


def padded(count: int, multiple: int = layout.PANEL) -> int:
    return -(-count // multiple) * multiple


def _bytes(linears: list[Any]) -> int:
    outputs = padded(sum(linear.out_features for linear in linears))
    return outputs * linears[0].in_features // layout.GROUP * layout.WEIGHT_BYTES


class Weights:
    """Owns all that its structures point to, and keeps nothing of the checkpoint's mapped file."""

    def __init__(self, model: Any, kernel: ctypes.CDLL) -> None:
        body = model.model
        self._kernel = kernel
        self._vectors: list[torch.Tensor] = []
        matrices = [linears for layer in body.layers for linears in linear_groups(layer)] + [[model.lm_head]]
        # One block in the order of use: numpy asks for huge pages, and a pass is a single stream.
        self.memory = np.zeros(sum(map(_bytes, matrices)) + _CACHE_LINE, np.uint8)
        self._free = padded(self.memory.ctypes.data, _CACHE_LINE)
        self.layers = (layout.Layer * len(body.layers))(*map(self._layer, body.layers))
        self.unembed = self._matrix([model.lm_head])
        self.norm = self._vector(body.norm.weight)
        self.embeddings: torch.Tensor = body.embed_tokens.weight.clone()

    def _layer(self, layer: Any) -> layout.Layer:
        norms = layer.input_layernorm.weight, layer.post_attention_layernorm.weight
        return layout.Layer(*map(self._vector, norms), *map(self._matrix, linear_groups(layer)))

    def _vector(self, values: torch.Tensor) -> int:
        self._vectors.append(values.to(torch.float32, copy=True))
        return self._vectors[-1].data_ptr()

    def _matrix(self, linears: list[Any]) -> layout.Matrix:
        outputs = padded(sum(linear.out_features for linear in linears))
        bias = None if linears[0].bias is None else self._vector(torch.cat([one.bias for one in linears]))
        matrix = layout.Matrix(self._free, bias, linears[0].in_features, outputs)
        self._free += _bytes(linears)
        first = 0
        for rows in (rows for linear in linears for rows in linear.weight.split(_ROWS_AT_ONCE)):
            rows = rows.float().contiguous()
            self._kernel.pack(ctypes.byref(matrix), ctypes.c_void_p(rows.data_ptr()), first, len(rows))
            first += len(rows)
        return matrix
