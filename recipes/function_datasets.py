"""Build the data sets of the large model's detectors, one for each source, and have the model read them.

    CAVEAT_DATA=... python -m recipes.function_datasets WORK [SOURCE...]

WORK is as for defect_datasets.py, and its `histories` also has those of function_histories.tsv. A larger size
keeps what has been read. The test splits are read by benchmarks.functions, once a detector is fitted.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from caveat.cli.terminal import progress_bar, warn
from caveat.core.detectors.card import DEFECT
from caveat.core.detectors.choice import load_detector
from caveat.core.detectors.store import GENERIC, SHIPPED
from caveat.core.llm.load import load_model
from caveat.core.requests import LARGE_MODEL
from caveat.core.threads import one_blas_thread
from caveat.trainer.data.dataset import ANSWERS, Manifest, write_splits
from caveat.trainer.data.splits import SPLITS
from caveat.trainer.features.functions import read_cases
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.defects.blocks import build_from_blocks
from caveat.trainer.sources.defects.bodies import Exercise
from recipes import function_sources
from recipes.defect_datasets import package_exercises

FITTED = ("train", "validation")
# The rows of train, validation and test. A source without a test split is measured by leaving it out.
SIZES = {
    "answers": (200, 0, 110),
    "smollm3": (170, 0, 0),
    "humanevalpack": (45, 0, 0),
    "repairs": (30, 0, 0),
    "codereval": (55, 0, 0),
    "bigcodebench": (28, 0, 0),
    "realclasseval": (16, 0, 0),
    "debugbench": (28, 0, 0),
    "condefects": (24, 0, 0),
    "real_bugs": (55, 0, 115),
    "slips": (40, 0, 48),
    "working": (45, 0, 75),
    "blocks": (50, 0, 50),
    "package_blocks": (90, 30, 0),
}
# The sources whose bodies the model writes here.
EXERCISES: dict[str, Callable[[Path, str], Iterator[Exercise]]] = {
    "blocks": lambda _, split: function_sources.exercises(split),
    "package_blocks": package_exercises,
}


def build(source: str, work: Path, runner: Runner) -> Path:
    folder, sizes = work / "functions" / source, dict(zip(SPLITS, SIZES[source], strict=True))
    if exercises := EXERCISES.get(source):
        chosen = [
            one for split, size in sizes.items() if size for one in islice(exercises(work, split), size)
        ]
        build_from_blocks(chosen, source, runner, folder)
        return folder
    rows = getattr(function_sources, source)
    write_splits(
        folder,
        Manifest(source, content=ANSWERS),
        lambda split: islice(filter(None, rows(work, split)), sizes[split]) if sizes[split] else (),
    )
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("sources", nargs="*", help=f"by default all: {', '.join(SIZES)}")
    parser.add_argument("--threads", type=int, default=0)
    arguments = parser.parse_args()
    network = load_detector(SHIPPED / GENERIC[DEFECT])
    with progress_bar() as progress, one_blas_thread():
        runner = Runner(LARGE_MODEL, partial(load_model, threads=arguments.threads), progress, warn)
        for source in arguments.sources or SIZES:
            cases = read_cases(
                build(source, arguments.work.resolve(), runner), network, runner, splits=FITTED
            )
            print(f"{source}: {len(cases)} answers", flush=True)


if __name__ == "__main__":
    main()
