"""Run a command within limits on time, memory and output, and off the network where the system allows."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from caveat.core.errors import CaveatError

_MOST_OUTPUT = 10_000_000  # bytes, in any file
_KEPT_OUTPUT = 20_000
# The limit on processor time ends the command even when the trainer is killed first.
_LIMITED = """
import os, resource, sys
for name, most in zip(("CPU", "AS", "FSIZE"), map(int, sys.argv[1:4])):
    try:
        most and resource.setrlimit(getattr(resource, "RLIMIT_" + name), (most, most))
    except ValueError:
        pass
os.execvp(sys.argv[4], sys.argv[4:])
"""
_OFFLINE = (
    ("unshare", "--map-root-user", "--net", "--pid", "--kill-child"),
    ("unshare", "--map-root-user", "--net"),
    ("sandbox-exec", "-p", "(version 1) (allow default) (deny network*)"),
)


@dataclass(frozen=True)
class Ending:
    status: int | None  # None where it ran out of time
    output: str  # its end


@cache
def offline() -> tuple[str, ...]:
    """What to put before a command to take the network from it. Empty where nothing here can."""
    for prefix in _OFFLINE:
        if (
            shutil.which(prefix[0])
            and not subprocess.run([*prefix, "true"], capture_output=True, check=False).returncode
        ):
            return prefix
    return ()


def check_system() -> None:
    if os.name != "posix":
        raise CaveatError("running tests needs Linux or macOS, where their time and memory can be limited")


def run_limited(command: Sequence[str], folder: Path, seconds: int, memory: int) -> Ending:
    """`memory` is in bytes; 0 leaves it to the command. The user's environment is kept from it."""
    environment = {name: os.environ[name] for name in ("PATH", "JAVA_HOME") if name in os.environ}
    environment |= {"HOME": str(folder), "TMPDIR": str(folder), "LC_ALL": "C.UTF-8", "PYTHONHASHSEED": "0"}
    environment |= {"OPENBLAS_NUM_THREADS": "1"}
    limits = map(str, (2 * seconds, memory, _MOST_OUTPUT))
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen(
            [*offline(), sys.executable, "-ISc", _LIMITED, *limits, *command],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            status: int | None = child.wait(seconds)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()
        output.seek(max(output.seek(0, os.SEEK_END) - _KEPT_OUTPUT, 0))
        return Ending(status, output.read().decode(errors="replace"))
