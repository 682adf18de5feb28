"""Compare the belief classifier with its baselines and its variants, on held-out wrong lines."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from caveat.core.belief.classifier import TOKENS
from caveat.core.belief.sampling import BeliefSpec, Sampling
from caveat.core.detectors import store
from caveat.core.detectors.card import COMPLETION
from caveat.core.features.names import PREDICTING_STATES
from caveat.trainer.data.dataset import TooLittle, read_manifest
from caveat.trainer.evaluation.baselines import boosted_trees
from caveat.trainer.experiments import belief_baselines
from caveat.trainer.features.examples import Splits, examples
from caveat.trainer.features.shards import spec_for
from caveat.trainer.runtime.budget import UNLIMITED
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.training.belief.classifier import (
    FEWEST,
    TOKEN,
    TrainingSet,
    belief_metrics,
    enough,
    fit,
    new_classifier,
    scores_of,
)
from caveat.trainer.training.belief.labels import LIKELY, SHARE_OF_THE_OTHERS, BeliefLine, counted, sample
from caveat.trainer.training.belief.lines import Sampled, sampled
from caveat.trainer.training.starting_points import trainable_for

_ASKED = {"validation": 20, "test": 100}  # lines of each type, for the baselines that run the model

Lines = dict[str, Sampled]


@dataclass(frozen=True)
class BeliefComparison:
    document: dict[str, Any]
    test: Sampled  # the wrong lines of the two types
    confident: np.ndarray


def _decided(lines: Lines, sampling: Sampling) -> Lines:
    """Any line can teach. The verdicts are about wrong ones, so those are the test."""
    decided = {split: split_lines.decided(sampling) for split, split_lines in lines.items()}
    return decided | {"test": decided["test"].where(decided["test"].wrong)}


def _probe(
    lines: Lines, targets: Callable[[Sampled], np.ndarray], layer: int = -1, probability: bool = False
) -> np.ndarray:
    """The test lines' scores, by a classifier that is fitted to these targets."""
    train, validation = (TrainingSet.of(lines[split], targets(lines[split]), layer) for split in FEWEST)
    start = new_classifier(BeliefSpec(layer, train.states.shape[1], TOKEN, probability), train)
    return scores_of(fit(start, train, validation), lines["test"], layer)


def _variant(lines: Lines, sampling: Sampling, layer: int = -1) -> dict[str, Any]:
    lines = _decided(lines, sampling)
    if not enough(lines, sampling) or not len(lines["test"].wrong):
        return belief_metrics(
            lines["test"].where(np.zeros(len(lines["test"].wrong), bool)), np.zeros(0), sampling
        )
    return belief_metrics(
        lines["test"], _probe(lines, lambda split_lines: split_lines.confident(sampling), layer), sampling
    )


def _centred(known: Sampled, scores: np.ndarray, others: np.ndarray, sampling: Sampling) -> np.ndarray:
    """The others' scores, with 0 where the known lines divide best."""
    confident = known.confident(sampling)
    weights = TrainingSet.of(known, confident).weights.numpy() * len(scores)
    line = LogisticRegression(C=100).fit(scores[:, None], confident, weights)
    return others + line.intercept_[0] / max(line.coef_[0, 0], 1e-6)


def _asked(lines: Lines, data: Splits, sampling: Sampling, runner: Runner) -> dict[str, dict[str, Any]]:
    chosen, asked = {}, {}
    for split, count in _ASKED.items():
        confident, order = (
            lines[split].confident(sampling),
            np.random.default_rng(0).permutation(len(lines[split].wrong)),
        )
        places = [order[confident[order] == side][:count] for side in (True, False)]
        chosen[split] = lines[split].where(np.sort(np.concatenate(places)))
        numbers = set(chosen[split].number)
        asked[split] = [line for n, (line, _) in enumerate(counted(data[split], sampling)) if n in numbers]

    def scores(name: str, score: Callable[[BeliefLine], float], split: str = "test") -> np.ndarray:
        found = []
        for done, line in enumerate(asked[split]):
            runner.progress(f"Baseline {name}", done, len(asked[split]))
            found.append(score(line))
        return np.array(found)

    found = {
        name: scores(
            name, partial(belief_baselines.multiple_choice, runner.model, few_shot=name == "few-shot")
        )
        for name in ("direct-instruction", "few-shot")
    }
    sar = [scores("sar", partial(belief_baselines.sar, runner.model), split) for split in _ASKED]
    found["sar"] = _centred(chosen["validation"], sar[0], sar[1], sampling)
    return {
        name: belief_metrics(chosen["test"], baseline_scores, sampling)
        for name, baseline_scores in found.items()
    }


