"""Fit a detector on code, tasks or generations, and use it if it is better. Run it again to resume."""

import argparse
from contextlib import ExitStack
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

from caveat.cli import options, sources
from caveat.cli.supervised import supervised
from caveat.cli.terminal import progress_bar, show, show_json, show_table, warn
from caveat.core.detectors import store
from caveat.core.detectors.card import DEFECT, FUNCTIONS, ROLES
from caveat.core.errors import CaveatError
from caveat.core.features.names import CHOICES, RIVALS
from caveat.core.llm.choice import chosen_large_model
from caveat.core.llm.hub import local_identity
from caveat.core.requests import NONE
from caveat.core.text import printable
from caveat.trainer.data.dataset import check_labels
from caveat.trainer.runtime.budget import Budget
from caveat.trainer.runtime.extras import require
from caveat.trainer.runtime.overall import overall
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.dispatch import built, prepared, project_of
from caveat.trainer.training.config import ESTIMATORS, SLIPS, DetectorSpec

if TYPE_CHECKING:
    from caveat.trainer.outcome import Outcome

_TRIALS = 25
_METRICS = {
    "roc_auc": "ROC-AUC",
    "pr_auc": "PR-AUC",
    "brier_skill": "Brier skill",
    "calibration_error": "calibration error",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    sources.add_arguments(parser)
    parser.add_argument(
        "--budget",
        type=sources.above_zero("number of minutes"),
        metavar="MINUTES",
        help="for the whole run; it uses only as much data as that allows",
    )
    parser.add_argument(
        "--role", choices=ROLES, help="train only this role (default: completion; on answers, both)"
    )
    parser.add_argument(
        "--estimator",
        choices=(*ESTIMATORS, SLIPS),
        help="fit a new detector of this kind (default: refine the active one)",
    )
    parser.add_argument(
        "--features",
        type=sources.feature_names,
        default=(),
        metavar="A+B",
        help=f"fit a new detector on some of: {', '.join(CHOICES)}",
    )
    parser.add_argument(
        "--search",
        type=options.between(1, 10_000),
        nargs="?",
        const=_TRIALS,
        default=0,
        metavar="N",
        help="fit a new detector with the best settings of N trials (%(const)s without N)",
    )
    options.add_large_model(parser)
    sources.add_sampling(parser)
    parser.add_argument("--supervised", action="store_true", help=argparse.SUPPRESS)


def _show(outcome: "Outcome") -> None:
    rows = {outcome.name: outcome.metrics, outcome.previous["name"]: outcome.previous["metrics"]}
    rows |= outcome.metrics["baselines"]
    show_table(
        [
            f"{outcome.role}: {outcome.metrics['lines']:,} held-out {outcome.metrics.get('unit', 'lines')}",
            *_METRICS.values(),
        ],
        [
            [name, *(f"{row[key]:.3f}" if key in row else "" for key in _METRICS)]
            for name, row in rows.items()
        ],
    )
    show("")
    if search := outcome.search:
        best = ", ".join(f"{name.replace('_', ' ')} {value:.3g}" for name, value in search["best"].items())
        show(f"The best of {len(search['trials'])} trials: {best}.")
        show(f"Plots: {printable(', '.join(search['plots']))}")
    show(outcome.summary)


def _large(arguments: argparse.Namespace, runner: Runner) -> Runner | None:
    """For the model that would judge code, if that is a large one."""
    if arguments.large_model == NONE or store.named_for(DEFECT, arguments.detector):
        return None
    if (name := arguments.large_model or chosen_large_model()) != NONE:
        return replace(runner, name=name, is_large=True)
    identity = local_identity(runner.name)
    is_large = store.named_for(FUNCTIONS, arguments.detector) or (
        identity and store.has_its_own(identity, FUNCTIONS, None)
    )
    return replace(runner, is_large=True) if is_large else None


def run(arguments: argparse.Namespace) -> None:
    sources.settle_role(arguments)
    budget, source = Budget.of(arguments.budget), arguments.source
    spec = DetectorSpec(arguments.estimator, arguments.features, arguments.search)
    if (spec.estimator == SLIPS or RIVALS in spec.features) and arguments.role != DEFECT:
        raise CaveatError(f"{SLIPS} and {RIVALS} look below a line, so they need --role {DEFECT}")
    sampling = sources.sampling_from(arguments)
    if spec.trials:
        require("--search", "train", "optuna", "matplotlib")
    with (
        supervised() if arguments.supervised else progress_bar() as progress,
        sources.runner_from(arguments, overall(progress, budget)) as runner,
        ExitStack() as stack,
    ):
        # The options for a new detector are those of the small model's networks.
        large, selection = (
            None if spec.is_new else _large(arguments, runner),
            sources.selection_from(arguments),
        )
        writer = large if large and selection.tested else runner
        dataset = stack.enter_context(prepared(source, selection, writer, budget=budget))
        check_labels(dataset)
        from caveat.trainer.outcome import TrainArgs
        from caveat.trainer.pipeline import train

        args = TrainArgs(
            built(source) or source,
            spec,
            arguments.role,
            arguments.detector,
            arguments.limit,
            bool(built(source)),
            sampling,
            project_of(source, arguments.history),
        )
        outcomes: list[Outcome] = []
        try:
            outcomes.extend(train(dataset, args, runner, budget, large))
        except (CaveatError, KeyboardInterrupt):
            for outcome in outcomes:  # The first role's detector may be in use already.
                warn(outcome.summary)
            raise
    if arguments.json:
        show_json({"detectors": list(map(asdict, outcomes))})
        return
    for number, outcome in enumerate(outcomes):
        if number:
            show("")
        _show(outcome)
