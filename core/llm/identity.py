"""Say which model a folder holds, so that a detector is used only with the weights that it was fitted on."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

_SAMPLES = 16
_SAMPLE_BYTES = 4096
_MODEL_FILES = (".json", ".safetensors", ".model", ".txt", ".jinja")


@dataclass(frozen=True)
class ModelIdentity:
    name: str
    revision: str | None  # the hub's commit; None for a folder
    fingerprint: str


def file_stamps(folder: Path) -> list[tuple[str, int, int]]:
    """The name, size and time of each file of a checkpoint. Unlike the fingerprint, any edit changes them."""
    stats = {path.name: path.stat() for path in sorted(folder.iterdir()) if path.suffix in _MODEL_FILES}
    return [(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()]


def fingerprint(folder: Path) -> str:
    """A digest of samples of the weights. It survives a move, a copy, and a new revision of the README."""
    digest = hashlib.sha256()
    for path in sorted(folder.glob("*.safetensors")):
        size = path.stat().st_size
        digest.update(str(size).encode())
        with path.open("rb") as file:
            for sample in range(_SAMPLES):
                file.seek(size * sample // _SAMPLES)
                digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()[:16]
