"""Find the public tasks and generations, which are not part of this repository."""

import gzip
import json
import lzma
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def folder(kind: str) -> Path:
    """`tasks`, `generations` or `repoeval`."""
    if not os.environ.get("CAVEAT_DATA"):
        raise SystemExit("set CAVEAT_DATA to the folder that holds tasks/ and generations/")
    return Path(os.environ["CAVEAT_DATA"], kind)


def rows(kind: str, dataset: str = "*") -> Iterator[dict[str, Any]]:
    for path in sorted(folder(kind).glob(f"{dataset}.jsonl.gz")):
        with gzip.open(path, "rt", encoding="utf-8") as lines:
            yield from map(json.loads, lines)


def rows_of_file(name: str) -> Iterator[dict[str, Any]]:
    """Such as `bugsinpy` or `repoeval/tasks`."""
    with lzma.open(folder(f"{name}.jsonl.xz"), "rt", encoding="utf-8") as lines:
        yield from map(json.loads, lines)
