"""Install the packages that the evidence is measured on, and ask the oracle about them."""

import json
import subprocess
import venv
from pathlib import Path
from typing import Any

# No detector was fitted on these, and no rule of the evidence was made on them.
HELD_OUT = {
    "aio_pika": "aio-pika==10.2.1",
    "bs4": "beautifulsoup4==4.15.0",
    "caldav": "caldav==3.7.0",
    "can": "python-can==4.6.1",
    "cherrypy": "CherryPy==18.10.0",
    "cleo": "cleo==2.1.0",
    "cmd2": "cmd2==4.4.5",
    "docker": "docker==7.2.0",
    "doit": "doit==0.37.0",
    "fabric": "fabric==3.2.3",
    "flake8": "flake8==7.5.0",
    "h2": "h2==4.4.1",
    "html5lib": "html5lib==1.1",
    "icalendar": "icalendar==7.3.3",
    "imapclient": "IMAPClient==4.1.0",
    "kazoo": "kazoo==2.11.0",
    "lark": "lark==1.3.1",
    "libtmux": "libtmux==0.62.0",
    "mako": "Mako==1.4.3",
    "mutagen": "mutagen==1.48.1",
    "nats": "nats-py==2.17.0",
    "ncclient": "ncclient==0.7.1",
    "oauthlib": "oauthlib==4.0.1",
    "pymysql": "PyMySQL==1.2.4",
    "rope": "rope==1.16.0",
    "rq": "rq==3.1.0",
    "serial": "pyserial==3.5",
    "waitress": "waitress==3.0.2",
    "wtforms": "WTForms==3.3.2",
    "zeep": "zeep==5.0.0",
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
