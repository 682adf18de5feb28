"""Install the packages that the evidence is measured on, and ask the oracle about them."""

import json
import subprocess
import venv
from pathlib import Path
from typing import Any

# No rule of the evidence was made on these, and no detector was fitted on them.
HELD_OUT = {
    "jinja2": "jinja2==3.1.6",
    "litestar": "litestar==2.25.0",
    "loguru": "loguru==0.8.0",
    "mkdocs": "mkdocs==1.6.1",
    "networkx": "networkx==3.6.1",
    "textual": "textual==8.2.8",
    "tornado": "tornado",
    "dulwich": "dulwich",
    "alembic": "alembic",
    "paramiko": "paramiko",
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
