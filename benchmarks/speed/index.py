"""Time and memory of the project index, for projects made of a corpus's files."""

import argparse
import os
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from benchmarks.speed.compare import alone
from benchmarks.speed.served import peak_memory
from benchmarks.tables import table
from caveat.core.context.ngrams import look_up
from caveat.core.context.projects import Projects
from caveat.core.context.sources import sources_at
from caveat.core.files.source import read_source
from caveat.core.requests import Scope
from caveat.core.syntax.languages import named
from caveat.trainer.data.splits import shuffled
from caveat.trainer.sources.code.folder import source_names


def measured(root: Path) -> list[float]:
    projects, python, scope = Projects(print), named("python"), Scope(str(root / "new.py"), str(root), True)
    before, began = psutil.Process().memory_info().rss / 1e6, time.perf_counter()
    project = projects.project(scope, python, wait=True)
    seconds, edits, look_ups = time.perf_counter() - began, [], []
    building = peak_memory() - before
    paths = sorted(root.rglob("*.py"), key=lambda path: path.stat().st_size)[
        :: len(list(root.rglob("*.py"))) // 50
    ]
    for path in paths:
        text, began = read_source(path) + "edited = True\n", time.perf_counter()
        projects.project(Scope(scope.path, scope.root, True, (), ((str(path), text),)), python, wait=False)
        edits.append(time.perf_counter() - began)
        sources = sources_at(text, len(text) // 2, project)
        began = time.perf_counter()
        look_up(text[: len(text) // 2].encode(), sources)
        look_ups.append(time.perf_counter() - began)
    return [
        seconds,
        building,
        peak_memory() - before,
        1000 * np.median(edits),
        1000 * max(edits),
        1000 * np.median(look_ups),
    ]


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the folder that recipes/fetch_corpus.py filled")
    corpus, rows = parser.parse_args().corpus, []
    names = shuffled(source_names(corpus))
    for count in (500, 1500, 5000):
        with tempfile.TemporaryDirectory() as scratch:
            root, cache = Path(scratch, "project"), Path(scratch, "cache")
            os.environ["CAVEAT_CACHE"] = str(cache)
            for name in names[:count]:  # All count as Python, since an index holds one language.
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(corpus / name, root / f"{name}.py")
            (seconds, *others), again = alone(measured, root), alone(measured, root)[0]
            figures = megabytes(root), seconds, again, megabytes(cache), *others
            rows.append([f"{count:,}", *(f"{figure:.1f}" for figure in figures)])
    header = (
        "Files",
        "MB of code",
        "Seconds to build",
        "To reopen",
        "MB on disk",
        "Peak MB: building",
        "In use",
    )
    table([*header, "An edit, ms: median", "Slowest", "A look-up, ms"], rows)


if __name__ == "__main__":
    main()
