"""Give a new detector its belief classifier: the current one's, refined where there are lines enough."""

from dataclasses import replace
from typing import Any

from caveat.core.belief.classifier import Classifier
from caveat.core.belief.sampling import BeliefSpec, Sampling
from caveat.trainer.belief.fit import TrainingSet, belief_metrics, fit, new_classifier, scores_of
from caveat.trainer.belief.labelling import sample
from caveat.trainer.belief.lines import Sampled, sampled
from caveat.trainer.budget import Budget
from caveat.trainer.examples import Splits
from caveat.trainer.runner import Runner

TOKEN = "line-mean"  # The published choice, the line's end, validates far worse.
FEWEST = {"train": 20, "validation": 4}  # lines of each class
_REFINING_RATE = 1e-4


def enough(lines: dict[str, Sampled], sampling: Sampling) -> bool:
    return all(lines[split].fewer(sampling) >= count for split, count in FEWEST.items())


def train_belief(
    current: Classifier | None, data: Splits, sampling: Sampling, runner: Runner, budget: Budget
) -> Classifier | None:
    sample(data, sampling, runner, budget)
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
