"""The options that several commands share, and the loading that they ask for."""

import argparse
from collections.abc import Callable
from typing import TYPE_CHECKING

from caveat.core.llm.identity import DEFAULT_MODEL
from caveat.core.progress import Progress
from caveat.trainer.plan import DEFAULT_LIMIT, FEWEST_COMPLETIONS

if TYPE_CHECKING:
    from caveat.core.completer import Completer
    from caveat.core.llm.model import Model


def between(least: int, most: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} to {most}")
        return int(text)

    return whole_number


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", default=DEFAULT_MODEL, help=f"a hub name or a folder (default: {DEFAULT_MODEL})"
    )
    parser.add_argument("--detector", help="a name or a folder (default: the model's active detector)")
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda, cuda:N or mps")
    parser.add_argument("--threads", type=between(0, 1024), default=0, metavar="N", help="0: one a core")


def add_generation(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--exclude", action="append", default=[], metavar="GLOB", help="files to leave out; repeatable"
    )
    parser.add_argument(
        "--limit",
        type=between(FEWEST_COMPLETIONS, 10_000_000),
        default=DEFAULT_LIMIT,
        metavar="N",
        help="generate about this many completions (default: %(default)s)",
    )


def model_from(arguments: argparse.Namespace, progress: Progress) -> "Model":
    from caveat.core.llm.load import load_model

    return load_model(arguments.model, arguments.device, arguments.threads, progress)


def completer_from(arguments: argparse.Namespace, progress: Progress) -> "Completer":
    from caveat.core.detectors import store
    from caveat.core.detectors.card import read_card

    if arguments.detector:  # A wrong one should not cost a download.
        read_card(store.find(arguments.detector))
    model = model_from(arguments, progress)
    from caveat.core.completer import Completer, detector_for

    return Completer(model, detector_for(model, arguments.detector))
