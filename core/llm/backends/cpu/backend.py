"""Run a packed model through the kernel. This file owns all the memory that the kernel touches."""

import ctypes
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np

from caveat.core.errors import Cancelled, CaveatError
from caveat.core.llm.backends.cpu import structs
from caveat.core.llm.backends.cpu.library import Kernel
from caveat.core.llm.backends.cpu.packed_file import PackedModel
from caveat.core.llm.backends.tree_backend import Tokens, TreeBackend
from caveat.core.progress import never

_WORK_BETWEEN_LOOKS = 1_000_000_000  # products, or one layer if that is more: some milliseconds


def _address(array: np.ndarray | None) -> int | None:
    return None if array is None else array.ctypes.data


def _floats(*shape: int) -> np.ndarray:
    """It begins at a cache line, so that two threads do not write to the same one."""
    size = math.prod(shape)
    room = np.empty(size + 16, np.float32)
    return room[-room.ctypes.data % 64 // 4 :][:size].reshape(shape)


class CpuBackend(TreeBackend):
    def __init__(self, packed: PackedModel, kernel: Kernel, threads: int) -> None:
        super().__init__(config := packed.config)
        self.file, self.number_format, self.instructions = (
            packed.file,
            packed.format.name,
            kernel.instructions,
        )
        self._arrays, self._kernel, self._threads = packed.arrays, kernel, threads
        self._helpers = ThreadPoolExecutor(max(threads - 1, 1), "kernel")
        self._layers = (structs.Layer * config.depth)(*map(self._layer, range(config.depth)))
        self._unembed = self._matrix("unembed")
        self._embed = self._matrix("embed") if "embed.codes" in self._arrays else self._unembed
        self._layer_weights = 3 * config.mlp_size * config.width  # roughly
        self._widest = max(self._layers[0].qkv.outputs, config.mlp_size, self.width)
        numbers = {name: getattr(config, name) for name, *_ in structs.Model._fields_[2:]}
        self._model = structs.Model(ctypes.addressof(self._layers), self._norm("norm"), **numbers)

    @property
    def weight_bytes(self) -> int:
        """That a pass with logits reads."""
        unread = "embed.", "tokens.", "check."
        return sum(array.nbytes for name, array in self._arrays.items() if not name.startswith(unread))

    def _require_intact(self, wait: bool) -> None:
        if not self.file.is_intact(wait):
            raise CaveatError(
                f"the packed model {self.file.path} is damaged: try again, and it will be packed anew"
            )

    def _norm(self, name: str) -> structs.Norm:
        return structs.Norm(*(_address(self._arrays.get(f"{name}.{part}")) for part in ("weight", "bias")))

    def _matrix(self, name: str) -> structs.Matrix:
        parts = {part: self._arrays[f"{name}.{part}"] for part, *_ in structs.Matrix._fields_[:-3]}
        sizes = len(parts["factors"]), len(parts["scales"]), parts["codes"].shape[2]
        return structs.Matrix(*map(_address, parts.values()), *sizes)

    def _layer(self, index: int) -> structs.Layer:
        norms = (self._norm(f"{index}.{name}_norm") for name in ("attention", "mlp", "query", "key"))
        matrices = (self._matrix(f"{index}.{name}") for name in ("qkv", "out", "up", "down"))
        return structs.Layer(*norms, *matrices, self.config.rotates(index))

    def _zeros(self, shape: tuple[int, ...]) -> np.ndarray:
        return np.zeros(shape, np.float16)

    def _room_for_inputs(self, count: int, size: int) -> np.ndarray:
        return _floats(self._kernel.library.room_for_inputs(size, count))

    def _scratch(self, count: int, size: int, slots: int = 0) -> np.ndarray:
        return _floats(
            self._threads, self._kernel.library.room_for_scratch(size, count, slots, self.config.head_size)
        )

    def _rows(self, matrix: structs.Matrix, ids: Sequence[int]) -> np.ndarray:
        self._require_intact(wait=False)  # Reading a mapped file that was cut short would crash.
        if not 0 <= min(ids, default=0) <= max(ids, default=0) < self.vocabulary:
            raise IndexError("the model has no such token")
        rows, numbers = _floats(len(ids) + 1, self.width), (ctypes.c_int * len(ids))(*ids)
        self._kernel.library.look_up(ctypes.byref(matrix), numbers, len(ids), ctypes.c_void_p(_address(rows)))
        return rows[:-1]

    def final_norm(self, states: np.ndarray) -> np.ndarray:
        centred = states - states.mean(-1, keepdims=True) if self.config.layer_norm else states
        scaled = centred / np.sqrt(np.square(centred).mean(-1, keepdims=True) + self.config.epsilon)
        return scaled * self._arrays["norm.weight"] + self._arrays.get("norm.bias", 0)

    def unembedding(self, ids: Sequence[int]) -> np.ndarray:
        return self._rows(self._unembed, ids)

    def prefill(self, tokens: Tokens, cancelled: Callable[[], bool]) -> None:
        self._forward([tokens], (), True, cancelled)

    def append(
        self, batch: Sequence[Tokens], layers: Sequence[int], cancelled: Callable[[], bool] = never
    ) -> tuple[np.ndarray, np.ndarray]:
        return self._forward(batch, layers, False, cancelled)

    def _forward(
        self, batch: Sequence[Tokens], layers: Sequence[int], cache_only: bool, cancelled: Callable[[], bool]
    ) -> tuple[np.ndarray, np.ndarray]:
        config, panel = self.config, self._kernel.layout.panel
        x = self._rows(self._embed, [id for tokens in batch for id in tokens.ids])
        x *= config.embedding_scale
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
        arrays = {
            "x": x,
            "cos": np.cos(angles) * rope_scale,
            "sin": np.sin(angles) * rope_scale,
            "wide": _floats(count, self._widest),
            "mixed": _floats(count, config.query_heads * config.head_size),
            "inputs": self._room_for_inputs(count, self._widest),
        }
        work = structs.Pass(
            sequences=ctypes.addressof(sequences),
            kept=ctypes.addressof(kept),
            sequence_count=len(batch),
            count=count,
            **{name: _address(array) for name, array in arrays.items()},
        )
        scratch = self._scratch(count, self._widest, max(mask.shape[1] for mask in masks))
        depth = self.depth
        together = (
            depth if cancelled is never else max(_WORK_BETWEEN_LOOKS // (count * self._layer_weights), 1)
        )
        for work.first in range(0, depth, together):
            if cancelled():
                raise Cancelled
            work.end = min(work.first + together, depth)
            work.cache_only = cache_only and work.end == depth
            self._on_every_thread(self._kernel.library.forward, self._model, work, scratch)
        return x, states.transpose(1, 0, 2)

    def logits(self, final: np.ndarray) -> np.ndarray:
        """Every prediction passes through here, so none is made before the whole file is verified."""
        self._require_intact(wait=False)
        x, y = np.ascontiguousarray(final), _floats(len(final), self._unembed.outputs)
        inputs = self._room_for_inputs(len(x), self.width)
        work = structs.Product(x=_address(x), y=_address(y), inputs=_address(inputs), count=len(x))
        self._on_every_thread(
            self._kernel.library.project, self._unembed, work, self._scratch(len(x), self.width)
        )
        self._require_intact(wait=True)
        y *= self.config.logit_scale
        return y[:, : self.vocabulary]

    def _on_every_thread(
        self,
        function: Callable[..., None],
        weights: ctypes.Structure,
        work: structs.Pass | structs.Product,
        scratch: np.ndarray,
    ) -> None:
        """No thread is still in the function afterwards, so its memory may be freed."""
        counters = np.zeros((self._threads + 1, self._kernel.layout.counters_apart), np.int64)
        work.queue = structs.WorkQueue(
            self._kernel.yield_core, _address(counters), _address(scratch), *scratch.shape
        )
        arguments = ctypes.byref(weights), ctypes.byref(work)
        helpers = [self._helpers.submit(function, *arguments, thread) for thread in range(1, self._threads)]
        try:
            function(*arguments, 0)
        finally:
            wait([helper for helper in helpers if not helper.cancel()])
