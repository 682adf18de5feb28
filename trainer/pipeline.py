"""Fit a detector for each role that a data set can train, store it, and switch to it only if it is better."""

import shlex
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from caveat.core.belief.sampling import Sampling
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
from caveat.trainer.evaluation.gain import Gain
from caveat.trainer.evaluation.measurement import gain_over, measure, record_on_card
from caveat.trainer.features.examples import examples
from caveat.trainer.features.lines import lines_of
from caveat.trainer.features.shards import spec_for
from caveat.trainer.runtime.budget import UNLIMITED, Budget
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.code.build import build_dataset
from caveat.trainer.sources.code.plan import plan_in_solutions
from caveat.trainer.training.belief.classifier import train_belief
from caveat.trainer.training.config import DEFAULT_FEATURES, DetectorSpec
from caveat.trainer.training.detectors import fit_new, refine
from caveat.trainer.training.starting_points import trainable_for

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
    project: Path | None = None  # that the new detector is for; None for everywhere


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
    gain: dict[str, Any]
    verdict: str  # the summary without its command
    project: str | None


def _verdict(name: str, current: str, gain: Gain, sound: bool, project: Path | None) -> str:
    if gain.shown and sound:
        return f"{name} is better than {current} ({gain.in_words}), and is now in use" + (
            f" in {project}." if project else "."
        )
    if gain.shown:
        return f"{current} stays in use: {name} is better on these lines, but is worse on ordinary code."
    if not gain.beats_chance:
        advice = "these labels show no clear pattern, so more of them or another source would help"
    elif gain.value > 0:
        advice = "more data or more time would tell a small gain from chance"
    else:
        advice = "code that differs more from what it was fitted on would help"
    return f"Nothing was gained ({gain.in_words}), so {current} stays in use; {advice}."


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
    verdict = _verdict(folder.name, current.name, gain, active, project)
    command = ["caveat", "detectors", "use", current.name if active else folder.name]
    command += ["--project", str(project)] if project else []
    return Outcome(
        folder.name,
        role,
        active,
        f"{verdict} To {'go back' if active else 'switch anyway'}: {shlex.join(command)}",
        detector.card.metrics,
        {"name": current.name, "metrics": measure(current, data["test"], lines_of(data["test"]))},
        search,
        belief.spec.metrics if belief else None,
        asdict(gain),
        verdict,
        str(project) if project else None,
    )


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


def train(dataset: Path, args: TrainArgs, runner: Runner, budget: Budget) -> Iterator[Outcome]:
    manifest = read_manifest(dataset)
    if manifest.content == COMPLETIONS:
        yield _train(dataset, DEFECT if manifest.tested else COMPLETION, args.spec, args, runner, budget)
        return
    if args.role != COMPLETION:
        yield _train(dataset, DEFECT, args.spec, args, runner, budget.share(1.0 if args.role else 0.65))
    if args.role != DEFECT:
        yield from _completions_in_solutions(dataset, args, runner, budget)
