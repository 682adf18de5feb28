"""Find a checkpoint's packed file in the user's cache, and have it made the first time.

Packing needs torch and transformers, so it runs in a child process, whose memory goes back when it ends.
"""

import hashlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from caveat.core.errors import CaveatError
from caveat.core.llm.backends.cpu.build import source_digest
from caveat.core.llm.backends.cpu.library import Kernel
from caveat.core.llm.backends.cpu.packed_file import FORMAT, PackedModel, read_packed
from caveat.core.llm.identity import fingerprint
from caveat.core.storage import cache_folder

_SECONDS_BETWEEN_LOOKS = 0.1
_SECONDS_KEPT_UNUSED = 30 * 24 * 3600
_MODEL_FILES = (".json", ".safetensors", ".model", ".txt", ".jinja")


class NoFastPath(Exception):
    """The kernel cannot run this model, but torch may. The message says why."""


class Refused(NoFastPath):
    """The model is not what its row in families.py describes, so only transformers is trusted with it."""


def packed_path(folder: Path, kernel: Kernel) -> Path:
    """Its name changes with any file of the checkpoint, and with the kernel's build."""
    stats = {path.name: path.stat() for path in sorted(folder.iterdir()) if path.suffix in _MODEL_FILES}
    files = [(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()]
    digest = hashlib.sha256(ascii((FORMAT, source_digest(), files)).encode()).hexdigest()[:12]
    return cache_folder() / "models" / f"{fingerprint(folder)}-{kernel.instructions}-{digest}.packed"


def _run_packer(folder: Path, target: Path, waiting: Callable[[], None]) -> dict[str, str]:
    # -P and the folder keep the user's files off its import path.
    command = [sys.executable, "-P", "-m", "caveat.core.llm.backends.cpu.packer", folder.absolute(), target]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        list(map(str, command)), stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, cwd=Path(__file__).parent
    ) as child:
        try:
            while True:
                waiting()
                with suppress(subprocess.TimeoutExpired):
                    output, errors = child.communicate(timeout=_SECONDS_BETWEEN_LOOKS)
                    break
        finally:
            child.kill()
    if child.returncode:
        cause = errors.decode(errors="replace").strip().rpartition("\n")[2] or f"status {child.returncode}"
        raise NoFastPath(f"packing it failed ({cause})")
    return dict(json.loads(output.splitlines()[-1]))


def _pack(folder: Path, path: Path, waiting: Callable[[], None]) -> None:
    for old in path.parent.iterdir():
        with suppress(OSError):  # Another process has removed it, or on Windows has it mapped.
            if old.stem != path.stem and time.time() - old.stat().st_mtime > _SECONDS_KEPT_UNUSED:
                old.unlink()
    partial = path.with_suffix(".partial")
    try:
        outcome = _run_packer(folder, partial, waiting)
        if "error" in outcome:
            raise CaveatError(outcome["error"])
        if "refusal" in outcome:
            path.with_suffix(".refusal").write_text(outcome["refusal"], "utf-8")
        else:
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _stored(path: Path) -> PackedModel | None:
    with suppress(FileNotFoundError):
        raise Refused(path.with_suffix(".refusal").read_text("utf-8", "replace"))
    with suppress(OSError):  # Its time says when it was last used. A read-only cache keeps it anyway.
        os.utime(path)
    return read_packed(path)


def _pack_alone(folder: Path, path: Path, waiting: Callable[[], None]) -> PackedModel | None:
    """Editors start several servers at once, and only the first of them packs."""
    from filelock import FileLock, Timeout

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path.with_suffix(".lock"), timeout=_SECONDS_BETWEEN_LOOKS)
    while True:
        waiting()
        with suppress(Timeout), lock:
            if packed := _stored(path):
                return packed
            _pack(folder, path, waiting)
            return _stored(path)


def packed_model(folder: Path, kernel: Kernel, waiting: Callable[[], None]) -> PackedModel:
    """`waiting` is called again and again while it is packed, and an exception from it stops that."""
    try:
        path = packed_path(folder, kernel)
        packed = _stored(path) or _pack_alone(folder, path, waiting)
    except OSError as error:
        raise NoFastPath(f"cannot pack it into {cache_folder()} ({error.strerror})") from error
    if packed is None:
        raise NoFastPath(f"its packed file {path} cannot be read")
    return packed
