"""Fit a detector for each role that a data set can train, store it, and switch to it only if it is better."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

from caveat.core.detectors import store
from caveat.core.detectors.card import COMPLETION, DEFECT, MODEL, OTHERS
from caveat.core.features.names import PREDICTING_STATES
from caveat.trainer.data.dataset import (
    COMPLETIONS,
    TooLittle,
    author_of,
    check_labels,
    read_manifest,
    share_of,
)
from caveat.trainer.evaluation import guard
from caveat.trainer.evaluation.measurement import gain_over, measure, record_on_card
from caveat.trainer.features.examples import examples
from caveat.trainer.features.lines import lines_of
from caveat.trainer.features.shards import spec_for
from caveat.trainer.function_pipeline import train_functions
from caveat.trainer.outcome import Outcome, TrainArgs, outcome_of
from caveat.trainer.runtime.budget import UNLIMITED, Budget
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.code.build import build_dataset
from caveat.trainer.sources.code.plan import plan_in_solutions
from caveat.trainer.training.belief.classifier import train_belief
from caveat.trainer.training.config import DEFAULT_FEATURES, DetectorSpec
from caveat.trainer.training.detectors import fit_new, refine
from caveat.trainer.training.starting_points import trainable_for

_COMPLETIONS_IN_SOLUTIONS = 2000


def _train(
    dataset: Path, role: str, spec: DetectorSpec, args: TrainArgs, runner: Runner, budget: Budget
) -> Outcome:
    model, project = runner.model, args.project
    named, author = store.named_for(role, args.detector), author_of(dataset)
    current = trainable_for(model, named, role, project, author)
    # A defect detector for the other author's code stays as it is, under the new name too.
    other = MODEL if author == OTHERS else OTHERS
    companion = trainable_for(model, named, role, project, other) if role == DEFECT else None
    names = (spec.features or DEFAULT_FEATURES[role]) if spec.is_new else ()
    sampling = args.sampling if role == COMPLETION else None
    data = examples(
        dataset,
        spec_for([*names, PREDICTING_STATES] if sampling else names, model, current),
        runner,
        budget.share(0.4 if spec.trials else 0.55 if spec.is_new else 0.72),
        share_of(dataset, args.limit if args.built else None),
    )
    fitted = (
        fit_new(spec, role, data, runner, budget.share(0.6))
        if spec.is_new
        else refine(current, data, runner, budget.share(0.35))
    )
    detector, folder, search = fitted.detector, store.new_folder(args.source, role), None
    runner.progress("Measuring", 0, 0)
    record_on_card(detector, data, None if spec.is_new else current.name)
    gain, belief = gain_over(current, detector, data["test"]), current.belief
    active = gain.shown and guard.holds_on_ordinary_code(detector, current, runner, budget.share(0.8))
    if sampling and (active or budget == UNLIMITED):  # A budget is not spent on a detector that stays unused.
        belief = train_belief(current.belief, data, sampling, runner, budget)
    detector.believe_as(belief)
    detector.save(folder, companion)
    if fitted.search:
        from caveat.trainer.experiments.plots import save_search_plots

        plots = [str(path) for path in save_search_plots(fitted.search, folder)]
        search = asdict(fitted.search) | {"plots": plots}
    if active:
        store.activate(folder, model.identity, project)
    previous = {"name": current.name, "metrics": measure(current, data["test"], lines_of(data["test"]))}
    outcome = outcome_of(folder.name, role, active, gain, detector.card.metrics, previous, project)
    return replace(outcome, search=search, belief=belief.spec.metrics if belief else None)


def in_solutions(dataset: Path, samples: int | None, runner: Runner, budget: Budget) -> Path:
    """A data set of the model's completions inside the correct solutions."""
    limit = min(_COMPLETIONS_IN_SOLUTIONS, 4 * (samples or _COMPLETIONS_IN_SOLUTIONS))
    folder = runner.cache(dataset) / "completions"
    passages = plan_in_solutions(dataset, limit)
    build_dataset(passages, read_manifest(dataset).source, runner, folder, budget)
    check_labels(folder)
    return folder


def _completions_in_solutions(
    dataset: Path, args: TrainArgs, runner: Runner, budget: Budget
) -> Iterator[Outcome]:
    try:
        completions = in_solutions(dataset, args.limit, runner, budget.share(0.65))
    except TooLittle as error:
        if args.role:
            raise
        runner.warn(f"the completion detector is left as it is: {error}")
        return
    # Beside a defect detector it is only refined: so few solutions are too little for a new one.
    spec = args.spec if args.role else DetectorSpec()
    yield _train(completions, COMPLETION, spec, replace(args, built=False), runner, budget)


def train(
    dataset: Path, args: TrainArgs, runner: Runner, budget: Budget, large: Runner | None = None
) -> Iterator[Outcome]:
    """With a large model, answers refine its detector, since that is the one which judges code."""
    manifest = read_manifest(dataset)
    if manifest.content == COMPLETIONS:
        yield _train(dataset, DEFECT if manifest.tested else COMPLETION, args.spec, args, runner, budget)
        return
    if args.role != COMPLETION:
        share = budget.share(1.0 if args.role else 0.65)
        yield (
            train_functions(dataset, args, large, share)
            if large
            else _train(dataset, DEFECT, args.spec, args, runner, share)
        )
    if args.role != DEFECT:
        yield from _completions_in_solutions(dataset, args, runner, budget)
