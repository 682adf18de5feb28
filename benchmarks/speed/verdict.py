"""Time the large model's verdict on functions of 20 lines, each in its project, once the model is loaded.

python -m benchmarks.speed.verdict WORK/corpus
"""

import argparse
import statistics
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from caveat.core.engine import Engine
from caveat.core.files.source import read_source
from caveat.core.requests import LARGE_MODEL, Check, ModelOptions, Scope
from caveat.core.syntax.functions import functions_in
from caveat.core.syntax.languages import named
from caveat.trainer.sources.code.folder import source_files

_LINES = 20


def _checks(corpus: Path) -> Iterator[Check]:
    """One from each held-out Python package."""
    python, done = named("python"), set()
    for file in source_files(corpus.resolve()):
        if file.split == "test" and file.path.suffix == ".py" and file.group not in done:
            text, scope = read_source(file.path), Scope(str(file.path), str(file.project), indexed=True)
            fitting = (
                one
                for one in functions_in(text, python)
                if one.name and one.whole and len(one.rows) == _LINES
            )
            for function in islice(fitting, 1):
                done.add(file.group)
                yield Check(
                    text, python, rows=function.rows, scope=scope, models=ModelOptions(large=LARGE_MODEL)
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    engine, seconds = Engine(print), []
    for check in islice(_checks(parser.parse_args().corpus), 5):
        engine.resolve(check).model.repair(wait=True)
        engine.projects.project(check.scope, check.language, wait=True)
        began = time.perf_counter()
        list(engine.check(check, print))
        seconds.append(time.perf_counter() - began)
    spread = f"{min(seconds):.1f} to {max(seconds):.1f}"
    print(f"Median of {len(seconds)}: {statistics.median(seconds):.1f} s ({spread})")
    engine.unload()


if __name__ == "__main__":
    main()
