"""Measure scores against the label "this line must change", each figure with an interval."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from caveat.core.pipelines.scored_lines import MOST_SQUIGGLES
from caveat.trainer.evaluation.metrics import draws, interval
from caveat.trainer.features.examples import UNKNOWN, Example

TOP = 3


@dataclass(frozen=True)
class DefectLines:
    """Each field has one entry for each labelled or suspect line."""

    target: np.ndarray
    function: np.ndarray  # the number of its completion, answer or piece of code
    group: np.ndarray
    exercise: np.ndarray  # the same for answers to the same task, or bodies of the same function
    domain: np.ndarray
    own: np.ndarray
    reference: np.ndarray
    greedy: np.ndarray
    msp: np.ndarray  # minus the logarithm of its probability
    text: np.ndarray  # [line, feature], the last of which is `own`

    def where(self, chosen: np.ndarray) -> "DefectLines":
        return DefectLines(*(getattr(self, field.name)[chosen] for field in fields(self)))

    @property
    def edited(self) -> np.ndarray:
        """By the patch, however large that is."""
        return self.target != 0

    @cached_property
    def functions(self) -> list[np.ndarray]:
        """The indices of each one's lines."""
        return np.split(np.arange(len(self.target)), np.flatnonzero(np.diff(self.function)) + 1)

    @cached_property
    def failing(self) -> np.ndarray:
        return self.of_functions(self.edited, np.max)

    def of_functions(self, values: np.ndarray, pool: Callable[[np.ndarray], object]) -> np.ndarray:
        return np.array([pool(values[lines]) for lines in self.functions])

    def first(self, values: np.ndarray) -> np.ndarray:
        return values[[lines[0] for lines in self.functions]]


def defect_lines(examples: Iterable[Example]) -> DefectLines:
    rows, function, last = [], 0, None
    for example in examples:
        origin, features = example.origin, example.line_features
        function += origin.own or origin != last  # The chunks of one answer are one function.
        exercise, last = f"{origin.group} {origin.part if origin.own else ''}", origin
        facts = function, origin.group, exercise, origin.domain, origin.own, origin.reference
        for target, span, text in zip(
            example.line_targets.tolist(), features.spans, features.lines.values, strict=True
        ):
            if target != UNKNOWN:
                rows.append(
                    (target, *facts, not example.number, -sum(span.logprobs), np.append(text, origin.own))
                )
    return DefectLines(*map(np.array, zip(*rows, strict=True)))


@dataclass(frozen=True)
class Figure:
    value: float
    interval: list[float]  # 95%, by a bootstrap
    count: int  # of what it is measured on

    def __format__(self, style: str) -> str:
        low, high = self.interval
        return f"{self.value:{style}} ({low:{style}} to {high:{style}})"


def mean(values: np.ndarray, groups: np.ndarray) -> Figure | None:
    if not len(values):
        return None
    means = np.array([np.average(values, weights=weights) for weights in draws(groups)])
    return Figure(round(float(values.mean()), 4), interval(means), len(values))


def roc_auc(wrong: np.ndarray, score: np.ndarray, groups: np.ndarray) -> Figure | None:
    """Unlike scikit-learn's, it sorts only once for all draws."""
    if not 0 < wrong.sum() < len(wrong):
        return None
    _, ties = np.unique(score, return_inverse=True)

    def area(weights: np.ndarray) -> float:
        bad, good = np.bincount(ties, weights * wrong), np.bincount(ties, weights * ~wrong)
        return (
            float(bad @ (good.cumsum() - good / 2) / (bad.sum() * good.sum()))
            if bad.any() and good.any()
            else np.nan
        )

    return Figure(
        round(area(np.ones(len(wrong))), 4), interval(np.array(list(map(area, draws(groups))))), len(wrong)
    )


def ranking(lines: DefectLines, score: np.ndarray) -> dict[str, Figure | None]:
    """A function's score is that of its riskiest line.

    References are left out. They all pass, so telling a person's style from a model's would count as skill.
    """
    lines, score = lines.where(~lines.reference), score[~lines.reference]
    highest, failing, exercises = (
        lines.of_functions(score, np.max),
        lines.failing,
        lines.first(lines.exercise),
    )
    orders = []
    for exercise in np.unique(exercises):
        bad, good = (highest[(exercises == exercise) & (failing == side)] for side in (True, False))
        orders += [(np.sign(bad[:, None] - good).mean() + 1) / 2] if len(bad) and len(good) else []
    return {
        "ROC-AUC of lines that the patch edits": roc_auc(lines.edited, score, lines.exercise),
        "ROC-AUC of failing functions": roc_auc(failing, highest, exercises),
        "ROC-AUC within a task": mean(np.array(orders), np.arange(len(orders))),
    }


def squiggles(lines: DefectLines, score: np.ndarray, level: float) -> dict[str, Figure | None]:
    """As an editor marks the model's own completions."""
    marked = np.zeros(len(score), bool)
    for own in lines.functions:
        riskiest = own[np.argsort(-score[own], kind="stable")[:MOST_SQUIGGLES]]
        marked[riskiest] = score[riskiest] >= level
    counts, failing, exercises = (
        lines.of_functions(marked, np.sum),
        lines.failing,
        lines.first(lines.exercise),
    )
    in_failing = np.repeat(failing, list(map(len, lines.functions)))
    by_chance = np.repeat(lines.of_functions(lines.edited, np.mean), list(map(len, lines.functions)))
    hit = marked & in_failing
    return {
        "Passing functions with a squiggle": mean(counts[~failing] > 0, exercises[~failing]),
        "Their lines with one": mean(marked[~in_failing], lines.exercise[~in_failing]),
        "Failing functions with a squiggle": mean(counts[failing] > 0, exercises[failing]),
        "Squiggles in a failing function": mean(counts[failing], exercises[failing]),
        "Those on a line that the patch edits": mean(lines.edited[hit], lines.exercise[hit]),
        "A random line of the same functions": mean(by_chance[hit], lines.exercise[hit]),
    }


def hit(wrong: np.ndarray, score: np.ndarray | None) -> float:
    """Whether a wrong line is among a case's top three. Ties count against it. No score gives the chance."""
    if score is None:
        return 1 - math.comb((~wrong).sum(), TOP) / max(math.comb(len(wrong), TOP), 1)
    return float((score[~wrong] >= score[wrong].max()).sum() < TOP)


def among_the_riskiest(lines: DefectLines, score: np.ndarray | None) -> Figure | None:
    cases = [own for own in lines.functions if lines.edited[own].any()]
    hits = np.array([hit(lines.edited[own], None if score is None else score[own]) for own in cases])
    return mean(hits, np.arange(len(hits)))
