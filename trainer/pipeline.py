"""Fit a detector for each role that a data set can train, store it, and switch to it only if it is better."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from caveat.core.belief.sampling import Sampling
from caveat.core.detectors import store
from caveat.core.detectors.card import COMPLETION, DEFECT, REVIEW
from caveat.core.detectors.networks.trainable import trainable_for
from caveat.core.features.names import PREDICTING_STATES
from caveat.trainer.data.dataset import COMPLETIONS, TooLittle, check_labels, read_manifest, share_of
from caveat.trainer.evaluation import guard
from caveat.trainer.evaluation.measurement import measure, record_on_card
from caveat.trainer.features.examples import examples
from caveat.trainer.features.lines import lines_of
from caveat.trainer.features.parts import wanted_for
from caveat.trainer.runtime.budget import Budget
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.code.build import build_dataset
from caveat.trainer.sources.code.plan import plan_in_solutions
from caveat.trainer.sources.dispatch import layout_in_use
from caveat.trainer.training.belief.classifier import train_belief
from caveat.trainer.training.config import DEFAULT_FEATURES, DetectorSpec
from caveat.trainer.training.detectors import fit_new, refine

_COMPLETIONS_IN_SOLUTIONS = 2000


@dataclass(frozen=True)
class TrainArgs:
    source: Path
    spec: DetectorSpec
    role: str | None = None  # by default, each that the source can train
    detector: str | None = None  # to start from and to beat, in place of the active one of its role
    limit: int | None = None
    built: bool = False  # the source is a data set, so the limit is still to be applied
    sampling: Sampling | None = None  # None to leave the belief classifier as it is


@dataclass(frozen=True)
class Outcome:
    name: str
    role: str
    active: bool
    summary: str
    metrics: dict[str, Any]
    previous: dict[str, Any]  # the name of the detector that was in use, and its metrics on the same lines
    search: dict[str, Any] | None
    belief: dict[str, Any] | None  # the classifier's metrics


def _train(
    dataset: Path, role: str, spec: DetectorSpec, args: TrainArgs, runner: Runner, budget: Budget
) -> Outcome:
    model = runner.model
    current = trainable_for(model, store.named_for(role, args.detector), role)
    names = (spec.features or DEFAULT_FEATURES[role]) if spec.is_new else ()
    sampling = args.sampling if role == COMPLETION else None
    extraction_budget = budget.share(0.4 if spec.trials else 0.8)
    data = examples(
        dataset,
        wanted_for([*names, PREDICTING_STATES] if sampling else names, model, current),
        runner,
        extraction_budget,
        share_of(dataset, args.limit if args.built else None),
    )
    fitted = (
        fit_new(spec, role, data, runner, budget.share(0.7)) if spec.is_new else refine(current, data, runner)
    )
    detector, folder, search = fitted.detector, store.new_folder(args.source, role), None
    record_on_card(detector, data, None if spec.is_new else current.name)
    belief = (
        train_belief(current.belief, data, sampling, runner, budget.share(0.4))
        if sampling
        else current.belief
    )
    detector.believe_as(belief)
    detector.save(folder)
    if fitted.search:
        from caveat.trainer.experiments.plots import save_search_plots

        search = asdict(fitted.search) | {
            "plots": [str(path) for path in save_search_plots(fitted.search, folder)]
        }

    metrics, previous = detector.card.metrics, measure(current, data["test"], lines_of(data["test"]))
    if metrics["brier_skill"] <= previous["brier_skill"]:
        objection = "does not beat it on the held-out lines"
    elif not guard.holds_on_ordinary_code(detector, current, runner):
        objection = "is worse on ordinary code"
    else:
        objection = None
        store.activate(folder, model.identity)
    if objection:
        summary = f"{current.name} stays in use: {folder.name} {objection}. To switch anyway:"
    else:
        summary = f"{folder.name} beats {current.name} and is now in use. To go back:"
    summary += f" caveat detectors use {folder.name if objection else current.name}"
    return Outcome(
        folder.name,
        role,
        not objection,
        summary,
        metrics,
        {"name": current.name, "metrics": previous},
        search,
        belief.spec.metrics if belief else None,
    )


def in_solutions(
    dataset: Path, samples: int | None, detector: str | None, runner: Runner, budget: Budget
) -> Path:
    """A data set of the model's completions inside the correct solutions."""
    limit = min(_COMPLETIONS_IN_SOLUTIONS, 4 * (samples or _COMPLETIONS_IN_SOLUTIONS))
    folder = runner.cache(dataset) / "completions"
    passages = plan_in_solutions(dataset, limit, layout_in_use(detector, runner))
    build_dataset(passages, read_manifest(dataset).source, runner, folder, budget)
    check_labels(folder)
    return folder


def train(dataset: Path, args: TrainArgs, runner: Runner, budget: Budget) -> Iterator[Outcome]:
    if args.role == DEFECT or read_manifest(dataset).tested:
        yield _train(dataset, DEFECT, args.spec, args, runner, budget)
        return
    if read_manifest(dataset).content == COMPLETIONS:
        yield _train(dataset, COMPLETION, args.spec, args, runner, budget)
        return
    if args.role != COMPLETION:
        yield _train(dataset, REVIEW, args.spec, args, runner, budget.share(1.0 if args.role else 0.55))
    if args.role != REVIEW:
        try:
            completions = in_solutions(dataset, args.limit, args.detector, runner, budget.share(0.55))
        except TooLittle as error:
            if args.role:
                raise
            runner.warn(f"the completion detector is left as it is: {error}")
            return
        # Beside a review detector it is only refined: so few solutions are too little for a new one.
        yield _train(
            completions,
            COMPLETION,
            args.spec if args.role else DetectorSpec(),
            replace(args, built=False),
            runner,
            budget,
        )
