"""Compare completing in a file of 5 MB with completing in one of 50 KB, with evidence on. Needs Linux.

Time and memory are those of the whole process tree, the checker included. Memory is the sum of each
process's peak. Each figure is the median of the repeats.
"""

import argparse
import asyncio
import json
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import psutil

from benchmarks.speed import served
from benchmarks.tables import table
from caveat.core.files.source import MAX_BYTES
from caveat.core.requests import DEFAULT_MODEL
from support.long_files import FORMS

SIZES = (50_000, MAX_BYTES - 10_000)
PLACES = {"start": 0.0, "middle": 0.5, "end": 1.0}
CURSOR = "‸"
TYPED = {
    "python": "return os.path.",
    "typescript": "return name.",
    "go": "return strings.",
    "java": "return name.",
    "cpp": "int size = name.",
}
API = """
import sys
from caveat.core import complete
path, line, model = sys.argv[1:]
print(complete(open(path).read(), int(line), path=path, model=model, max_lines=1).text)
"""
_SECONDS_BETWEEN_LOOKS = 0.02
_SECONDS_QUIET = 0.6  # It is longer than the server's pauses before it reads ahead or looks for evidence.


@dataclass
class Cost:
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    megabytes: float = 0.0


@contextmanager
def watched() -> Iterator[Cost]:
    """What this process's descendants use from now on."""
    cost, done, peaks = Cost(), threading.Event(), dict[int, float]()
    before = {child.pid: sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True)}
    spent = dict(before)

    def look() -> None:
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess, OSError, IndexError):  # It has just ended.
                spent[child.pid] = sum(child.cpu_times()[:2])
                peaks[child.pid] = served.peak_memory(child.pid)
        cost.cpu_seconds = sum(spent.values()) - sum(before.values())
        cost.megabytes = sum(peaks.values())

    def watch() -> None:
        while not done.wait(_SECONDS_BETWEEN_LOOKS):
            look()

    watcher, began = threading.Thread(target=watch), time.perf_counter()
    watcher.start()
    try:
        yield cost
    finally:
        cost.seconds = time.perf_counter() - began
        done.set()
        watcher.join()
        look()


def run(command: list[str]) -> tuple[str, Cost]:
    with watched() as cost:
        done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "not checked" not in done.stderr, done.stderr
    return done.stdout, cost


async def until_quiet(cost: Cost) -> None:
    spent = -1.0
    while cost.cpu_seconds - spent > 0.02:
        spent = cost.cpu_seconds
        await asyncio.sleep(_SECONDS_QUIET)


async def in_an_editor(path: Path, marked: str, language: str, model: str) -> dict[str, Cost]:
    """The model is loaded beforehand. The times include a wait until the server is idle."""
    async with served.server(model=model, maxLines=1) as editor:
        with watched() as opening:
            editor.open(marked, str(path), language)
            assert await editor.request()
            await until_quiet(opening)
        with watched() as editing:
            editor.insert(" ")
            editor.replace(editor.cursor - 1, editor.cursor, "")
            (item, *_) = await editor.request()
            editor.insert(item.insert_text)
            await until_quiet(editing)
    return {"server: open, complete": opening, "server: edit, complete, accept": editing}


def costs(form: str, share: float, size: int, model: str, ways: list[str]) -> dict[str, Cost]:
    language, found = form.split()[0], dict[str, Cost]()
    marked = FORMS[form].text(size, share, TYPED[language] + CURSOR)
    line = marked.count("\n", 0, marked.index(CURSOR)) + 1
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, FORMS[form].name)
        path.write_text(marked.replace(CURSOR, ""))
        path.with_name("go.mod").write_text("module orders\n")
        if "command" in ways:
            options = ["--model", model, "--max-lines", "1", "--json"]
            output, found["command"] = run(
                [sys.executable, "-m", "caveat.cli", "complete", f"{path}:{line}", *options]
            )
            assert json.loads(output)["text"]
        if "api" in ways:
            output, found["api"] = run([sys.executable, "-c", API, str(path), str(line), model])
            assert output.strip()
        if "server" in ways:
            found |= asyncio.run(in_an_editor(path, marked, language, model))
    return found


def rows(arguments: argparse.Namespace) -> Iterator[list[str]]:
    for form, place in product(arguments.forms, arguments.places):
        repeats = [
            [costs(form, PLACES[place], size, arguments.model, arguments.ways) for size in SIZES]
            for _ in range(arguments.repeats)
        ]
        for way in repeats[0][0]:
            cells = [form, place, way]
            for field, digits in (("seconds", 1), ("cpu_seconds", 2), ("megabytes", 0)):
                small, large = np.median([[getattr(one[way], field) for one in pair] for pair in repeats], 0)
                cells.append(f"{small:.{digits}f}, {large:.{digits}f}: {large / small:.2f}x")
            yield cells


def main() -> None:
    ways = ["command", "api", "server"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=["python", "python class"])
    parser.add_argument("--places", nargs="+", choices=PLACES, default=list(PLACES))
    parser.add_argument("--ways", nargs="+", choices=ways, default=ways)
    parser.add_argument("--repeats", type=int, default=3)
    header = ["File", "Cursor", "Through", "Seconds at 50 KB, 5 MB", "CPU seconds", "MB"]
    table(header, rows(parser.parse_args()))


if __name__ == "__main__":
    main()
