"""The options of the commands that take a SOURCE, and the run that they ask for."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from caveat.cli import options
from caveat.cli.terminal import tell
from caveat.core.features.names import FEATURES
from caveat.core.progress import Progress
from caveat.trainer.cluster import connected
from caveat.trainer.dataset import FEWEST_SAMPLES
from caveat.trainer.plan import DEFAULT_LIMIT
from caveat.trainer.preparing import Selection
from caveat.trainer.runner import Runner

if TYPE_CHECKING:
    from caveat.core.llm.model import Model


def feature_names(text: str) -> tuple[str, ...]:
    given = text.lower().replace("+", ",").replace("_", "-").replace(" ", "").split(",")
    if unknown := [name for name in given if name not in FEATURES]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is none of {', '.join(FEATURES)}")
    return tuple(name for name in FEATURES if name in given)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def repeatable(flag: str, metavar: str, meaning: str) -> None:
        parser.add_argument(flag, action="append", default=[], metavar=metavar, help=f"{meaning}; repeatable")

    parser.add_argument(
        "source",
        metavar="SOURCE",
        type=Path,
        help="a folder of code, Collu-Bench, a table of tasks or generations, or a data set",
    )
    parser.add_argument(
        "--limit",
        type=options.between(FEWEST_SAMPLES, 10_000_000),
        metavar="N",
        help=f"about this many completions (default: {DEFAULT_LIMIT}), or samples or tasks (default: all)",
    )
    repeatable("--exclude", "GLOB", "files to leave out")
    repeatable("--written-by", "MODEL", "take only this model's rows")
    repeatable("--dataset", "NAME", "take only this benchmark's rows")
    repeatable("--judge", "MODEL", "a model, or `rule`, to vote on the type of each hallucination")
    parser.add_argument(
        "--run-tests", action="store_true", help="run the tasks' tests on the model's solutions"
    )
    parser.add_argument("--ray", metavar="ADDRESS", help="generate and extract on this Ray cluster")
    options.add_model(parser)


def selection_from(arguments: argparse.Namespace, **more: bool) -> Selection:
    return Selection(
        limit=arguments.limit,
        exclude=tuple(arguments.exclude),
        writers=tuple(arguments.written_by),
        datasets=tuple(arguments.dataset),
        judges=tuple(arguments.judge),
        run_tests=arguments.run_tests,
        **more,
    )


@contextmanager
def runner_from(arguments: argparse.Namespace, progress: Progress) -> Iterator[Runner]:
    def load(name: str) -> "Model":
        return options.model_from(argparse.Namespace(**vars(arguments) | {"model": name}), progress)

    options.check_detector(arguments)
    with (
        connected(arguments.ray, arguments.device, arguments.threads)
        if arguments.ray
        else nullcontext() as cluster
    ):
        yield Runner(arguments.model, load, progress, tell, cluster)
