"""Run a packed model through the kernel. This file owns all the memory that the kernel touches."""

import ctypes
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np

from caveat.core.errors import CaveatError
from caveat.core.llm.backends.cpu import structs
from caveat.core.llm.backends.cpu.library import Kernel
from caveat.core.llm.backends.cpu.packed_file import PackedModel
from caveat.core.llm.backends.tree_backend import Tokens, TreeBackend


def block_dtype(layout: structs.Layout) -> np.dtype:
    """`Block` in matmul.h."""
    return np.dtype([("weights", np.int8, layout.group * layout.panel), ("scales", np.float32, layout.panel)])


def _address(array: np.ndarray | None) -> int | None:
    return None if array is None else array.ctypes.data


def _floats(*shape: int) -> np.ndarray:
    """It begins at a cache line, so that two threads do not write to the same one."""
    size = math.prod(shape)
    room = np.empty(size + 16, np.float32)
    return room[-room.ctypes.data % 64 // 4 :][:size].reshape(shape)


def _rows(table: np.ndarray, ids: Sequence[int]) -> np.ndarray:
    rows = table[list(ids)]
    # bfloat16 is the upper half of a float32.
    return (
        (rows.astype(np.uint32) << 16).view(np.float32)
        if rows.dtype == np.uint16
        else rows.astype(np.float32)
    )


class CpuBackend(TreeBackend):
    number_format = "int8"

    def __init__(self, packed: PackedModel, kernel: Kernel, threads: int) -> None:
        super().__init__(config := packed.config)
        self._arrays, self._kernel, self._layout, self._threads = (
            packed.arrays,
            kernel,
            kernel.layout,
            threads,
        )
        self.file = packed.file
        self._helpers = ThreadPoolExecutor(max(threads - 1, 1), "kernel")
        self.weight_bytes = 0  # that a pass reads
        self._layers = (structs.Layer * config.depth)(*map(self._layer, range(config.depth)))
        self._unembed = self._matrix("unembed")
        self._widest = max(self._layers[0].qkv.outputs, self._layers[0].up.outputs, self.width)
        numbers = {name: getattr(config, name) for name, *_ in structs.Model._fields_[2:]}
        self._model = structs.Model(ctypes.addressof(self._layers), self._norm("norm"), **numbers)

    def _require_intact(self, wait: bool) -> None:
        if not self.file.is_intact(wait):
            raise CaveatError(
                f"the packed model {self.file.path} is damaged: try again, and it will be packed anew"
            )

    def _norm(self, name: str) -> structs.Norm:
        return structs.Norm(*(_address(self._arrays.get(f"{name}.{part}")) for part in ("weight", "bias")))

    def _matrix(self, name: str) -> structs.Matrix:
        blocks, layout = self._arrays[name].view(block_dtype(self._layout)), self._layout
        self.weight_bytes += blocks.nbytes
        bias, (panels, groups) = self._arrays.get(f"{name}.bias"), blocks.shape
        return structs.Matrix(_address(blocks), _address(bias), groups * layout.group, panels * layout.panel)

    def _layer(self, index: int) -> structs.Layer:
        norms = (self._norm(f"{index}.{name}_norm") for name in ("attention", "mlp", "query", "key"))
        return structs.Layer(
            *norms, *(self._matrix(f"{index}.{name}") for name in ("qkv", "out", "up", "down"))
        )

    def _zeros(self, shape: tuple[int, ...]) -> np.ndarray:
        return np.zeros(shape, np.float16)

    def _room_for_inputs(self, count: int, size: int) -> np.ndarray:
        return np.empty(count * size // self._layout.group * self._layout.group_bytes, np.uint8)

    def final_norm(self, states: np.ndarray) -> np.ndarray:
        centred = states - states.mean(-1, keepdims=True) if self.config.layer_norm else states
        scaled = centred / np.sqrt(np.square(centred).mean(-1, keepdims=True) + self.config.epsilon)
        return scaled * self._arrays["norm.weight"] + self._arrays.get("norm.bias", 0)

    def unembedding(self, ids: Sequence[int]) -> np.ndarray:
        return _rows(self._arrays.get("unembeddings", self._arrays["embeddings"]), ids)

    def prefill(self, tokens: Tokens) -> None:
        self._forward([tokens], (), cache_only=True)

    def append(self, batch: Sequence[Tokens], layers: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        return self._forward(batch, layers, cache_only=False)

    def _forward(
        self, batch: Sequence[Tokens], layers: Sequence[int], cache_only: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        self._require_intact(wait=False)  # Reading a mapped file that was cut short would crash.
        config, panel = self.config, self._layout.panel
        embedded = _rows(self._arrays["embeddings"], [id for tokens in batch for id in tokens.ids])
        x = np.multiply(embedded, config.embedding_scale, out=_floats(*embedded.shape))
        positions = np.concatenate([tokens.positions for tokens in batch]).astype(np.float32)
        angles, rope_scale = np.outer(positions, self._arrays["rope.frequencies"]), self._arrays["rope.scale"]
        sequences, masks, count = (structs.Sequence * len(batch))(), [], 0
        for index, tokens in enumerate(batch):
            cache, new = tokens.cache, len(tokens.ids)
            cache.extend(new)
            masks.append(mask := np.zeros((new, -(-cache.length // panel) * panel), bool))
            mask[:, : cache.length] = tokens.visible(config.sliding_window)
            sizes = cache.memory.shape[3], mask.shape[1], cache.length, count, new, tokens.prompt_length
            sequences[index] = structs.Sequence(
                *map(_address, (cache.memory, mask, tokens.attention)), *sizes
            )
            count += new
        states, kept = _floats(len(layers), count, self.width), (ctypes.c_void_p * self.depth)()
        for layer, place in zip(layers, states, strict=True):
            kept[layer - 1] = _address(place)
        scratch_size = self._layout.rows * (max(mask.shape[1] for mask in masks) + 2 * config.head_size)
        arrays = {
            "x": x,
            "cos": np.cos(angles) * rope_scale,
            "sin": np.sin(angles) * rope_scale,
            "wide": _floats(count, self._widest),
            "mixed": _floats(count, config.query_heads * config.head_size),
            "inputs": self._room_for_inputs(count, self._widest),
            "scratch": _floats(self._threads, scratch_size),
        }
        work = structs.Pass(
            sequences=ctypes.addressof(sequences),
            kept=ctypes.addressof(kept),
            sequence_count=len(batch),
            count=count,
            scratch_size=scratch_size,
            cache_only=cache_only,
            **{name: _address(array) for name, array in arrays.items()},
        )
        self._on_every_thread(self._kernel.library.forward, self._model, work)
        return x, states.transpose(1, 0, 2)

    def logits(self, final: np.ndarray) -> np.ndarray:
        """Every prediction passes through here, so none is made before the whole file is verified."""
        self._require_intact(wait=False)
        x, y = np.ascontiguousarray(final), _floats(len(final), self._unembed.outputs)
        inputs = self._room_for_inputs(len(x), self.width)
        work = structs.Product(x=_address(x), y=_address(y), inputs=_address(inputs), count=len(x))
        self._on_every_thread(self._kernel.library.project, self._unembed, work)
        self._require_intact(wait=True)
        return y[:, : self.vocabulary]

    def _on_every_thread(
        self, function: Callable[..., None], weights: ctypes.Structure, work: structs.Pass | structs.Product
    ) -> None:
        """No thread is still in the function afterwards, so its memory may be freed."""
        counters = np.zeros((self._threads + 1, self._layout.counters_apart), np.int64)
        work.queue = structs.WorkQueue(self._kernel.yield_core, _address(counters), self._threads)
        arguments = ctypes.byref(weights), ctypes.byref(work)
        helpers = [self._helpers.submit(function, *arguments, thread) for thread in range(1, self._threads)]
        try:
            function(*arguments, 0)
        finally:
            wait([helper for helper in helpers if not helper.cancel()])
