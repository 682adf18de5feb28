"""Fit a detector for each role that a data set can train, store it, and switch to it only if it is better."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from caveat.core.belief.sampling import Sampling
from caveat.core.detectors import store
from caveat.core.detectors.card import COMPLETION, REVIEW
from caveat.core.detectors.choice import detector_for
from caveat.core.features.names import PREDICTING_STATES
from caveat.trainer import ordinary
from caveat.trainer.belief.teaching import taught
from caveat.trainer.budget import Budget
from caveat.trainer.build import build_dataset
from caveat.trainer.dataset import COMPLETIONS, TooLittle, check_labels, read_manifest, share_of
from caveat.trainer.examples import examples
from caveat.trainer.fitting import fitted_anew, refined, wanted_for
from caveat.trainer.lines import lines_of
from caveat.trainer.metrics import measure
from caveat.trainer.plan import plan_in_solutions
from caveat.trainer.recipe import DEFAULT_FEATURES, Design
from caveat.trainer.runner import Runner

_COMPLETIONS_IN_SOLUTIONS = 2000


@dataclass(frozen=True)
class Order:
    source: Path
    design: Design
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
    belief: dict[str, Any] | None  # the classifier's figures


def _train(dataset: Path, role: str, design: Design, order: Order, runner: Runner, budget: Budget) -> Outcome:
    model = runner.model
    current = detector_for(model, store.named_for(role, order.detector), role)
    names = (design.features or DEFAULT_FEATURES[role]) if design.is_new else ()
    sampling = order.sampling if role == COMPLETION else None
    reading = budget.share(0.4 if design.trials else 0.8)
    data = examples(
        dataset,
        wanted_for([*names, *(PREDICTING_STATES,) * bool(sampling)], model, current),
        runner,
        reading,
        share_of(dataset, order.limit if order.built else None),
    )
    fitted = (
        fitted_anew(design, role, data, runner, budget.share(0.7))
        if design.is_new
        else refined(current, data, runner)
    )
    detector, folder, search = fitted.detector, store.new_folder(order.source, role), None
    belief = taught(current.belief, data, sampling, runner, budget.share(0.4)) if sampling else current.belief
    detector.believe_as(belief)
    detector.save(folder)
    if fitted.search:
        from caveat.trainer.evaluation.plots import save_search_plots

        search = asdict(fitted.search) | {
            "plots": [str(path) for path in save_search_plots(fitted.search, folder)]
        }

    metrics, previous = detector.card.metrics, measure(current, data["test"], lines_of(data["test"]))
    if metrics["brier_skill"] <= previous["brier_skill"]:
        objection = "does not beat it on the held-out lines"
    elif not ordinary.holds_on_ordinary_code(detector, current, runner):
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


def in_solutions(dataset: Path, samples: int | None, runner: Runner, budget: Budget) -> Path:
    """A data set of the model's completions inside the correct solutions."""
    limit = min(_COMPLETIONS_IN_SOLUTIONS, 4 * (samples or _COMPLETIONS_IN_SOLUTIONS))
    folder = runner.cache(dataset) / "completions"
    build_dataset(plan_in_solutions(dataset, limit), read_manifest(dataset).source, runner, folder, budget)
    check_labels(folder)
    return folder


def train(dataset: Path, order: Order, runner: Runner, budget: Budget) -> Iterator[Outcome]:
    if read_manifest(dataset).content == COMPLETIONS:
        yield _train(dataset, COMPLETION, order.design, order, runner, budget)
        return
    if order.role != COMPLETION:
        yield _train(dataset, REVIEW, order.design, order, runner, budget.share(1.0 if order.role else 0.55))
    if order.role != REVIEW:
        try:
            completions = in_solutions(dataset, order.limit, runner, budget.share(0.55))
        except TooLittle as error:
            if order.role:
                raise
            runner.tell(f"the completion detector is left as it is: {error}")
            return
        # Beside a review detector it is only refined: so few solutions are too little for a new one.
        yield _train(
            completions,
            COMPLETION,
            order.design if order.role else Design(),
            replace(order, built=False),
            runner,
            budget,
        )
