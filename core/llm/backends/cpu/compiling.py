"""Compile the kernel for this processor, once, and load it."""

import ctypes
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import platformdirs

from caveat.core.errors import CaveatError
from caveat.core.storage import write_atomically

_SOURCES = Path(__file__).parent
_FLAGS = ("-O2", "-shared", "-fPIC")
# Every 64-bit ARM processor has NEON.
_TARGET = ("-march=native",) if platform.machine() == "x86_64" else ()


def _compiler() -> list[str]:
    names = [os.environ["CC"]] if os.environ.get("CC") else ["cc", "gcc", "clang"]
    for command in map(shlex.split, names):
        if os.name == "posix" and command and shutil.which(command[0]):
            return command
    raise CaveatError("it needs Linux or macOS, and a C compiler (cc, gcc, clang, or the one that CC names)")


def _run(command: Sequence[str | Path]) -> bytes:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode:
        lines = done.stderr.decode(errors="replace").splitlines()
        cause = next((line for line in lines if "error" in line), f"status {done.returncode}")
        raise CaveatError(f"{command[0]} failed: {cause.rpartition('error')[2].strip(': ')}")
    return done.stdout


def compiled(target: Sequence[str]) -> ctypes.CDLL:
    command = [*_compiler(), *_FLAGS, *target]
    # The compiler's macros name its version and the processor's instructions: a home folder may be shared.
    digest = hashlib.sha256(_run([*command, "-dM", "-E", "-x", "c", os.devnull]))
    for source in sorted(_SOURCES.glob("*.[ch]")):
        digest.update(source.read_bytes())
    kept = platformdirs.user_cache_path("caveat", False) / f"kernel-{digest.hexdigest()[:20]}.so"
    try:
        return ctypes.CDLL(str(kept))
    except OSError:
        pass  # Missing or damaged.
    with tempfile.TemporaryDirectory() as folder:
        fresh = Path(folder, kept.name)
        _run([*command, _SOURCES / "forward.c", "-o", fresh, "-lm"])
        try:
            write_atomically(kept, fresh.read_bytes())
        except CaveatError:
            kept = fresh  # Then it is compiled at each start.
        return ctypes.CDLL(str(kept))


@cache
def kernel() -> ctypes.CDLL | str:
    """The kernel, or why there is none on this machine."""
    try:
        return compiled(_TARGET)
    except (CaveatError, OSError, ValueError) as error:
        return str(error)
