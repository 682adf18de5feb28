"""Install the packages that the evidence is measured on, and ask the oracle about them."""

import json
import subprocess
import venv
from pathlib import Path
from typing import Any

# No detector was fitted on these, and no rule of the evidence was made on them.
HELD_OUT = {
    "babel": "babel==2.19.0",
    "docutils": "docutils==0.23.2",
    "falcon": "falcon==4.4.0",
    "fsspec": "fsspec==2026.9.0",
    "kombu": "kombu==5.7.0",
    "openpyxl": "openpyxl==3.1.5",
    "prompt_toolkit": "prompt_toolkit==3.0.53",
    "redis": "redis==8.2.1",
    "urllib3": "urllib3==2.8.1",
    "websockets": "websockets==17.4",
}


def environment(folder: Path) -> Path:
    """Its interpreter."""
    python = folder.absolute() / "bin" / "python"
    if not python.exists():
        venv.create(folder, with_pip=True, symlinks=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *HELD_OUT.values()], check=True)
    return python


def files_of(package: str, python: Path) -> dict[str, list[dict[str, Any]]]:
    """The path of each module that imports, with its sites."""
    kept = python.parents[1] / f"{package}.json"
    if not kept.exists():
        command = [python, "-I", Path(__file__).with_name("oracle.py"), package]
        kept.write_bytes(subprocess.run(command, capture_output=True, check=True).stdout)
    return json.loads(kept.read_bytes())