def _across_sources(lines: Lines, sampling: Sampling) -> list[dict[str, Any]]:
    """Each language in turn is left out of the fit, and is the test."""
    rows = []
    for language in sorted(set(lines["test"].language)):
        parts = {
            split: split_lines.where((split_lines.language == language) == (split == "test"))
            for split, split_lines in lines.items()
        }
        rows.append({"left_out": str(language), **_variant(parts, sampling)})
    return rows


def _ablations(
    data: Splits, lines: Lines, sampling: Sampling, runner: Runner, default: dict[str, Any]
) -> dict[str, list[dict[str, Any]]]:
    """`default` holds the metrics with nothing varied."""
    runner.progress("Fitting variants", 0, 0)
    layers = data["train"].wanted.layers
    pairs = {
        (sampling.confident - less, sampling.uncertain + more)
        for less, more in ((0, 0), (2, 0), (0, -2), (0, 3), (4, 1))
    }
    variants = [
        replace(sampling, confident=high, uncertain=low)
        for high, low in sorted(pairs, reverse=True)
        if 2 <= low <= high
    ]

    def at(token: str) -> Lines:
        return {split: sampled(split_examples, sampling, token) for split, split_examples in data.items()}

    return {
        "thresholds": [
            {"confident": variant.confident, "uncertain": variant.uncertain}
            | (default if variant == sampling else _variant(lines, variant))
            for variant in variants
        ],
        "layers": [
            {"layer": layer} | (default if layer == layers[-1] else _variant(lines, sampling, place))
            for place, layer in enumerate(layers)
        ],
        "tokens": [
            {"token": token} | (default if token == TOKEN else _variant(at(token), sampling))
            for token in TOKENS
        ],
    }


def _histogram(lines: Sampled, sampling: Sampling) -> dict[str, list[float]]:
    """For 1, 2 and more repetitions, how many lines of the split the sampled ones stand for."""
    return {
        name: np.bincount(lines.repetitions[own], lines.weight[own], sampling.samples + 1)[1:]
        .round()
        .tolist()
        for name, own in (("right", ~lines.wrong), ("wrong", lines.wrong))
    }


def compare_beliefs(
    dataset: Path, sampling: Sampling, detector: str | None, runner: Runner, share: float
) -> BeliefComparison:
    model = runner.model
    current = trainable_for(model, store.named_for(COMPLETION, detector))
    data = examples(dataset, spec_for([PREDICTING_STATES], model, current), runner, share=share)
    sample(data, sampling, runner, UNLIMITED)
    every = {split: sampled(split_examples, sampling, TOKEN) for split, split_examples in data.items()}
    lines = _decided(every, sampling)
    train, test = lines["train"], lines["test"]
    if not enough(lines, sampling) or not len(test.wrong):
        raise TooLittle(
            "too few lines are confident, or too few uncertain, to fit a classifier: give more data"
        )

    runner.progress("Fitting beliefs", 0, 0)
    confident = partial(Sampled.confident, sampling=sampling)
    text = boosted_trees(
        train.text,
        confident(train),
        TrainingSet.of(train, confident(train)).weights.numpy() * len(train.text),
    )
    scores = {
        "random": np.zeros(len(test.wrong)),
        "text-only": text(test.text),
        "line-probability": _centred(train, train.odds, test.odds, sampling),
        "hidden-state": _probe(lines, confident),
        "hidden-state+line-probability": _probe(lines, confident, probability=True),
        "mind": _probe(every | {"test": test}, lambda split_lines: ~split_lines.wrong),
    }
    if current.belief:
        own = _decided({"test": sampled(data["test"], sampling, current.belief.spec.token)}, sampling)
        scores[f"detector {current.name}"] = scores_of(current.belief, own["test"])
    rows = {
        name: belief_metrics(test, estimator_scores, sampling) for name, estimator_scores in scores.items()
    } | _asked(lines, data, sampling, runner)
    document = {
        "model": model.identity.name,
        "source": read_manifest(dataset).source,
        "sampling": asdict(sampling) | {"likely": LIKELY, "share_of_the_others": SHARE_OF_THE_OTHERS},
        "token": TOKEN,
        "data": {
            split: {
                "groups": len(set(split_lines.group)),
                "sampled": len(split_lines.wrong),
                "confident": int(confident(split_lines).sum()),
                "uncertain": int((split_lines.repetitions < sampling.uncertain).sum()),
            }
            for split, split_lines in every.items()
        },
        "rows": [{"estimator": name, **row} for name, row in rows.items()],
        "ablations": _ablations(data, every, sampling, runner, rows["hidden-state"]),
        "cross_source": _across_sources(every, sampling),
        "histogram": _histogram(every["test"], sampling),
    }
    return BeliefComparison(document, test, confident(test))
