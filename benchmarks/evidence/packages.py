"""Install the packages that the evidence is measured on, and ask the oracle about them."""

import json
import subprocess
import venv
from pathlib import Path
from typing import Any

# No detector was fitted on these, and no rule of the evidence was made on them.
HELD_OUT = {
    "aiosmtplib": "aiosmtplib==5.1.3",
    "amqp": "amqp==5.4.2",
    "blessed": "blessed==1.53.0",
    "cheroot": "cheroot==11.1.2",
    "deepdiff": "deepdiff==9.3.0",
    "dynaconf": "dynaconf==3.3.5",
    "fpdf": "fpdf2==2.9.0",
    "hypercorn": "Hypercorn==0.18.0",
    "mechanize": "mechanize==0.4.10",
    "minio": "minio==7.2.20",
    "netaddr": "netaddr==1.3.0",
    "pydocstyle": "pydocstyle==6.3.0",
    "pyftpdlib": "pyftpdlib==2.2.0",
    "pymodbus": "pymodbus==3.16.3",
    "questionary": "questionary==2.1.1",
    "selenium": "selenium==4.51.0",
    "socketio": "python-socketio==5.20.0",
    "twine": "twine==7.0.0",
    "vcr": "vcrpy==9.4.2",
    "whoosh": "Whoosh==2.7.4",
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
