"""Find a checkpoint's packed file in the user's cache, and have it made the first time.

Packing needs torch and transformers, so it runs in a child process, whose memory goes back when it ends.

Beside each packed file lies a note of the stamp with which it was last verified. A file with another stamp is
verified before it is used. Any other is verified on a thread, while the first prompt is read.
"""

import hashlib
import json
import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from caveat.core.checksums import MappedFile, is_intact, read_sealed, sealed, stamp_of
from caveat.core.errors import CaveatError
from caveat.core.llm.backends.cpu.build import source_digest
from caveat.core.llm.backends.cpu.library import Kernel
from caveat.core.llm.backends.cpu.packed_file import FORMAT, PackedModel, read_packed
from caveat.core.llm.identity import file_stamps, fingerprint
from caveat.core.storage import cache_folder, make_private, write_atomically

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LOOKS = 0.1
_SECONDS_KEPT_UNUSED = 30 * 24 * 3600


class NoFastPath(Exception):
    """The kernel cannot run this model, but torch may. The message says why."""


class Refused(NoFastPath):
    """The model is not what its row in families.py describes, so only transformers is trusted with it."""


def packed_path(folder: Path, kernel: Kernel) -> Path:
    """Its name changes with any file of the checkpoint, and with the kernel's build."""
    digest = hashlib.sha256(ascii((FORMAT, source_digest(), file_stamps(folder))).encode()).hexdigest()[:12]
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


def _note_of(path: Path) -> Path:
    """It holds the stamp with which the file was last verified. Its time says when the file was last used."""
    return path.with_suffix(".verified")


def _pack(folder: Path, path: Path, waiting: Callable[[], None]) -> None:
    for old in path.parent.iterdir():
        with suppress(OSError):  # Another process has removed it, or on Windows has it mapped.
            used = max(file.stat().st_mtime for file in (old, _note_of(old)) if file is old or file.exists())
            if old.stem != path.stem and time.time() - used > _SECONDS_KEPT_UNUSED:
                old.unlink()
    partial = path.with_suffix(".partial")
    try:
        outcome = _run_packer(folder, partial, waiting)
        if "error" in outcome:
            raise CaveatError(outcome["error"])
        if "refusal" in outcome:
            write_atomically(path.with_suffix(".refusal"), sealed(outcome["refusal"].encode()))
        else:
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _stored(path: Path, verify: bool) -> PackedModel | None:
    if refusal := read_sealed(path.with_suffix(".refusal")):
        raise Refused(refusal.decode())
    stamp, note = ascii(stamp_of(path)).encode(), _note_of(path)
    noted = read_sealed(note) == stamp
    if (verify or not noted) and not is_intact(path):
        return None
    try:
        if noted:
            os.utime(note)
        else:
            write_atomically(note, sealed(stamp))
    except (CaveatError, OSError) as error:  # A read-only cache still serves.
        log.info("cannot note that %s was verified: %s", path, error)
    return read_packed(path)


def _verify(file: MappedFile) -> None:
    """A failing disk changes no stamp. Without its note, the next start verifies the file before using it."""
    if not file.is_intact():
        try:
            _note_of(file.path).unlink(missing_ok=True)
        except OSError as error:
            log.warning("cannot note that %s is damaged: %s", file.path, error)


def _pack_alone(
    folder: Path, path: Path, waiting: Callable[[], None], damaged: Callable[[], object]
) -> PackedModel | None:
    """Editors start several servers at once, and only the first of them packs."""
    from filelock import FileLock, Timeout

    make_private(path.parent)
    lock = FileLock(path.with_suffix(".lock"), timeout=_SECONDS_BETWEEN_LOOKS)
    while True:
        waiting()
        with suppress(Timeout), lock:
            if packed := _stored(path, verify=True):
                return packed
            if path.exists():
                damaged()
            _pack(folder, path, waiting)
            return _stored(path, verify=True)


def packed_model(
    folder: Path,
    kernel: Kernel,
    waiting: Callable[[], None],
    damaged: Callable[[], object],
    verify: bool = False,
) -> PackedModel:
    """`waiting` is called again and again while it is packed, and an exception from it stops that.

    `damaged` is called before a damaged file is replaced. With `verify`, all of the file is verified first.
    """
    try:
        path = packed_path(folder, kernel)
        packed = _stored(path, verify) or _pack_alone(folder, path, waiting, damaged)
    except OSError as error:
        raise NoFastPath(f"cannot pack it into {cache_folder()} ({error.strerror})") from error
    if packed is None:
        raise NoFastPath(f"its packed file {path} cannot be read")
    threading.Thread(target=_verify, args=(packed.file,), name="verify").start()
    return packed
