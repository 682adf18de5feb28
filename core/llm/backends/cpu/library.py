"""Load the builds of the kernel that this processor can run."""

import ctypes
import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from caveat.core.errors import CaveatError
from caveat.core.llm.backends.cpu import build, structs
from caveat.core.storage import cache_folder, write_atomically


@dataclass(frozen=True)
class Kernel:
    library: ctypes.CDLL
    instructions: str
    layout: structs.Layout
    yield_core: int  # the address of the system's function that lets another thread run


def _compiler() -> Sequence[str]:
    named = shlex.split(os.environ.get("CC", ""), posix=os.name == "posix")
    if not named and find_spec("ziglang"):
        return build.ZIG
    for command in [named] if named else [["cc"], ["gcc"], ["clang"]]:
        if shutil.which(command[0]):
            return command
    raise CaveatError(
        "the kernel is missing or damaged, and no C compiler can rebuild it: install Caveat again"
    )


def _whole_file(target: build.Target) -> Path:
    """The shipped library; or, if that is missing or damaged, one that is built again into the cache."""
    rebuilt = cache_folder() / "kernels"
    for folder in (build.SHIPPED, rebuilt):
        for path in folder.glob(target.file_name("*")):
            if path.name == target.file_name(build.checksum(path.read_bytes())):
                return path
    library = build.compile_kernel(target, _compiler())
    write_atomically(path := rebuilt / target.file_name(build.checksum(library)), library)
    return path


def _system_functions(target: build.Target) -> tuple[ctypes.c_void_p, ctypes.c_void_p]:
    """The one that yields the core, and the one that `supported` in processor.h asks."""
    if sys.platform == "win32":
        system, names = ctypes.WinDLL("kernel32"), ("SwitchToThread", "IsProcessorFeaturePresent")
    else:
        on_arm = "sysctlbyname" if target.system == "macos" else "getauxval"
        system, names = (
            ctypes.CDLL(None),
            ("sched_yield", on_arm if target.processor == "aarch64" else "syscall"),
        )
    yield_core, ask = (ctypes.cast(system[name], ctypes.c_void_p) for name in names)
    return yield_core, ask


def kernel_from(library: ctypes.CDLL, target: build.Target) -> Kernel:
    layout = structs.Layout()
    library.describe(ctypes.byref(layout))
    structs.check(layout)
    return Kernel(library, target.instructions, layout, _system_functions(target)[0].value or 0)


def load_kernel(target: build.Target) -> Kernel | None:
    """None if the processor lacks its instructions."""
    library = ctypes.CDLL(str(_whole_file(target)))
    return kernel_from(library, target) if library.supported(_system_functions(target)[1]) else None


@cache
def kernels() -> list[Kernel] | str:
    """The builds that can run on this machine, the fastest first; or why there is none."""
    found: list[Kernel] = []
    cause = "the kernel needs Linux, macOS or Windows, and a 64-bit processor with AVX2 or NEON"
    for target in build.own_targets():
        try:
            found += filter(None, [load_kernel(target)])
        except (CaveatError, build.BuildError, OSError, ValueError) as error:
            cause = str(error)  # An old compiler may still build one of the slower ones.
    return found or cause
