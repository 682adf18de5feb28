"""Compile the kernel. setup.py runs this when the package is built, so it imports nothing of Caveat's.

The kernel needs no C library, so one compiler, `ziglang` from PyPI, builds it for every system.
"""

import hashlib
import platform
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

SOURCES = Path(__file__).with_name("kernel")
SHIPPED = Path(__file__).with_name("lib")
ZIG = (sys.executable, "-P", "-m", "ziglang", "cc")

_AVX2 = ("-mavx2", "-mfma", "-mf16c")
_AVX512 = (*_AVX2, "-mavx512f", "-mavx512bw", "-mavx512vnni")
# For each processor, its instruction sets and their flags, the fastest first.
INSTRUCTION_SETS: dict[str, dict[str, tuple[str, ...]]] = {
    "x86_64": {
        "amx": (*_AVX512, "-mamx-tile", "-mamx-int8"),
        "avx512vnni": _AVX512,
        "avxvnni": (*_AVX2, "-mavxvnni"),
        "avx2": _AVX2,
    },
    "aarch64": {
        "i8mm": ("-mcpu=generic+dotprod+i8mm",),
        "dotprod": ("-mcpu=generic+dotprod",),
        "neon": ("-mcpu=generic",),
    },
}
# For each system: the end of zig's name for it, and a library's suffix.
_SYSTEMS = {
    "linux": ("linux-gnu", ".so"),
    "macos": ("macos.11.0", ".dylib"),
    "windows": ("windows-gnu", ".dll"),
}
_FLAGS = ("-O2", "-shared", "-fPIC", "-ffreestanding", "-fno-math-errno", "-fno-stack-protector")


class BuildError(Exception):
    pass


@cache
def source_digest() -> str:
    """It is the same whichever line ends git checked the files out with."""
    texts = (path.read_text("utf-8") for path in sorted(SOURCES.glob("*.[ch]")))
    return checksum("".join(texts).encode())


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


@dataclass(frozen=True)
class Target:
    system: str
    processor: str
    instructions: str

    def file_name(self, content: str) -> str:
        """It holds the checksums of the sources and of the file, so a stale or damaged one is known."""
        parts = self.system, self.processor, self.instructions, source_digest(), content
        return "-".join(parts) + _SYSTEMS[self.system][1]


def all_targets() -> Iterator[Target]:
    for system in _SYSTEMS:
        for processor, sets in INSTRUCTION_SETS.items():
            # No Mac has AVX-VNNI, and macOS does not show that AVX-512 is usable until it has been used.
            names = ["avx2"] if (system, processor) == ("macos", "x86_64") else sets
            yield from (Target(system, processor, name) for name in names)


def own_targets() -> list[Target]:
    """Those for this Python, the fastest first. On Windows, one for x86-64 may be emulated on Arm."""
    system = {"darwin": "macos", "win32": "windows"}.get(sys.platform, sys.platform)
    machine = ("arm64" if "ARM64" in sys.version else "amd64") if system == "windows" else platform.machine()
    processor = {"amd64": "x86_64", "arm64": "aarch64"}.get(machine, machine) if sys.maxsize > 2**32 else ""
    return [target for target in all_targets() if (target.system, target.processor) == (system, processor)]


def compile_kernel(target: Target, compiler: Sequence[str] = ZIG) -> bytes:
    """Another compiler than zig's builds for its own system only."""
    zig_system, suffix = _SYSTEMS[target.system]
    command = [*compiler, *_FLAGS, *INSTRUCTION_SETS[target.processor][target.instructions]]
    if compiler == ZIG:
        command += ["-target", f"{target.processor}-{zig_system}", "-nostdlib", "-s"]
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "kernel" + suffix)
        command += [str(SOURCES / "forward.c"), "-o", str(output)]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, cwd=folder, check=False)
        if done.returncode:
            lines = done.stderr.decode(errors="replace").splitlines()
            cause = next((line for line in lines if "error" in line), f"status {done.returncode}")
            raise BuildError(f"{Path(compiler[0]).name} failed for {target.instructions}: {cause}")
        return output.read_bytes()


def build_into(folder: Path, targets: Sequence[Target]) -> None:
    """The folder then holds these libraries, and no others."""
    with ThreadPoolExecutor(4) as pool:
        libraries = list(pool.map(compile_kernel, targets))
    folder.mkdir(parents=True, exist_ok=True)
    for old in folder.iterdir():
        old.unlink()
    for target, library in zip(targets, libraries, strict=True):
        (folder / target.file_name(checksum(library))).write_bytes(library)
