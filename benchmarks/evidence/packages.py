"""Install the packages that the evidence is measured on, and ask the oracle about them."""

import json
import subprocess
import tempfile
import venv
from pathlib import Path
from typing import Any

from caveat.core.files.listing import names_in
from caveat.core.syntax.languages import of_file
from recipes.fetch_corpus import apt_for_sources, download, members

# No detector was fitted on these, and no rule of the evidence was made on them.
HELD_OUT = {
    "arpeggio": "arpeggio==2.0.3",
    "asgiref": "asgiref==3.14.0",
    "bleach": "bleach==6.4.0",
    "cerberus": "cerberus==1.3.8",
    "diskcache": "diskcache==5.6.4",
    "engineio": "python-engineio==4.16.1",
    "gitdb": "gitdb==4.0.12",
    "graphviz": "graphviz==0.21",
    "hyperlink": "hyperlink==21.0.0",
    "jmespath": "jmespath==1.1.0",
    "jsonschema": "jsonschema==4.26.0",
    "jwt": "PyJWT==2.15.1",
    "keyring": "keyring==25.7.0",
    "mido": "mido==1.3.3",
    "omegaconf": "omegaconf==2.4.0",
    "pymemcache": "pymemcache==4.0.0",
    "reportlab": "reportlab==5.2.0",
    "stevedore": "stevedore==5.10.0",
    "tablib": "tablib==3.10.0",
    "traitlets": "traitlets==5.16.1",
    "voluptuous": "voluptuous==0.16.0",
    "webassets": "webassets==3.0.0",
    "wsproto": "wsproto==1.3.2",
    "yapf": "yapf==0.43.0",
}
# The same holds for these, which are fetched whole, with none of their dependencies.
OTHERS = {
    "typescript": (
        "mongodb=8.0.0",
        "@grpc/grpc-js=1.14.7",
        "@supabase/auth-js=2.120.1",
        "maplibre-gl=6.23.1",
        "matrix-js-sdk=43.0.0",
    ),
    "javascript": ("fastify=5.12.10", "undici=8.14.1", "knex=3.3.0", "svgo=4.1.0"),
    "go": (
        "golang-github-ulikunitz-xz=0.5.6-2",
        "golang-github-lib-pq=1.10.7-2",
        "golang-github-shopspring-decimal=1.2.0-2",
        "golang-github-pelletier-go-toml=1.9.4-1",
        "golang-github-klauspost-compress=1.15.12+ds1-3",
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
