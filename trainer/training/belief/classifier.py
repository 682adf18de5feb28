"""Fit the belief classifier, and measure a score by how well it tells the two kinds of wrong line apart."""

import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from sklearn.metrics import roc_auc_score

from caveat.core.belief.sampling import BeliefSpec, Sampling
from caveat.core.detectors.networks.belief import Classifier
from caveat.trainer.features.examples import Splits
from caveat.trainer.runtime.budget import Budget
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.training.belief.labels import likely_lines_within, sample
from caveat.trainer.training.belief.lines import Sampled, sampled

TOKEN = "line-mean"  # The published choice, the line's end, validates far worse.
FEWEST = {"train": 20, "validation": 4}  # lines of each class
_REFINING_RATE = 1e-4
_STEPS, _STEPS_BETWEEN_LOOKS, _BATCH = 600, 20, 64


@dataclass(frozen=True)
class TrainingSet:
    """Lines with a target each."""

    states: torch.Tensor
    odds: torch.Tensor
    targets: torch.Tensor
    weights: torch.Tensor  # those of each class add up to a half

    @classmethod
    def of(cls, lines: Sampled, targets: np.ndarray, layer: int = -1) -> "TrainingSet":
        weights = (
            lines.weight / np.where(targets, lines.weight[targets].sum(), lines.weight[~targets].sum()) / 2
        )
        columns = lines.states[:, layer], lines.odds, targets, weights
        return cls(*(torch.tensor(column, dtype=torch.float32) for column in columns))

    @torch.no_grad()
    def loss(self, classifier: Classifier) -> float:
        scores = classifier.eval()(self.states, self.odds)
        return float(F.binary_cross_entropy_with_logits(scores, self.targets, self.weights, reduction="sum"))


def new_classifier(spec: BeliefSpec, train: TrainingSet) -> Classifier:
    torch.manual_seed(0)
    classifier = Classifier(spec)
    classifier.mean, classifier.spread = (
        train.states.mean(0),
        train.states.std(0, correction=0).clamp(min=1e-4),
    )
    return classifier


def fit(
    start: Classifier, train: TrainingSet, validation: TrainingSet, learning_rate: float = 1e-3
) -> Classifier:
    """On batches with both classes in equal shares. It ends with the weights that validated best."""
    classifier = copy.deepcopy(start)
    optimiser = torch.optim.AdamW(classifier.parameters(), learning_rate, weight_decay=0.1, fused=True)
    best = validation.loss(classifier), copy.deepcopy(classifier.state_dict())
    torch.manual_seed(0)
    for step in range(1, _STEPS + 1):
        chosen = torch.multinomial(train.weights, _BATCH, replacement=True)
        scores = classifier.train()(train.states[chosen], train.odds[chosen])
        optimiser.zero_grad()
        F.binary_cross_entropy_with_logits(scores, train.targets[chosen]).backward()
        optimiser.step()
        if step % _STEPS_BETWEEN_LOOKS == 0 and (loss := validation.loss(classifier)) < best[0]:
            best = loss, copy.deepcopy(classifier.state_dict())
    classifier.load_state_dict(best[1])
    return classifier.eval()


@torch.no_grad()
def scores_of(classifier: Classifier, lines: Sampled, layer: int = -1) -> np.ndarray:
    return classifier(
        torch.tensor(lines.states[:, layer]), torch.tensor(lines.odds, dtype=torch.float32)
    ).numpy()


def belief_metrics(lines: Sampled, scores: np.ndarray, sampling: Sampling) -> dict[str, Any]:
    """A score above 0 says confident. Truthful is the accuracy with both types in equal shares."""
    confident, weight = lines.confident(sampling), lines.weight
    counts = {"overconfident": int(confident.sum()), "unaware": int((~confident).sum())}
    if not all(counts.values()):
        return counts | dict.fromkeys(("auc", "oh", "uh", "truthful"))
    oh, uh = (
        np.average((scores > 0)[own] == side, weights=weight[own])
        for side, own in ((True, confident), (False, ~confident))
    )
    found = {
        "auc": roc_auc_score(confident, scores, sample_weight=weight),
        "oh": oh,
        "uh": uh,
        "truthful": (oh + uh) / 2,
    }
    return counts | {name: round(float(value), 4) for name, value in found.items()}


def enough(lines: dict[str, Sampled], sampling: Sampling) -> bool:
    return all(lines[split].fewer(sampling) >= count for split, count in FEWEST.items())


def train_belief(
    current: Classifier | None, data: Splits, sampling: Sampling, runner: Runner, budget: Budget
) -> Classifier | None:
    """A new detector's classifier: the current one, refined where there are lines enough."""
    if likely_lines_within(budget, data["train"], sampling, runner) < FEWEST["train"]:
        runner.warn("beliefs are judged as before: too few lines could be sampled to fit a classifier")
        return current
    sample(data, sampling, runner, budget.share(0.8))
    token, backend = current.spec.token if current else TOKEN, runner.model.backend
    lines = {split: sampled(examples, sampling, token).decided(sampling) for split, examples in data.items()}
    if not enough(lines, sampling):
        runner.warn("beliefs are judged as before: too few lines were sampled to fit a classifier")
        return current
    runner.progress("Fitting beliefs", 0, 0)
    train, validation = (TrainingSet.of(lines[split], lines[split].confident(sampling)) for split in FEWEST)
    if current:
        classifier = fit(current, train, validation, _REFINING_RATE)
    else:
        classifier = fit(
            new_classifier(BeliefSpec(backend.depth, backend.width, token, True), train), train, validation
        )
    test = lines["test"]
    metrics: dict[str, Any] = {"fitted_lines": len(train.targets)}
    if test.fewer(sampling):  # of right and wrong lines alike, since few wrong ones are confident
        metrics |= {"test": belief_metrics(test, scores_of(classifier, test), sampling)}
    classifier.spec = replace(classifier.spec, sampling=sampling, metrics=metrics)
    return classifier
