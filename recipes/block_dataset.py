"""Build a data set in which most completions are blocks, and the test split is large.

    python recipes/block_dataset.py CORPUS DATASET

Overconfident lines are rare, and most of them are later lines of a block.
"""

import argparse
from itertools import islice
from pathlib import Path

from caveat.cli import options, terminal
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.code.build import build_dataset
from caveat.trainer.sources.code.cuts import Cutting, passages
from caveat.trainer.sources.code.folder import source_files

PASSAGES = {"test": 54, "train": 32, "validation": 6}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("dataset", type=Path)
    options.add_model(parser)
    arguments = parser.parse_args()
    files = source_files(arguments.corpus)
    chosen = [
        passage
        for split, count in PASSAGES.items()
        for passage in islice(
            passages([file for file in files if file.split == split], print, Cutting(blocks=1)), count
        )
    ]
    with terminal.progress_bar() as progress:
        runner = Runner.of(options.model_from(arguments, progress))
        runner.progress = progress
        build_dataset(chosen, arguments.corpus.name, runner, arguments.dataset)


if __name__ == "__main__":
    main()
