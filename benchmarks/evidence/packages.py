"""Install the packages that the evidence is measured on, and ask the oracle about them."""

import json
import subprocess
import venv
from pathlib import Path
from typing import Any

# No detector was fitted on these, and no rule of the evidence was made on them.
HELD_OUT = {
    "apispec": "apispec==6.10.1",
    "authlib": "Authlib==1.10.0",
    "beaker": "Beaker==1.14.1",
    "cliff": "cliff==4.17.0",
    "factory": "factory_boy==3.3.3",
    "flask_admin": "Flask-Admin==2.2.1",
    "geopy": "geopy==2.5.0",
    "gitlab": "python-gitlab==9.0.1",
    "gql": "gql==4.4.0",
    "hvac": "hvac==2.4.0",
    "jupyter_client": "jupyter_client==8.10.0",
    "limits": "limits==5.8.0",
    "pdfminer": "pdfminer.six==20260107",
    "pyvisa": "PyVISA==1.16.2",
    "rdflib": "rdflib==7.6.0",
    "responses": "responses==0.26.3",
    "slack_sdk": "slack_sdk==3.53.0",
    "spotipy": "spotipy==2.26.0",
    "supervisor": "supervisor==4.3.0",
    "urwid": "urwid==5.4.0",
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
