"""The wheel on Windows under Wine, and on Arm under QEMU, each with a Python of its own from conda-forge.

They need micromamba, and Debian's wine, wine64, qemu-user and libc6-arm64-cross.
"""

import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from caveat import core
from caveat.core.checksums import sealed
from caveat.core.llm.backends.cpu.packer import pack
from caveat.core.llm.hub import fetch
from support import SMALL_MODEL
from support.editor import Editor, gone, until

pytestmark = pytest.mark.long

ROOT = Path(__file__).parents[1]
CODE = "import math\n\n\ndef area(radius):\n    return math."
NOT_FOR_SERVING = ("torch", "transformers", "scikit-learn", "scipy")
# For each: conda's name for it, pip's names, the emulator, the interpreter, and where its packages go.
SYSTEMS = {
    "windows": ("win-64", ["win_amd64"], ["wine"], "python.exe", "Lib/site-packages"),
    "arm": (
        "linux-aarch64",
        [f"manylinux_2_{minor}_aarch64" for minor in (17, 24, 27, 28)] + ["manylinux2014_aarch64"],
        ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"],
        "bin/python3.11",
        "lib/python3.11/site-packages",
    ),
}
DESCRIBE = """
import json, pathlib, sys
from caveat.core.llm.backends.cpu import library, pack_cache
kernel, path = library.kernels()[0], pack_cache.packed_path(pathlib.Path(sys.argv[1]))
print(json.dumps([sys.platform, kernel.instructions, path.name, pack_cache.verdict_path(path, kernel).name]))
"""
# Rust programs such as tokenizers ask Windows for random bytes through a library that Wine 8 lacks.
RANDOM_BYTES = """
unsigned char SystemFunction036(void *, unsigned long);
__declspec(dllexport) int ProcessPrng(void *to, long long size) { return SystemFunction036(to, size); }
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def installed(system, wheel, prefix):
    """The command that starts the system's Python, which has Caveat but no torch."""
    platform, tags, emulator, python, packages = SYSTEMS[system]
    create = ["micromamba", "create", "-qy", "-p", prefix, "--platform", platform, "-c", "conda-forge"]
    subprocess.run([*create, "python=3.11"], check=True)
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--target",
        prefix / packages,
        "--only-binary=:all:",
    ]
    install += ["--python-version=3.11", *(f"--platform={tag}" for tag in tags)]
    subprocess.run([*install, *(name for name in needed if not name.startswith(NOT_FOR_SERVING))], check=True)
    subprocess.run([*install, "--no-deps", wheel], check=True)
    if system == "windows":
        shutil.copytree(prefix / packages / "bin", prefix / "Scripts", dirs_exist_ok=True)  # as pip would
        subprocess.run([*install[:5], "--target", prefix / "zig", "ziglang"], check=True)
        (prefix / "random.c").write_text(RANDOM_BYTES)
        build = "cc -target x86_64-windows-gnu -shared random.c -ladvapi32 -o bcryptprimitives.dll"
        subprocess.run([prefix / "zig" / "ziglang" / "zig", *build.split()], cwd=prefix, check=True)
        for library in ("bcryptprimitives.dll", "vcruntime140.dll", "ucrtbase.dll"):  # for pyrefly
            shutil.copy(prefix / library, prefix / "Scripts")
    return [*emulator, str(prefix / python)]


@pytest.mark.parametrize("system", SYSTEMS)
async def test_the_server_writes_and_scores_what_it_does_here(system, wheel, tmp_path, monkeypatch):
    if missing := [name for name in ("micromamba", SYSTEMS[system][2][0]) if not shutil.which(name)]:
        pytest.skip(f"needs {missing[0]}")
    python, model = installed(system, wheel, tmp_path / "python"), fetch(SMALL_MODEL)
    expected = core.complete(CODE, max_lines=1, model=SMALL_MODEL, evidence=False)
    drive = "Z:" if system == "windows" else ""
    monkeypatch.setenv("CAVEAT_CACHE", f"{drive}{tmp_path}/cache")
    monkeypatch.setenv("WINEPREFIX", str(tmp_path / "wine"))
    monkeypatch.setenv("WINEDLLOVERRIDES", "ucrtbase=n,b")  # Wine's own lacks functions that numpy calls.
    monkeypatch.setenv("WINEDEBUG", "-all")
    monkeypatch.chdir(tmp_path)

    described = subprocess.run(
        [*python, "-c", DESCRIBE, f"{drive}{model}"], input=b"", capture_output=True, check=False
    )
    assert described.returncode == 0, described.stderr.decode()
    platform, instructions, name, verdict = json.loads(described.stdout)
    assert platform == "win32" if system == "windows" else instructions == "i8mm"
    (tmp_path / "cache" / "models").mkdir(parents=True)
    assert pack(model, tmp_path / "cache" / "models" / name) is None
    if system == "arm":  # QEMU's Python cannot start another, which the check needs.
        (tmp_path / "cache" / "models" / verdict).write_bytes(sealed(b""))

    editor = Editor()
    settings = {"model": f"{drive}{model}", "maxLines": 1, "device": "cpu", "evidence": system == "windows"}
    await editor.launch([*python, "-m", "caveat.cli", "serve"], settings)
    try:
        editor.open(CODE + "‸")
        (item,) = await editor.request()
        (line,) = item.command.arguments[0]["lines"]
        assert item.insert_text == expected.text
        # AVX2 rounds its inputs otherwise than Arm, and each is some points from float32.
        assert line["risk"] == pytest.approx(expected.lines[0].risk, abs=0.1)
        assert editor.messages == []
        if system == "windows":  # QEMU's Python cannot start another, which evidence needs.
            editor.open("import os\n\nos.path.joinpath('a')\n‸", "paths.py")
            await editor.execute("caveat.check", {"uri": editor.uri})
            assert (2, "joinpath") in await editor.squiggles()
        editor.hang_up()
        await until(lambda: gone([editor.process]))
    finally:
        await editor.close()
