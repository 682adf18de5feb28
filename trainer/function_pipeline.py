"""Refine the large model's detector on a data set of answers, and switch to it only if it is better."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from caveat.core.detectors import store
from caveat.core.detectors.card import DEFECT, FUNCTIONS, MODEL, OTHERS, Card, FunctionSpec
from caveat.core.detectors.choice import detector_for
from caveat.core.detectors.files import write_detector
from caveat.core.detectors.probes import FunctionProbes
from caveat.trainer.data.dataset import TooLittle, read_manifest
from caveat.trainer.evaluation.gain import gain_of
from caveat.trainer.evaluation.metrics import calibration, ranking
from caveat.trainer.features.functions import read_cases
from caveat.trainer.outcome import Outcome, TrainArgs, outcome_of
from caveat.trainer.runtime.budget import Budget
from caveat.trainer.runtime.overall import FITTING
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.training.function_levels import FEWEST_OF_EACH, levels_for
from caveat.trainer.training.functions import FunctionRows, refined

_FEWEST_TASKS = 10  # With fewer, functions are drawn singly for the interval.


def _risks(probes: FunctionProbes, rows: FunctionRows) -> np.ndarray:
    return np.array([probes.risk(one.features) for one in rows.functions])


def _metrics(probes: FunctionProbes, test: FunctionRows) -> dict[str, Any]:
    """Under the keys that a detector of lines has."""
    risks, features = _risks(probes, test), [one.features.values for one in test.functions]
    length, surprisal = np.vstack([values.pick(("tokens", "surprisal")) for values in features]).T
    baselines = {"random": np.zeros(len(risks)), "text-only": length, "line-probability": surprisal}
    return (
        {"lines": len(risks), "unit": "functions"}
        | ranking(test.failing, risks)
        | calibration(test.failing, risks)
        | {"baselines": {name: ranking(test.failing, score) for name, score in baselines.items()}}
    )


def _for_own_blocks(card: Card, probes: FunctionProbes, test: FunctionRows, model: str) -> Card:
    """With thresholds of its own, where enough of the model's blocks were held out."""
    own = test.likeliest_blocks(model)
    if card.function is None or min(test.failing[own].sum(), (~test.failing[own]).sum()) < FEWEST_OF_EACH:
        return card
    line, thresholds = levels_for(
        probes.failure.log_odds(test.values, test.states)[own], test.failing[own], True
    )
    return replace(
        card, function=replace(card.function, calibration=line, marks_in_context=True), thresholds=thresholds
    )


def train_functions(dataset: Path, args: TrainArgs, runner: Runner, budget: Budget) -> Outcome:
    model, named = runner.model, store.named_for(FUNCTIONS, args.detector)
    pair = [detector_for(model, named, FUNCTIONS, args.project, author) for author in (OTHERS, MODEL)]
    start = pair[0].probes
    cases = read_cases(
        dataset, pair[0], runner, budget.share(0.9), most=args.limit if args.built else None, singly=True
    )
    splits = []
    for name, held_out in (("train", False), ("test", True)):
        own = [case for case in cases if (case.split == "test") == held_out]
        rows = FunctionRows(own, (start.spec.values, start.spec.lines)) if own else None
        if rows is None or len({*rows.failing.tolist()}) < 2:
            raise TooLittle(
                f"the {name} split needs both failing and passing functions: give more data or more time"
            )
        splits.append(rows)
    train, test = splits

    def with_states(spec: FunctionSpec) -> FunctionSpec:
        return replace(spec, layers=model.function_layers, width=model.backend.width)

    runner.progress(FITTING, 0, 0)
    probes = refined(start, train, with_states(start.spec))
    units = test.tasks if len({*test.tasks}) >= _FEWEST_TASKS else np.arange(len(test.tasks))
    gain = gain_of(DEFECT, test.failing, units, _risks(probes, test), _risks(start, test))
    folder, metrics = store.new_folder(args.source, FUNCTIONS), _metrics(probes, test)
    cards = [
        replace(
            one.card,
            model=model.identity,
            number_format=model.backend.number_format,
            function=with_states(one.probes.spec),
            data={"splits": read_manifest(dataset).splits, "refined_from": one.name},
            metrics=metrics,
        )
        for one in pair
    ]
    cards[1] = _for_own_blocks(cards[1], probes, test, runner.name)
    write_detector(folder, [(card, {**pair[0].weights, **probes.weights}) for card in cards])
    if gain.shown:
        store.activate(folder, model.identity, args.project)
    previous = {"name": pair[0].name, "metrics": _metrics(start, test)}
    return outcome_of(folder.name, DEFECT, gain.shown, gain, metrics, previous, args.project)
