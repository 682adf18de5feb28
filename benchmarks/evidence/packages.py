"""Install the packages that the evidence is measured on, and ask the oracle about them."""

import json
import subprocess
import venv
from pathlib import Path
from typing import Any

# No detector was fitted on these, and no rule of the evidence was made for their invented names.
FOR_INVENTED_NAMES = {
    "jinja2": "jinja2==3.1.6",
    "litestar": "litestar==2.25.0",
    "loguru": "loguru==0.8.0",
    "mkdocs": "mkdocs==1.6.1",
    "networkx": "networkx==3.6.1",
    "textual": "textual==8.2.8",
    "tornado": "tornado==6.6.2",
    "dulwich": "dulwich==1.2.22",
    "alembic": "alembic==1.20.1",
    "paramiko": "paramiko==5.1.0",
}
# Rules against false alarms were made on those, so they are counted on others.
FOR_FALSE_ALARMS = {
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
        packages = (FOR_INVENTED_NAMES | FOR_FALSE_ALARMS).values()
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
    return python


def files_of(package: str, python: Path) -> dict[str, list[dict[str, Any]]]:
    """The path of each module that imports, with its sites."""
    kept = python.parents[1] / f"{package}.json"
    if not kept.exists():
        command = [python, "-I", Path(__file__).with_name("oracle.py"), package]
        kept.write_bytes(subprocess.run(command, capture_output=True, check=True).stdout)
    return json.loads(kept.read_bytes())
