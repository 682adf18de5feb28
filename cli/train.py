"""Fit a detector on a folder of code or a data set, and use it if it is better. Run it again to resume."""

import argparse
import math
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from caveat.cli import options
from caveat.cli.supervised import supervised
from caveat.cli.terminal import progress_bar, show, show_json, show_table, tell
from caveat.trainer.dataset import check_labels, is_dataset
from caveat.trainer.plan import plan

if TYPE_CHECKING:
    from caveat.trainer.train import Outcome

_GENERATING_SHARE = 0.6  # of the budget
_FIGURES = {
    "roc_auc": "ROC-AUC",
    "pr_auc": "PR-AUC",
    "brier_skill": "Brier skill",
    "calibration_error": "calibration error",
}


def _minutes(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of minutes above 0")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", type=Path, help="a folder of code, or a data set")
    parser.add_argument(
        "--estimator",
        choices=("linear", "mlp", "transformer"),
        help="fit a new detector of this kind (default: refine the active one)",
    )
    parser.add_argument(
        "--budget", type=_minutes, metavar="MINUTES", help="generate only what about this time allows"
    )
    parser.add_argument("--supervised", action="store_true", help=argparse.SUPPRESS)
    options.add_generation(parser)
    options.add_model(parser)


def _show(outcome: "Outcome") -> None:
    rows = {outcome.name: outcome.metrics, outcome.previous["name"]: outcome.previous["metrics"]}
    rows |= outcome.metrics["baselines"]
    show_table(
        [f"{outcome.metrics['lines']:,} held-out lines", *_FIGURES.values()],
        [
            [name, *(f"{row[key]:.3f}" if key in row else "" for key in _FIGURES)]
            for name, row in rows.items()
        ],
    )
    show("")
    show(outcome.summary)


def run(arguments: argparse.Namespace) -> None:
    source = arguments.source
    if source.is_file() and is_dataset(source.parent):
        source = source.parent
    with supervised() if arguments.supervised else progress_bar() as progress:
        passages = None
        if is_dataset(source):
            check_labels(source)
        else:
            passages = plan(source, arguments.limit, arguments.exclude, tell)
        completer = options.completer_from(arguments, progress)
        from caveat.trainer.build import build_dataset
        from caveat.trainer.train import train, workspace_for

        dataset = source
        if passages:
            dataset = workspace_for(source, completer.model)
            seconds = arguments.budget and arguments.budget * 60 * _GENERATING_SHARE
            build_dataset(passages, source.resolve().name, completer.model, dataset, progress, seconds)
        outcome = train(dataset, source, completer.model, completer.detector, arguments.estimator, progress)
    if arguments.json:
        show_json({"detectors": [asdict(outcome)]})
    else:
        _show(outcome)
