"""The options that several commands share, and the loading that they ask for."""

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from caveat.cli.terminal import warn
from caveat.core.checking.run import CheckOptions
from caveat.core.llm.choice import chosen_model
from caveat.core.progress import Progress
from caveat.core.project_settings import Overrides
from caveat.core.records import SENSITIVITIES, ServedBy
from caveat.core.requests import (
    AUTO,
    CONTEXTS,
    INFILL_CHOICES,
    LARGE_MODEL,
    NONE,
    TIME_LIMIT,
    ModelOptions,
    checkers_from,
)
from caveat.core.storage import first_time

if TYPE_CHECKING:
    from caveat.core.engine import Engine
    from caveat.core.llm.model import Model


def between(least: int, most: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} to {most}")
        return int(text)

    return whole_number


def add_model(parser: argparse.ArgumentParser, choose_now: bool = True) -> None:
    """Without `choose_now`, the model stays empty, so that a later `caveat models use` takes effect."""
    parser.add_argument(
        "--model",
        type=lambda name: name or (chosen_model() if choose_now else ""),
        default="",
        help="a hub name or a folder (default: the one in use, as `caveat models` shows)",
    )
    parser.add_argument("--detector", help="a name or a folder (default: the model's active detector)")
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda, cuda:N or mps")
    parser.add_argument("--threads", type=between(0, 1024), default=0, metavar="N", help="0: one a core")
    parser.add_argument(
        "--infill",
        choices=INFILL_CHOICES,
        default=AUTO,
        help="how the model sees the text after the cursor (default: as its family was trained)",
    )


def add_large_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--large-model",
        default="",
        metavar="NAME",
        help=f"that writes blocks and checks, or {NONE} (default: as `caveat models use --large` chose)",
    )


def add_context(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--context",
        choices=CONTEXTS,
        help="what to draw on (default: the repository around the file)",
    )


def add_sensitivity(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--sensitivity", choices=SENSITIVITIES, help="how readily to flag (default: balanced)"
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
    add_checkers(parser)


def _checker(text: str) -> tuple[str, tuple[str, ...]]:
    language, _, command = text.partition("=")
    try:
        return checkers_from({language: command != "false" and command})[0]
    except ValueError as error:
        raise argparse.ArgumentTypeError(
            f"{text!r} is neither LANGUAGE=COMMAND nor LANGUAGE=false"
        ) from error


def add_checkers(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--checker",
        action="append",
        default=[],
        type=_checker,
        metavar="LANGUAGE=COMMAND",
        help="the language server that checks a language's names, or false for none; repeatable",
    )
    parser.add_argument("--trust", action="store_true", help="allow a checker from inside the project")


def add_review(parser: argparse.ArgumentParser) -> None:
    """What `check`, `hook` and `mcp` share."""
    parser.add_argument(
        "--exclude", action="append", default=[], metavar="GLOB", help="files to leave out; repeatable"
    )
    parser.add_argument("--no-cache", action="store_true", help="have the model read every line again")
    parser.add_argument(
        "--time-limit",
        type=between(0, 1_000_000),
        default=TIME_LIMIT,
        metavar="SECONDS",
        help="for the large model, most doubtful functions first (default: %(default)s; 0: none)",
    )
    add_context(parser)
    add_sensitivity(parser)
    add_evidence(parser)
    add_model(parser)
    add_large_model(parser)


def overrides(arguments: argparse.Namespace) -> Overrides:
    evidence = False if arguments.no_evidence else None
    exclude, checkers = tuple(arguments.exclude), tuple(arguments.checker)
    return Overrides(arguments.sensitivity, arguments.context, evidence, exclude, checkers)


def check_options(arguments: argparse.Namespace) -> CheckOptions:
    if arguments.detector:
        from caveat.core.detectors import card, store  # These import numpy, which a hook need not wait for.

        store.require_role(arguments.detector, card.DEFECT, card.REVIEW)
    models, cached = model_options(arguments), not arguments.no_cache
    return CheckOptions(
        models,
        overrides(arguments),
        arguments.python,
        arguments.trust,
        cached,
        time_limit=arguments.time_limit,
    )


def offer_large_model(arguments: argparse.Namespace, served_by: ServedBy) -> None:
    """Once, and only to a person at a terminal."""
    if (
        sys.stderr.isatty()
        and not (served_by.large_model or arguments.large_model)
        and first_time("large-model")
    ):
        warn(
            "a larger model writes better blocks, and tells better when code is wrong. "
            f"It is a download of 6.2 GB: `caveat models use {LARGE_MODEL} --large`."
        )


def check_detector(arguments: argparse.Namespace) -> None:
    """A wrong one should not cost a download."""
    if arguments.detector:
        from caveat.core.detectors import files, store

        files.read_card(store.find(arguments.detector))


def model_options(arguments: argparse.Namespace) -> ModelOptions:
    large, detector = vars(arguments).get("large_model", NONE), arguments.detector
    return ModelOptions(
        arguments.model or "", arguments.device, arguments.threads, arguments.infill, large, detector
    )


def model_from(arguments: argparse.Namespace, progress: Progress) -> "Model":
    """For the trainer, which needs the model alone."""
    from caveat.core.model_pool import load

    return load(model_options(arguments), progress, warn)


@contextmanager
def engine() -> Iterator["Engine"]:
    from caveat.core.engine import Engine  # numpy's import would slow down every other command.

    made = Engine(warn)
    with closing(made.checker_pool):
        yield made
