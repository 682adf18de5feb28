"""Build a labelled data set from a folder of code. Run it again to resume."""

import argparse
from dataclasses import asdict
from pathlib import Path

from caveat.cli import options
from caveat.cli.terminal import progress_bar, show_json, show_table, tell
from caveat.trainer.plan import check_output, plan


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", type=Path, help="a folder of code")
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, required=True)
    options.add_generation(parser)
    options.add_model(parser)


def run(arguments: argparse.Namespace) -> None:
    check_output(arguments.output)
    passages = plan(arguments.source, arguments.limit, arguments.exclude, tell)
    from caveat.trainer.build import build_dataset

    with progress_bar() as progress:
        model = options.model_from(arguments, progress)
        manifest = build_dataset(
            passages, arguments.source.resolve().name, model, arguments.output, progress, None
        )
    splits = {name: asdict(counts) for name, counts in manifest.splits.items()}
    if arguments.json:
        show_json({"splits": splits})
    else:
        header = ["split", *(name.replace("_", " ") for name in splits["train"])]
        show_table(header, [[name, *(f"{n:,}" for n in counts.values())] for name, counts in splits.items()])
