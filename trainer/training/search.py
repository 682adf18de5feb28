"""Search a fit's settings with Optuna, by the PR-AUC on the validation split. Finished trials are kept."""

import json
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution
from scipy.stats import spearmanr

from caveat.core.checksums import read_sealed, sealed
from caveat.core.progress import Progress
from caveat.core.storage import write_atomically
from caveat.trainer.runtime.budget import Budget
from caveat.trainer.training.config import EstimatorKind, Hyperparameters

_RANDOM_TRIALS = 8
_RANGES: dict[str, BaseDistribution] = {
    "learning_rate": FloatDistribution(1e-4, 1e-2, log=True),
    "weight_decay": FloatDistribution(1e-3, 3.0, log=True),
    "positive_weight": FloatDistribution(1.0, 16.0, log=True),
    "epochs": IntDistribution(2, 20),
    "width": IntDistribution(16, 128, step=16),
    "dropout": FloatDistribution(0.02, 0.6),
    "depth": IntDistribution(1, 2),
}


@dataclass(frozen=True)
class Search:
    trials: list[dict[str, float]]  # each one's settings, and its `pr_auc`
    best: dict[str, float]
    importance: dict[str, float]  # as shares, by Optuna's default measure
    correlation: dict[str, float]  # Spearman's, of each setting with the PR-AUC


def search(
    kind: EstimatorKind,
    start: Hyperparameters,
    objective: Callable[[Hyperparameters], float],
    count: int,
    kept: Path,
    budget: Budget,
    progress: Progress,
) -> tuple[Hyperparameters, Search]:
    """The first trial is `start`. The others are proposed by a tree-structured Parzen estimator."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space, study = {name: _RANGES[name] for name in kind.searched}, optuna.create_study(direction="maximize")
    for settings, value in json.loads(read_sealed(kept) or "[]")[:count]:
        with suppress(ValueError):  # The trial was made by a release with other ranges.
            study.add_trial(optuna.create_trial(params=settings, distributions=space, value=value))
    if not study.trials:
        study.enqueue_trial({name: asdict(start)[name] for name in space})
    while (done := len(study.get_trials(states=[optuna.trial.TrialState.COMPLETE]))) < count and (
        budget.left or not done
    ):
        progress("Searching", done, count)
        # A seed for each trial makes a resumed search the same as an unbroken one.
        study.sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=done)
        trial = study.ask(space)
        study.tell(trial, objective(replace(start, **trial.params)))
        finished = [(trial.params, trial.value) for trial in study.trials]
        write_atomically(kept, sealed(json.dumps(finished).encode()))

    trials: list[dict[str, Any]] = [
        trial.params | {"pr_auc": round(trial.value or 0.0, 4)} for trial in study.trials
    ]
    values = [trial["pr_auc"] for trial in trials]
    importance = correlation = dict.fromkeys(space, 0.0)
    if len(set(values)) > 1:
        with warnings.catch_warnings(action="ignore"):
            importance = optuna.importance.get_param_importances(study)
            correlation = {
                name: np.nan_to_num(spearmanr([trial[name] for trial in trials], values)[0]) for name in space
            }
    importance, correlation = (
        {name: round(float(by_setting[name]), 3) for name in space}
        for by_setting in (importance, correlation)
    )
    return replace(start, **study.best_params), Search(trials, study.best_params, importance, correlation)
