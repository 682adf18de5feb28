"""Install the packages that the evidence is measured on, and ask the oracle about them."""

import json
import subprocess
import venv
from pathlib import Path
from typing import Any

# No detector was fitted on these, and no rule of the evidence was made on them.
HELD_OUT = {
    "invoke": "invoke==3.0.3",
    "kafka": "kafka-python==3.0.13",
    "mistune": "mistune==3.4.0",
    "pymongo": "pymongo==4.20.3",
    "pyramid": "pyramid==2.1",
    "sanic": "sanic==25.12.1",
    "sqlalchemy": "SQLAlchemy==2.1.10",
    "virtualenv": "virtualenv==21.19.0",
    "watchdog": "watchdog==7.1.1",
    "xlsxwriter": "XlsxWriter==3.3.7",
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
