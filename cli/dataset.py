"""Build a labelled data set from code, tasks or generations. Run it again to resume."""

import argparse
from pathlib import Path

from caveat.cli import sources
from caveat.cli.terminal import progress_bar, show_json, show_table
from caveat.core.detectors.card import ROLES
from caveat.trainer.data.dataset import check_output, read_manifest
from caveat.trainer.sources.dispatch import prepared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    sources.add_arguments(parser)
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, required=True)
    parser.add_argument("--role", choices=ROLES, help="build it for a detector of this role")


def run(arguments: argparse.Namespace) -> None:
    sources.settle_role(arguments)
    check_output(arguments.output)
    with (
        progress_bar() as progress,
        sources.runner_from(arguments, progress) as runner,
        prepared(arguments.source, sources.selection_from(arguments), runner, arguments.output) as dataset,
    ):
        manifest = read_manifest(dataset)
    if arguments.json:
        show_json({"splits": manifest.splits, "skipped_rows": manifest.skipped_rows})
        return
    header = ["split", *(name.replace("_", " ") for name in manifest.splits["train"])]
    show_table(
        header, [[name, *(f"{n:,}" for n in counts.values())] for name, counts in manifest.splits.items()]
    )
