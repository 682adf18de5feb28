"""Download the packages of corpus.tsv or another table, and keep their source files in FOLDER.

    python recipes/fetch_corpus.py FOLDER [TABLE]

Needs pip, npm, and the apt of Debian 12 for the Java sources. Nothing is installed or run. A package
from the registry `sdist` is kept whole, with its tests.
"""

import csv
import re
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from urllib.parse import urljoin
from urllib.request import urlopen, urlretrieve

SUFFIXES = {"pypi": {".py"}, "npm": {".js", ".mjs", ".ts"}, "debian": {".java"}}
NOT_THE_AUTHORS = {"dist", "build", "cjs", "esm", "vendor", "_vendor", "locales", "locale", "generated"}


def run(command: list[str], folder: Path) -> str:
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def apt_for_sources(folder: Path) -> list[str]:
    """An apt-get that knows the sources of the system's own mirror, and leaves the system's lists alone."""
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Release: bookworm", "Label: Debian"]
    mirror = run(query, folder).split()[0]
    keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
    (folder / "sources.list").write_text(f"deb-src [signed-by={keyring}] {mirror} bookworm main\n")
    (folder / "lists" / "partial").mkdir(parents=True)
    apt = ["apt-get", "-qq", f"-oDir::Etc::SourceList={folder}/sources.list", "-oDir::Etc::SourceParts=-"]
    apt += [f"-oDir::State::Lists={folder}/lists", f"-oDir::Cache={folder}", "-oAPT::Sandbox::User=root"]
    run([*apt, "update"], folder)
    return apt


def download(registry: str, name: str, version: str, folder: Path, apt: list[str]) -> Path:
    if registry == "sdist":  # pip would run its setup.py.
        page = f"https://pypi.org/simple/{name}/"
        with urlopen(page) as listing:
            link = re.findall(rf'href="([^"#]*-{re.escape(version)}\.tar\.gz)', listing.read().decode())[0]
        return Path(urlretrieve(urljoin(page, link), folder / "source.tar.gz")[0])
    pip = [sys.executable, "-m", "pip", "download", "-qq", "--no-deps", "--only-binary=:all:"]
    command, pattern = {
        "pypi": ([*pip, f"{name}=={version}"], "*.whl"),
        "npm": (["npm", "pack", "--silent", "--ignore-scripts", f"{name}@{version}"], "*.tgz"),
        "debian": ([*apt, "source", "--download-only", "--tar-only", f"{name}={version}"], "*.orig.tar.*z*"),
    }[registry]
    run(command, folder)
    return min(folder.glob(pattern))


def members(archive: Path) -> Iterator[tuple[PurePosixPath, bytes]]:
    if archive.suffix == ".whl":
        with zipfile.ZipFile(archive) as wheel:
            yield from ((PurePosixPath(name), wheel.read(name)) for name in wheel.namelist())
        return
    with tarfile.open(archive) as tar:
        for member in tar:
            if member.isfile() and (file := tar.extractfile(member)):
                yield PurePosixPath(*PurePosixPath(member.name).parts[1:]), file.read()


def unpack(archive: Path, suffixes: set[str] | None, target: Path) -> None:
    files = {
        path: data
        for path, data in members(archive)
        if (suffixes is None or path.suffix in suffixes)
        and not path.name.endswith((".d.ts", ".min.js"))
        and not {"..", "/", *(NOT_THE_AUTHORS if suffixes else ())} & set(path.parts)
    }
    if any(path.suffix == ".ts" and "src" in path.parts for path in files):
        # Beside TypeScript sources, JavaScript is the compiler's.
        files = {path: data for path, data in files.items() if path.suffix == ".ts"}
    partial = target.with_name(f".{target.name}")
    for path, data in files.items():
        (partial / path).parent.mkdir(parents=True, exist_ok=True)
        (partial / path).write_bytes(data)
    partial.rename(target)


def main(corpus: Path, table: Path) -> None:
    rows = list(csv.DictReader(table.read_text().splitlines(), delimiter="\t"))
    with tempfile.TemporaryDirectory() as scratch:
        apt = apt_for_sources(Path(scratch)) if any(row["registry"] == "debian" for row in rows) else []
        for row in rows:
            target = corpus / row["package"].lstrip("@").replace("/", "-")
            if not target.exists():
                print(row["package"], row["version"], flush=True)
                folder = Path(tempfile.mkdtemp(dir=scratch))
                archive = download(row["registry"], row["package"], row["version"], folder, apt)
                unpack(archive, SUFFIXES.get(row["registry"]), target)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]) if sys.argv[2:] else Path(__file__).with_name("corpus.tsv"))
