"""The options of the commands that take a SOURCE, and the run that they ask for."""

import argparse
import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from caveat.cli import options
from caveat.cli.terminal import warn
from caveat.core.belief.sampling import Sampling
from caveat.core.detectors.card import DEFECT
from caveat.core.errors import CaveatError
from caveat.core.features.names import CHOICES
from caveat.core.progress import Progress
from caveat.core.requests import COLLU_BENCH, origin_at
from caveat.core.threads import one_blas_thread
from caveat.trainer.data.dataset import FEWEST_SAMPLES
from caveat.trainer.runtime.cluster import connected
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.code.plan import DEFAULT_LIMIT
from caveat.trainer.sources.dispatch import Selection

if TYPE_CHECKING:
    from caveat.core.llm.model import Model


def feature_names(text: str) -> tuple[str, ...]:
    given = text.split("+")
    if unknown := [name for name in given if name not in CHOICES]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is none of {', '.join(CHOICES)}")
    return tuple(name for name in CHOICES if name in given)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def repeatable(flag: str, metavar: str, meaning: str) -> None:
        parser.add_argument(flag, action="append", default=[], metavar=metavar, help=f"{meaning}; repeatable")

    parser.add_argument(
        "source",
        metavar="SOURCE",
        type=Path,
        help=f"a folder of code, {COLLU_BENCH} or a copy, a table of tasks or generations, or a data set",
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
        "--run-tests",
        action="store_true",
        help="run the tasks' tests, or with --role defect the project's, on the model's code",
    )
    parser.add_argument(
        "--history", action="store_true", help="take the small bug fixes in the repository's git history"
    )
    parser.add_argument("--python", default="", metavar="PATH", help="that runs the project's tests")
    parser.add_argument("--ray", metavar="ADDRESS", help="generate and extract on this Ray cluster")
    options.add_model(parser)


def above_zero(what: str) -> Callable[[str], float]:
    def number(text: str) -> float:
        with suppress(ValueError):
            if 0 < float(text) < math.inf:
                return float(text)
        raise argparse.ArgumentTypeError(f"{text!r} is not a {what} above 0")

    return number


def add_sampling(parser: argparse.ArgumentParser) -> None:
    count: dict[str, Any] = {"type": options.between(0, 100), "metavar": "N"}
    group = parser.add_argument_group("belief labels")
    group.add_argument(
        "--samples", default=Sampling.samples, help="of each line (default: %(default)s; 0: none)", **count
    )
    group.add_argument("--temperature", type=above_zero("number"), default=Sampling.temperature, metavar="T")
    group.add_argument("--confident", help="from so many repetitions (default: all)", **count)
    group.add_argument("--uncertain", help="below so many repetitions (default: half)", **count)


def sampling_from(arguments: argparse.Namespace) -> Sampling | None:
    if not (samples := arguments.samples):
        return None
    confident = samples if arguments.confident is None else arguments.confident
    uncertain = max(samples // 2, 2) if arguments.uncertain is None else arguments.uncertain
    if not 2 <= uncertain <= confident <= samples:
        raise CaveatError(
            f"need 2 <= --uncertain ({uncertain}) <= --confident ({confident}) <= --samples ({samples})"
        )
    return Sampling(samples, arguments.temperature, confident, uncertain)


def settle_role(arguments: argparse.Namespace) -> None:
    """Bug fixes say which lines were broken, which is the defect detector's question."""
    if arguments.history and arguments.role not in (None, DEFECT):
        raise CaveatError(f"--history is for the role {DEFECT}")
    arguments.role = DEFECT if arguments.history else arguments.role


def selection_from(arguments: argparse.Namespace, prefer_own: bool = False) -> Selection:
    return Selection(
        limit=arguments.limit,
        exclude=tuple(arguments.exclude),
        writers=tuple(arguments.written_by),
        datasets=tuple(arguments.dataset),
        judges=tuple(arguments.judge),
        run_tests=arguments.run_tests,
        role=arguments.role,
        history=arguments.history,
        python=origin_at(None, arguments.python).python,
        prefer_own=prefer_own,
    )


@contextmanager
def runner_from(arguments: argparse.Namespace, progress: Progress) -> Iterator[Runner]:
    def load(name: str) -> "Model":
        return options.model_from(argparse.Namespace(**vars(arguments) | {"model": name}), progress)

    options.check_detector(arguments)
    # Idle threads of torch and numpy spin, and would take the cores from the kernel's. A model that runs in
    # torch sets their number itself.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    with (
        one_blas_thread(),
        connected(arguments.ray, arguments.device, arguments.threads)
        if arguments.ray
        else nullcontext() as cluster,
    ):
        yield Runner(arguments.model, load, progress, warn, cluster)
