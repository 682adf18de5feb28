"""Features on disk: a file for each passage or answer, of which only the features in use are read."""

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import astuple
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save

from caveat.core.checksums import SEAL_BYTES, is_intact, sealed
from caveat.core.features.line_features import Columns, LineFeatures
from caveat.core.features.spans import Span
from caveat.core.syntax.stop_criteria import FittedLine

VERSION = 1  # Part of each file's name. A change in what any feature computes needs a new one.
# safetensors allows no bytes after the last tensor, so the checksum takes the place of one. Tensors are
# stored with the widest numbers first, which puts this one at the end.
_SEAL = "seal"


def packed(features_by_number: Mapping[int, LineFeatures]) -> bytes:
    """Each under a number: a completion's place in its passage, or a chunk's row."""
    parts = list(features_by_number.values())
    tensors, index = {}, {}
    if parts:
        tensors = {
            name: np.concatenate([line_features.inner[name] for line_features in parts])
            for name in parts[0].inner
        }
        tensors["tokens"] = np.concatenate([line_features.tokens.values for line_features in parts])
        tensors["lines"] = np.concatenate([line_features.lines.values for line_features in parts])
        index = {"tokens": parts[0].tokens.names, "lines": parts[0].lines.names}
    spans = {
        number: [(s.index, astuple(s.line), s.steps.start, s.logprobs, s.ends) for s in line_features.spans]
        for number, line_features in features_by_number.items()
    }
    tensors[_SEAL] = np.zeros(SEAL_BYTES, np.uint8)
    return sealed(save(tensors, {"index": json.dumps(index | {"spans": spans})})[:-SEAL_BYTES])


def _names(path: Path) -> set[str] | None:
    """Of its tensors; None where the file is missing or damaged."""
    if not is_intact(path):
        return None
    with safe_open(path, "numpy") as file:
        return set(file.keys()) - {_SEAL}


def holds(path: Path, inner: Collection[str]) -> bool:
    """Whether the file is whole, and has these inner features. One without features has all."""
    names = _names(path)
    return names is not None and (not names or names >= set(inner))


def inner_in(path: Path) -> list[str]:
    return sorted((_names(path) or set()) - {"tokens", "lines"})


def unpacked(path: Path, inner: Collection[str]) -> Iterator[tuple[int, LineFeatures]]:
    with safe_open(path, "numpy") as file:
        index = json.loads(file.metadata()["index"])
        tensors = {name: file.get_tensor(name) for name in ("tokens", "lines", *inner) if index["spans"]}
    token = line = 0
    for number, stored in index["spans"].items():
        spans = [
            Span(place, FittedLine(*fitted), range(first, first + len(ends)), tuple(logprobs), tuple(ends))
            for place, fitted, first, logprobs, ends in stored
        ]
        tokens = slice(token, token := token + sum(len(span.steps) for span in spans))
        lines = slice(line, line := line + len(spans))
        yield (
            int(number),
            LineFeatures(
                spans,
                Columns(tuple(index["tokens"]), tensors["tokens"][tokens]),
                Columns(tuple(index["lines"]), tensors["lines"][lines]),
                {name: tensors[name][tokens] for name in inner},
            ),
        )
