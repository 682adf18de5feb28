"""Install Caveat into a virtual environment of its own. The editors and `./run` all come here.

python install.py ENVIRONMENT PIP_ARGUMENT...
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

TORCH = "torch==2.13.0"  # the release that the tests run on
CPU_BUILDS = "https://download.pytorch.org/whl/cpu"


def wants_cpu_index(pip: list[str]) -> bool:
    """On Linux the usual torch brings gigabytes of CUDA. A pip with sources of its own is left to them."""
    if sys.platform != "linux" or shutil.which("nvidia-smi"):
        return False
    configured = subprocess.run([*pip, "config", "list"], capture_output=True, text=True, check=False).stdout
    return "index-url" not in configured and "find-links" not in configured


def main(environment: Path, arguments: list[str]) -> int:
    if sys.hexversion < 0x030B0000:
        sys.exit(f"Caveat needs Python 3.11 or newer, and {sys.executable} is {sys.version.split()[0]}")
    scripts = environment / ("Scripts" if os.name == "nt" else "bin")
    if not shutil.which("pip", path=scripts):
        print("Creating the environment", flush=True)
        try:
            venv.create(environment, with_pip=True, symlinks=os.name != "nt")
        except (OSError, subprocess.CalledProcessError) as error:
            sys.exit(
                f"cannot create {environment} ({error}); Debian and Ubuntu need the package python3-venv"
            )
    pip = [str(scripts / "python"), "-m", "pip"]
    # Python compiles the modules that are used, which are a small part of torch and transformers.
    install = [*pip, "install", "--quiet", "--disable-pip-version-check", "--no-compile"]
    print("Installing torch", flush=True)
    sources = [["--index-url", CPU_BUILDS], []] if wants_cpu_index(pip) else [[]]
    # Where none has this release, the next step picks one that suits the platform.
    if all(subprocess.call([*install, TORCH, *source], stderr=subprocess.DEVNULL) for source in sources):
        print(f"{TORCH} could not be installed here, so pip chooses another release", flush=True)
    print("Installing Caveat and its libraries", flush=True)
    if arguments[-1].endswith(".whl"):  # pip would keep another build of the same version
        subprocess.run([*pip, "uninstall", "--yes", "caveat"], capture_output=True, check=False)
    return subprocess.call([*install, *arguments])


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
