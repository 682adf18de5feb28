"""Install the packages that the evidence is measured on, and ask the oracle about them."""

import json
import subprocess
import venv
from pathlib import Path
from typing import Any

# No detector was fitted on these, and no rule of the evidence was made on them.
HELD_OUT = {
    "apscheduler": "APScheduler==3.11.3",
    "astroid": "astroid==4.4.2",
    "dns": "dnspython==2.9.2",
    "gunicorn": "gunicorn==27.0.1",
    "hypothesis": "hypothesis==6.177.3",
    "tqdm": "tqdm==4.70.2",
    "markdown_it": "markdown-it-py==4.4.0",
    "pika": "pika==1.5.2",
    "scrapy": "Scrapy==2.19.0",
    "sphinx": "Sphinx==9.0.4",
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
