"""Find a checkpoint's packed file in the user's cache, and have it made the first time.

Packing needs torch and transformers, so it runs in a child process, whose memory goes back when it ends. So
does the check of each build of the kernel, where a wrong instruction cannot end the server.

Beside each packed file lies a note of the stamp with which it was last verified. A file with another stamp is
verified before it is used. Any other is verified on a thread, while the first prompt is read.
"""

import json
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from caveat.core.checksums import MappedFile, digest, is_intact, read_sealed, sealed, stamp_of
from caveat.core.errors import CaveatError
from caveat.core.llm.backends.cpu.build import source_digest
from caveat.core.llm.backends.cpu.library import Kernel
from caveat.core.llm.backends.cpu.packed_file import FORMAT, PackedModel, read_packed
from caveat.core.llm.identity import file_stamps, fingerprint
from caveat.core.requests import AUTO
from caveat.core.storage import cache_folder, delete_unused, make_private, write_atomically

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LOOKS = 0.1


class NoFastPath(Exception):
    """The kernel cannot run this model, but torch may. The message says why."""


class Refused(NoFastPath):
    """The model is not what its row in families.py describes, so only transformers is trusted with it."""


def packed_path(folder: Path, format_name: str = AUTO) -> Path:
    """Its name changes with any file of the checkpoint. It serves every processor."""
    return (
        cache_folder()
        / "models"
        / f"{fingerprint(folder)}-{format_name}-{digest(FORMAT, file_stamps(folder))[:12]}.packed"
    )


def verdict_path(path: Path, kernel: Kernel) -> Path:
    """It holds why this build failed the check on this packed file, or nothing if it passed."""
    return path.with_suffix(f".{kernel.instructions}-{source_digest()}")


def _refusal_path(path: Path) -> Path:
    return path.with_suffix(f".refusal-{source_digest()}")


def _run(module: str, arguments: Sequence[object], waiting: Callable[[], None]) -> dict[str, str]:
    # -P and the folder keep the user's files off its import path.
    command = [sys.executable, "-P", "-m", f"{__package__}.{module}", *arguments]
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
        raise NoFastPath(f"{'packing' if module == 'packer' else 'checking'} it failed ({cause})")
    return dict(json.loads(output.splitlines()[-1]))


def _note_of(path: Path) -> Path:
    """It holds the stamp with which the file was last verified. Its time says when the file was last used."""
    return path.with_suffix(".verified")


def _pack(folder: Path, path: Path, format_name: str, waiting: Callable[[], None]) -> None:
    delete_unused(path.parent.glob("*.verified"))
    delete_unused(
        old for old in path.parent.iterdir() if old.stem != path.stem and not _note_of(old).exists()
    )
    partial = path.with_suffix(".partial")
    try:
        outcome = _run("packer", (folder.absolute(), partial, format_name), waiting)
        if "error" in outcome:
            raise CaveatError(outcome["error"])
        if "refusal" in outcome:
            write_atomically(_refusal_path(path), sealed(outcome["refusal"].encode()))
        else:
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _stored(path: Path, verify: bool) -> PackedModel | None:
    if refusal := read_sealed(_refusal_path(path)):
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
    folder: Path, path: Path, format_name: str, waiting: Callable[[], None], damaged: Callable[[], object]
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
            _pack(folder, path, format_name, waiting)
            return _stored(path, verify=True)


def _first_that_passes(
    path: Path, kernels: Sequence[Kernel], threads: int, waiting: Callable[[], None]
) -> Kernel:
    """A check that could not be finished is not noted, so the next start tries it again."""
    failures: list[NoFastPath] = []
    for kernel in kernels:
        try:
            if (verdict := read_sealed(verdict_path(path, kernel))) is None:
                verdict = (
                    _run("agreement", (path, kernel.instructions, threads), waiting)
                    .get("refusal", "")
                    .encode()
                )
                try:
                    write_atomically(verdict_path(path, kernel), sealed(verdict))
                except CaveatError as error:  # A read-only cache still serves.
                    log.info("cannot note that %s was checked: %s", path, error)
            if not verdict:
                return kernel
            failures.append(Refused(verdict.decode()))
        except NoFastPath as error:
            failures.append(error)
        log.info("the kernel for %s is not used: %s", kernel.instructions, failures[-1])
    raise failures[-1]


def packed_model(
    folder: Path,
    format_name: str,
    kernels: Sequence[Kernel],
    threads: int,
    waiting: Callable[[], None],
    damaged: Callable[[], object],
    verify: bool = False,
) -> tuple[PackedModel, Kernel]:
    """With the first of the kernels that passes the check on it.

    `waiting` is called again and again while it is packed or checked, and an exception from it stops that.
    `damaged` is called before a damaged file is replaced. With `verify`, all of the file is verified first.
    """
    try:
        path = packed_path(folder, format_name)
        verify = verify or not verdict_path(path, kernels[0]).exists()  # Damage must not count against it.
        packed = _stored(path, verify) or _pack_alone(folder, path, format_name, waiting, damaged)
    except OSError as error:
        raise NoFastPath(f"cannot pack it into {cache_folder()} ({error.strerror})") from error
    if packed is None:
        raise NoFastPath(f"its packed file {path} cannot be read")
    kernel = _first_that_passes(path, kernels, threads, waiting)
    threading.Thread(target=_verify, args=(packed.file,), name="verify").start()
    return packed, kernel
