"""The options that several commands share, and the loading that they ask for."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from caveat.core.detectors import store
from caveat.core.detectors.card import read_card
from caveat.core.llm.identity import DEFAULT_MODEL
from caveat.core.progress import Progress
from caveat.core.records import SENSITIVITIES
from caveat.core.requests import Origin, origin_at

if TYPE_CHECKING:
    from caveat.core.detectors.detector import Detector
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


def add_sensitivity(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--sensitivity", choices=SENSITIVITIES, default="balanced", help="how readily to flag"
    )


def add_evidence(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--python",
        default="",
        metavar="PATH",
        help="the Python whose packages the code imports (default: look for one)",
    )
    parser.add_argument(
        "--no-evidence", action="store_true", help="look for no syntax error or invented name"
    )


def origin_of(path: Path, arguments: argparse.Namespace) -> Origin | None:
    return None if arguments.no_evidence else origin_at(path, arguments.python)


def check_detector(arguments: argparse.Namespace) -> None:
    """A wrong one should not cost a download."""
    if arguments.detector:
        read_card(store.find(arguments.detector))


def model_from(arguments: argparse.Namespace, progress: Progress) -> "Model":
    from caveat.core.llm.load import load_model

    return load_model(arguments.model, arguments.device, arguments.threads, progress)


def model_and_detector(
    arguments: argparse.Namespace, role: str, progress: Progress
) -> "tuple[Model, Detector]":
    check_detector(arguments)
    model = model_from(arguments, progress)
    from caveat.core.detectors.choice import detector_for

    return model, detector_for(model, arguments.detector, role)
