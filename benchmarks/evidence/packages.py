"""Install the packages that the evidence is measured on, and ask the oracle about them."""

import json
import subprocess
import tempfile
import venv
from pathlib import Path
from typing import Any

from caveat.core.files.walk import names_in
from caveat.core.syntax.languages import of_file
from recipes.fetch_corpus import apt_for_sources, download, members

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

# The same holds for these, which are fetched whole, with none of their dependencies.
OTHERS = {
    "typescript": (
        "zod=4.6.7",
        "hls.js=1.7.5",
        "@trpc/server=11.25.2",
        "@tanstack/query-core=5.108.9",
        "prosemirror-view=1.44.4",
    ),
    "javascript": ("fastify=5.12.10", "undici=8.14.1", "knex=3.3.0", "svgo=4.1.0"),
    "go": (
        "golang-github-yuin-goldmark=1.5.4-1",
        "golang-toml=1.2.0-2",
        "golang-github-google-go-cmp=0.5.9-1",
        "golang-github-emirpasic-gods=1.12.0-2",
        "golang-blackfriday-v2=2.1.0-1",
        "golang-github-spf13-pflag=1.0.6~git20210604-d5e0c0615ace-1",
        "golang-github-gorilla-websocket=1.5.0-2",
        "golang-github-go-sql-driver-mysql=1.5.0-2",
    ),
    "java": (
        "jsoup=1.15.3-1",
        "commons-io=2.11.0-2",
        "opencsv=5.2-1",
        "hikaricp=2.7.9-1",
        "javapoet=1.13.0-1",
        "zxing=3.4.1+ds-1",
    ),
}


def sources_of(package: str, language: str, folder: Path) -> list[Path]:
    """`package` is NAME=VERSION, from npm or else from Debian's sources."""
    name, _, version = package.partition("=")
    target = folder.absolute() / name.lstrip("@").replace("/", "-")
    if not target.exists():
        with tempfile.TemporaryDirectory() as scratch:
            registry = "npm" if language.endswith("script") else "debian"
            apt = apt_for_sources(Path(scratch)) if registry == "debian" else []
            for path, data in members(download(registry, name, version, Path(scratch), apt)):
                if not {"..", "/"} & {*path.parts}:
                    (target / path).parent.mkdir(parents=True, exist_ok=True)
                    (target / path).write_bytes(data)
    paths = (target / name for name in names_in(target) if not name.endswith((".d.ts", ".d.cts", ".d.mts")))
    own = (path for path in paths if language != "typescript" or "src" in path.relative_to(target).parts)
    return [path for path in own if of_file(path).name == language and "testdata" not in path.parts]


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
