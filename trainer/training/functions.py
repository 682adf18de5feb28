"""From answers that the large model has read to the rows and labels of each of its three probes."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from caveat.core.detectors.card import FunctionSpec
from caveat.core.detectors.probes import FunctionProbes, Probe
from caveat.core.features.functions import POOLINGS, FunctionFeatures
from caveat.trainer.data.rows import REFERENCE
from caveat.trainer.features.functions import Case
from caveat.trainer.sources.tables.spool import plain_name
from caveat.trainer.training.probes import Design, Labels, added

_COMPONENTS, _LINE_COMPONENTS = 400, 96
Term = tuple[int, int, float, float]


@dataclass(frozen=True)
class Penalties:
    """On the weights of the states. The defaults are those that recipes/fit_functions.py chose."""

    failure: float = 0.3
    blame: float = 1.0
    agreement: float = 0.3
    poolings: tuple[str, ...] = POOLINGS


def _labels(terms: Sequence[Term]) -> Labels:
    rows, against, targets, weights = np.reshape(terms, (-1, 4)).T
    return Labels(rows.astype(int), against.astype(int), targets, weights)


@dataclass(frozen=True)
class Judged:
    """One function of an answer."""

    case: Case
    name: str
    features: FunctionFeatures
    failing: bool


def _judged(case: Case) -> Iterator[Judged]:
    """In a model's failing answer, the function with most of the patch's lines is taken for the cause."""
    wrong = case.wrong
    edited = [len(wrong.intersection(features.rows)) for features in case.features]
    for index, (function, features) in enumerate(zip(case.functions, case.features, strict=True)):
        if case.by_people or not case.answer.failing:
            yield Judged(case, function.name, features, bool(edited[index]))
        elif index == edited.index(max(edited)):
            yield Judged(case, function.name, features, True)


def agreement_of(groups: Sequence[int]) -> float:
    """The share of pairs of samples that behave alike."""
    return sum(size * (size - 1) for size in groups) / (sum(groups) * (sum(groups) - 1))


class FunctionRows:
    """A task's own solution is left out: it always passes, so a probe would learn people's style."""

    def __init__(
        self, cases: Sequence[Case], names: tuple[tuple[str, ...], tuple[str, ...]] | None = None
    ) -> None:
        self.functions = [one for case in cases if case.answer.model != REFERENCE for one in _judged(case)]
        first = self.functions[0].features
        self.value_names, self.line_names = names or (first.values.names, first.lines.names)
        self.failing = np.array([one.failing for one in self.functions])
        self.sources = np.array([one.case.source for one in self.functions])
        self.tasks = np.array([one.case.task.key for one in self.functions])
        self.values = np.vstack([one.features.values.pick(self.value_names) for one in self.functions])
        self.states = np.stack([one.features.states.ravel() for one in self.functions])

    def written_by(self, model: str) -> np.ndarray:
        return np.array([plain_name(one.case.answer.model) == plain_name(model) for one in self.functions])

    def likeliest_blocks(self, model: str) -> np.ndarray:
        """The model's first answer to each task, which is the one that a user would get."""
        own, first = np.flatnonzero(self.written_by(model)), np.zeros(len(self.functions), bool)
        first[own[np.unique(self.tasks[own], return_index=True)[1]]] = True
        return first

    def design(self, poolings: Sequence[str]) -> Design:
        used = np.repeat([name in poolings for name in POOLINGS], self.states.shape[1] // len(POOLINGS))
        return Design(self.values, self.states, _COMPONENTS, used)

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        """Of a failing and a passing version of one function."""
        versions = defaultdict(list)
        for row, one in enumerate(self.functions):
            versions[one.case.source, one.case.task.key, one.name].append(row)
        every = (pair for rows in versions.values() for pair in product(rows, rows))
        return [(bad, good) for bad, good in every if self.failing[bad] and not self.failing[good]]

    @cached_property
    def failure(self) -> Labels:
        """Within a source both results weigh the same, so that knowing the source is of no use."""
        counts = Counter(zip(self.sources, self.failing, strict=True))
        terms: list[Term] = []
        for row, (source, failing) in enumerate(zip(self.sources, self.failing, strict=True)):
            own, other = counts[source, failing], counts[source, not failing]
            terms.append((row, -1, failing, (own + other) / (2 * own) if other else 1.0))
        sizes = Counter((self.sources[bad], self.tasks[bad]) for bad, _ in self.pairs)
        terms += [(bad, good, 1.0, 2 / sizes[self.sources[bad], self.tasks[bad]]) for bad, good in self.pairs]
        return _labels(terms)

    @cached_property
    def agreement(self) -> Labels:
        sampled = ((row, one.case.answer.groups) for row, one in enumerate(self.functions))
        return _labels([(row, -1, agreement_of(groups), 1.0) for row, groups in sampled if sum(groups) > 1])

    @cached_property
    def lines(self) -> "LineRows":
        return LineRows([one for one in self.functions if one.failing], self.line_names)


class LineRows:
    """The lines of failing functions. Each line that the patch edits should outrank each that it keeps."""

    def __init__(self, functions: Sequence[Judged], names: tuple[str, ...]) -> None:
        self.functions = [one for one in functions if {*one.features.rows} & (one.case.rows - one.case.wrong)]
        self.functions = [one for one in self.functions if one.case.wrong.intersection(one.features.rows)]
        self.spans: list[tuple[list[int], list[int]]] = []  # each function's edited rows, and its kept ones
        terms, start = list[Term](), 0
        for one in self.functions:
            places, wrong = dict(zip(one.features.rows, range(start, 10**9), strict=False)), one.case.wrong
            edited, kept = (
                [places[row] for row in rows & places.keys()] for rows in (wrong, one.case.rows - wrong)
            )
            terms += [(bad, good, 1.0, 3 / len(edited) ** 2 / len(kept)) for bad in edited for good in kept]
            self.spans.append((edited, kept))
            start += len(places)
        self.labels, self._names = _labels(terms), names

    @cached_property
    def values(self) -> np.ndarray:
        return np.vstack([one.features.lines.pick(self._names) for one in self.functions])

    @cached_property
    def states(self) -> np.ndarray:
        return np.vstack(
            [one.features.line_states.reshape(len(one.features.rows), -1) for one in self.functions]
        )

    @cached_property
    def design(self) -> Design:
        return Design(self.values, self.states, _LINE_COMPONENTS)


def fitted(rows: FunctionRows, spec: FunctionSpec, penalties: Penalties) -> FunctionProbes:
    design, lines = rows.design(penalties.poolings), rows.lines
    return FunctionProbes(
        spec,
        design.probe(design.fit(rows.failure, penalties.failure)),
        lines.design.probe(lines.design.fit(lines.labels, penalties.blame)),
        design.probe(design.fit(rows.agreement, penalties.agreement)),
    )


def _corrected(
    start: Probe, rows: FunctionRows | LineRows, design: Design, labels: Labels, penalty: float
) -> Probe:
    offsets = start.log_odds(rows.values, rows.states)
    return added(start, design.probe(design.fit(labels, penalty, offsets))) if len(labels.rows) else start


def refined(start: FunctionProbes, rows: FunctionRows, spec: FunctionSpec) -> FunctionProbes:
    """Each probe gets a correction. Passing functions keep their mean score, so the thresholds still hold."""
    penalties, lines = Penalties(), rows.lines
    design = rows.design(penalties.poolings)
    failure = _corrected(start.failure, rows, design, rows.failure, penalties.failure)
    before, after = (
        probe.log_odds(rows.values, rows.states)[~rows.failing].mean() for probe in (start.failure, failure)
    )
    return FunctionProbes(
        spec,
        replace(failure, bias=failure.bias + before - after),
        _corrected(start.blame, lines, lines.design, lines.labels, penalties.blame)
        if lines.functions
        else start.blame,
        _corrected(start.agreement, rows, design, rows.agreement, penalties.agreement),
    )
