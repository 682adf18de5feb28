"""Install the packages that the evidence is measured on, and ask the oracle about them."""

import json
import subprocess
import venv
from pathlib import Path
from typing import Any

# No detector was fitted on these, and no rule of the evidence was made on them.
HELD_OUT = {
    "asyncssh": "asyncssh==2.25.0",
    "bandit": "bandit==1.9.4",
    "cookiecutter": "cookiecutter==2.7.1",
    "dramatiq": "dramatiq==2.2.1",
    "gspread": "gspread==6.2.1",
    "huey": "huey==3.5.5",
    "jira": "jira==3.10.5",
    "ldap3": "ldap3==2.9.1",
    "luigi": "luigi==3.8.1",
    "mongoengine": "mongoengine==0.29.3",
    "nbconvert": "nbconvert==7.18.0",
    "nox": "nox==2026.10.20",
    "pelican": "pelican==4.12.0",
    "pptx": "python-pptx==1.0.2",
    "praw": "praw==8.0.3",
    "psycopg": "psycopg[binary]==3.3.11",
    "pygments": "Pygments==2.19.2",
    "pyparsing": "pyparsing==3.3.4",
    "tweepy": "tweepy==4.17.0",
    "webtest": "WebTest==3.0.7",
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
