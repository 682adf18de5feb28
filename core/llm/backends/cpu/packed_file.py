"""The file of a packed model: arrays at aligned offsets, an index as JSON, the index's size, and a checksum.

The index and the tokenizer are used before the whole file is verified, so each has a checksum of its own.
The file is only a cache: FORMAT is part of its name.
"""

import json
import math
import mmap
import struct
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import accumulate, chain, pairwise
from pathlib import Path
from typing import BinaryIO

import numpy as np
import xxhash

from caveat.core.checksums import SEAL_BYTES, MappedFile, append_seal, sealed, unsealed
from caveat.core.llm.backends.cpu.formats import FORMATS, WeightFormat
from caveat.core.llm.families import ModelConfig
from caveat.core.llm.tokenizer import TokenTable

FORMAT = 3  # It changes with the layout, with the rounding, and with the texts of reference.py.
_FOOTER = struct.Struct("<Q8s")
_MAGIC = b"CAVEATPK"
_CACHE_LINE = 64


@dataclass(frozen=True)
class PackedModel:
    config: ModelConfig
    format: WeightFormat
    context: int
    tokens: TokenTable
    arrays: Mapping[str, np.ndarray]  # They keep the file mapped.
    file: MappedFile


def _checksums(arrays: Mapping[str, np.ndarray]) -> dict[str, int]:
    return {
        name: xxhash.xxh3_64_intdigest(array.data)
        for name, array in arrays.items()
        if name.startswith("tokens.")
    }


def write_packed(
    file: BinaryIO,
    config: ModelConfig,
    format: WeightFormat,
    context: int,
    tokens: TokenTable,
    arrays: Iterable[tuple[str, np.ndarray]],
) -> None:
    """It holds one of the arrays at a time. The file must be open for reading too."""
    index = {}

    def write(name: str, array: np.ndarray) -> None:
        file.write(bytes(-file.tell() % _CACHE_LINE))
        index[name] = array.dtype.str, array.shape, file.tell()
        file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)

    table: dict[str, np.ndarray] = {
        "tokens.spec": np.frombuffer(tokens.spec.encode(), np.uint8),
        "tokens.pieces": np.frombuffer(b"".join(tokens.pieces), np.uint8),
        "tokens.offsets": np.array([0, *accumulate(map(len, tokens.pieces))], np.int32),
        "tokens.order": np.array(tokens.order, np.int32),
    }
    for name, array in chain(arrays, table.items()):
        write(name, array)
    small = {name: getattr(tokens, name) for name in ("line_enders", "special", "markers", "chat")}
    fields = {
        "config": asdict(config),
        "format": format.name,
        "context": context,
        "tokens": small,
        "arrays": index,
    }
    text = sealed(json.dumps(fields | {"checksums": _checksums(table)}).encode())
    file.write(text + _FOOTER.pack(len(text), _MAGIC))
    append_seal(file)


def _parse(memory: mmap.mmap, file: MappedFile) -> PackedModel:
    end = -_FOOTER.size - SEAL_BYTES
    size, magic = _FOOTER.unpack(memory[end:-SEAL_BYTES])
    if magic != _MAGIC or (text := unsealed(memory[end - size : end])) is None:
        raise ValueError("its index is missing or damaged")
    index = json.loads(text)
    arrays = {
        name: np.frombuffer(memory, dtype, math.prod(shape), offset).reshape(shape)
        for name, (dtype, shape, offset) in index["arrays"].items()
    }
    if _checksums(arrays) != index["checksums"]:
        raise ValueError("its tokenizer is damaged")
    joined = arrays["tokens.pieces"].tobytes()
    pieces = [joined[start:end] for start, end in pairwise(arrays["tokens.offsets"].tolist())]
    spec, order = arrays["tokens.spec"].tobytes().decode(), arrays["tokens.order"].tolist()
    tokens = TokenTable(spec, pieces, order, **index["tokens"])
    return PackedModel(
        ModelConfig(**index["config"]), FORMATS[index["format"]], index["context"], tokens, arrays, file
    )


def read_packed(path: Path) -> PackedModel | None:
    """None if it is missing, or its index or tokenizer is damaged. The weights are not read yet.

    All processes that map the file share its memory.
    """
    watched = MappedFile(path)
    try:
        with path.open("rb") as file:
            memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        with suppress(AttributeError, OSError):  # Only Linux has this hint, which makes a pass quicker.
            memory.madvise(mmap.MADV_HUGEPAGE)
        return _parse(memory, watched)
    except (OSError, ValueError, KeyError, TypeError, struct.error):
        return None
