"""The file of a packed model: arrays at aligned offsets, then an index as JSON, then the index's size.

The index comes last, so a file that was cut short has none. It is only a cache: FORMAT is part of its name.
"""

import json
import math
import mmap
import struct
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import accumulate, pairwise
from pathlib import Path
from typing import BinaryIO

import numpy as np

from caveat.core.llm.families import ModelConfig
from caveat.core.llm.tokenizer import TokenTable

FORMAT = 1
_FOOTER = struct.Struct("<Q8s")
_MAGIC = b"CAVEATPK"
_CACHE_LINE = 64


@dataclass(frozen=True)
class PackedModel:
    config: ModelConfig
    context: int
    tokens: TokenTable
    arrays: Mapping[str, np.ndarray]  # They keep the file mapped. bfloat16 is stored as uint16.


def write_packed(
    file: BinaryIO,
    config: ModelConfig,
    context: int,
    tokens: TokenTable,
    arrays: Iterable[tuple[str, np.ndarray]],
) -> None:
    """It holds one of the arrays at a time."""
    index = {}

    def write(name: str, array: np.ndarray) -> None:
        file.write(bytes(-file.tell() % _CACHE_LINE))
        index[name] = array.dtype.str, array.shape, file.tell()
        file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)

    for name, array in arrays:
        write(name, array)
    write("tokens.spec", np.frombuffer(tokens.spec.encode(), np.uint8))
    write("tokens.pieces", np.frombuffer(b"".join(tokens.pieces), np.uint8))
    write("tokens.offsets", np.array([0, *accumulate(map(len, tokens.pieces))], np.int32))
    write("tokens.order", np.array(tokens.order, np.int32))
    small = {name: getattr(tokens, name) for name in ("line_enders", "special", "markers", "chat")}
    text = json.dumps(
        {"config": asdict(config), "context": context, "tokens": small, "arrays": index}
    ).encode()
    file.write(text + _FOOTER.pack(len(text), _MAGIC))


def _parse(memory: mmap.mmap) -> PackedModel:
    size, magic = _FOOTER.unpack(memory[-_FOOTER.size :])
    if magic != _MAGIC:
        raise ValueError("it has no index")
    index = json.loads(memory[-_FOOTER.size - size : -_FOOTER.size])
    arrays = {
        name: np.frombuffer(memory, dtype, math.prod(shape), offset).reshape(shape)
        for name, (dtype, shape, offset) in index["arrays"].items()
    }
    joined = arrays["tokens.pieces"].tobytes()
    pieces = [joined[start:end] for start, end in pairwise(arrays["tokens.offsets"].tolist())]
    spec, order = arrays["tokens.spec"].tobytes().decode(), arrays["tokens.order"].tolist()
    tokens = TokenTable(spec, pieces, order, **index["tokens"])
    return PackedModel(ModelConfig(**index["config"]), index["context"], tokens, arrays)


def read_packed(path: Path) -> PackedModel | None:
    """None if it is missing or damaged. All processes that map the file share its memory."""
    try:
        with path.open("rb") as file:
            memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        with suppress(AttributeError, OSError):  # Only Linux has this hint, which makes a pass quicker.
            memory.madvise(mmap.MADV_HUGEPAGE)
        return _parse(memory)
    except (OSError, ValueError, KeyError, TypeError, struct.error):
        return None
