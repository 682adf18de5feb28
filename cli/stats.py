"""Show what was suggested, accepted and kept in the editors, or delete those counts."""

import argparse
from dataclasses import asdict

from caveat.cli.terminal import show, show_json
from caveat.core.stats import delete_stats, read_stats


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--delete", action="store_true", help="delete the counts")


def run(arguments: argparse.Namespace) -> None:
    if arguments.delete:
        delete_stats()
    if arguments.json:
        show_json(asdict(read_stats()))
    else:
        show("The counts are deleted." if arguments.delete else "\n".join(read_stats().sentences))
