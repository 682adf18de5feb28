"""Install the packages that the evidence is measured on, and ask the oracle about them."""

import json
import subprocess
import venv
from pathlib import Path
from typing import Any

# No detector was fitted on these, and no rule of the evidence was made on them.
HELD_OUT = {
    "aiohttp": "aiohttp==3.14.5",
    "celery": "celery==5.7.0",
    "coverage": "coverage==7.18.0",
    "docx": "python-docx==1.2.0",
    "git": "GitPython==3.2.1",
    "isort": "isort==9.0.2",
    "pylint": "pylint==4.2.1",
    "_pytest": "pytest==9.2.0",
    "trio": "trio==0.35.0",
    "werkzeug": "Werkzeug==3.1.9",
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
