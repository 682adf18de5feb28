"""Measure the large model's shipped detector on the test splits of recipes/function_datasets.py.

    python -m benchmarks.functions WORK [SOURCE[:CASES]...] [--small]

With --small, the small model reads the same answers, as in a check. Run it again to resume.
"""

import argparse
import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.tables import table
from caveat.core.checksums import digest
from caveat.core.detectors.card import FUNCTIONS, MODEL, OTHERS
from caveat.core.detectors.choice import detector_for
from caveat.core.detectors.detector import Detector
from caveat.core.engine import Engine
from caveat.core.features.functions import MARGIN
from caveat.core.llm.load import load_model
from caveat.core.pipelines.review import Reviewer
from caveat.core.records import Thresholds
from caveat.core.requests import DEFAULT_MODEL, LARGE_MODEL, NONE, Check, ModelOptions
from caveat.core.storage import write_atomically
from caveat.core.syntax.languages import named
from caveat.core.threads import one_blas_thread
from caveat.trainer.evaluation.defects import Figure, hit, mean, roc_auc
from caveat.trainer.features.functions import Case, read_cases
from caveat.trainer.features.shards import projects_of
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.training.functions import FunctionRows, Penalties
from recipes.fit_functions import rows_in

Risks = dict[int, float]  # by row
Checked = dict[str, tuple[list[Risks], Thresholds]]  # for each model: each case's risks


def shown(figure: Figure | None, style: str = ".2f") -> str:
    return f"{figure:{style}}" if figure else ""


def by_writer(cases: Sequence[Case]) -> np.ndarray:
    """How often each answer's writer fails on the other tasks."""
    failing, writers, tasks = np.array(
        [(c.answer.failing, c.answer.model, c.task.key) for c in cases], object
    ).T
    others = ((writers == writer) & (tasks != task) for writer, task in zip(writers, tasks, strict=True))
    return np.array([(failing[own].sum() + 1) / (own.sum() + 2) for own in others])


def orders(cases: Sequence[Case], scores: np.ndarray) -> np.ndarray:
    """For each task with both results: the share of pairs in which the failing answer scores higher."""
    failing, tasks, found = (
        np.array([c.answer.failing for c in cases]),
        np.array([c.task.key for c in cases]),
        [],
    )
    for task in np.unique(tasks):
        bad, good = (scores[(tasks == task) & (failing == side)] for side in (True, False))
        found += [(np.sign(bad[:, None] - good).mean() + 1) / 2] if len(bad) and len(good) else []
    return np.array(found)


def _each(values: np.ndarray, style: str) -> str:
    return shown(mean(values, np.arange(len(values))), style)


def _highest(cases: Sequence[Case], score: Callable[..., float]) -> np.ndarray:
    return np.array([max(map(score, case.features)) for case in cases])


def _answers(cases: Sequence[Case], checked: Checked, work: Path, runner: Runner) -> None:
    rows = rows_in(work, runner)
    design = rows.design(Penalties().poolings)
    plain = design.probe(design.fit(rows.failure, np.inf))
    scores = {name: np.array([max(one.values()) for one in risks]) for name, (risks, _) in checked.items()}
    scores |= {
        "Without hidden states": _highest(
            cases, lambda one: plain.log_odds(one.values.values, one.states)[0]
        ),
        "No less Yes": _highest(cases, lambda one: one.values.pick((MARGIN,)).item()),
        "Shortness, no LLM": -np.array(
            [sum(len(line.text.strip()) for line in c.answer.written) for c in cases]
        ),
        "The writer": by_writer(cases),
    }
    failing, tasks = np.array([c.answer.failing for c in cases]), np.array([c.task.key for c in cases])
    table(
        [f"ROC-AUC, {len(cases)} answers", "All", "Within a task", "The large model's lead there"],
        (
            [
                name,
                shown(roc_auc(failing, score, tasks)),
                _each(orders(cases, score), ".2f"),
                _each(orders(cases, scores["Large"]) - orders(cases, score), "+.2f"),
            ]
            for name, score in scores.items()
        ),
    )
    suspects = {name: scores[name] >= levels.strict for name, (_, levels) in checked.items()}
    table(
        ["With a suspect", "Failing", "Passing"],
        ([name, _each(own[failing], ".0%"), _each(own[~failing], ".0%")] for name, own in suspects.items()),
    )


def _top_three(cases: Sequence[Case], checked: Checked) -> None:
    def hits(risks: Sequence[Risks | None]) -> np.ndarray:
        found = []
        for case, own in zip(cases, risks, strict=True):
            rows = sorted(case.rows)
            score = own and np.array([own.get(row, 0.0) for row in rows])
            found.append(hit(np.isin(rows, [*case.wrong]), score))
        return np.array(found)

    lengths = [{line.line - 1: len(line.text.strip()) for line in case.answer.lines} for case in cases]
    found = {name: hits(risks) for name, (risks, _) in checked.items()}
    found |= {"The line's length, no LLM": hits(lengths), "Chance": hits([None] * len(cases))}
    table(
        [
            f"{cases[0].source}, {len(cases)} cases",
            "A wrong line is among the three riskiest",
            "The large model's lead",
        ],
        ([name, _each(own, ".0%"), _each(found["Large"] - own, "+.0%")] for name, own in found.items()),
    )


def _working(cases: Sequence[Case], checked: Checked) -> None:
    lines = sum(len(case.rows) for case in cases)
    highest = {
        name: (np.array([max(one.values()) for one in risks]), at) for name, (risks, at) in checked.items()
    }
    table(
        [f"{len(cases)} working functions, {lines:,} lines", "With a flag", "With a suspect"],
        (
            [name, (own >= at.balanced).sum(), _each(own >= at.strict, ".0%")]
            for name, (own, at) in highest.items()
        ),
    )


def _beliefs(cases: Sequence[Case], detector: Detector) -> None:
    """The published labels: ten alike is confident, fewer than five uncertain."""
    rows = FunctionRows([case for case in cases if sum(case.answer.groups) > 1])
    largest = np.array([one.case.answer.groups[0] for one in rows.functions])
    labelled, features = (largest == 10) | (largest < 5), [one.features for one in rows.functions]
    sureness = np.array(list(map(detector.probes.sureness, features)))
    surprisal, tokens = np.vstack([one.values.pick(("surprisal", "tokens")) for one in features]).T
    scores = {"The classifier": sureness, "The block's probability": -surprisal, "Shortness, no LLM": -tokens}
    table(
        [f"Beliefs: {labelled.sum()} of {len(largest)} blocks, {(largest == 10).sum()} confident", "ROC-AUC"],
        (
            [name, shown(roc_auc(largest[labelled] == 10, score[labelled], rows.tasks[labelled]))]
            for name, score in scores.items()
        ),
    )


def _by_the_small_model(cases: Sequence[Case], dataset: Path, threads: int) -> tuple[list[Risks], Thresholds]:
    engine, project_of, found = Engine(print), projects_of(dataset), []
    served = engine.models.served(ModelOptions(DEFAULT_MODEL, threads=threads, large=NONE), False, OTHERS)
    card = served.detectors.defect.card
    for case in cases:
        kept = dataset / "cache" / "small" / digest(card.weights_sha256, case.answer)
        if not kept.exists():
            reviewer = Reviewer(
                served.model, served.detectors, engine.checker_pool, project_of(case.task, case.answer)
            )
            parts = reviewer.check(Check(case.answer.code, named(case.task.language), rows=sorted(case.rows)))
            risks = [(line.record.line - 1, line.defect_risk) for part in parts for line in part]
            write_atomically(kept, json.dumps(risks).encode())
        found.append(dict(json.loads(kept.read_bytes())))
    return found, card.thresholds


def measure(dataset: Path, most: int | None, runner: Runner, small_threads: int | None) -> None:
    detector = detector_for(
        runner.model, None, FUNCTIONS, author=MODEL if dataset.name == "blocks" else OTHERS
    )
    probes, levels = detector.probes, detector.card.thresholds
    ranks_lines = dataset.name in ("real_bugs", "slips")
    cases = read_cases(
        dataset,
        detector,
        runner,
        splits=["test"],
        again=lambda _, features: ranks_lines and probes.risk(features) >= levels.strict,
        most=most,
    )
    if dataset.name == "blocks":
        return _beliefs(cases, detector)
    risks = [
        {row: risk for one in case.features for row, risk in probes.line_risks(one, case.rows).items()}
        for case in cases
    ]
    checked: Checked = {"Large": (risks, levels)}
    if small_threads is not None:
        checked["Small"] = _by_the_small_model(cases, dataset, small_threads)
    if dataset.name == "answers":
        return _answers(cases, checked, dataset.parents[1], runner)
    return (_top_three if ranks_lines else _working)(cases, checked)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("sources", nargs="*", default=["answers", "real_bugs", "slips", "working", "blocks"])
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--threads", type=int, default=0)
    arguments = parser.parse_args()
    runner = Runner(LARGE_MODEL, partial(load_model, threads=arguments.threads))
    for name, _, most in (source.partition(":") for source in arguments.sources):
        with one_blas_thread():
            dataset = arguments.work.resolve() / "functions" / name
            measure(
                dataset, int(most) if most else None, runner, arguments.threads if arguments.small else None
            )


if __name__ == "__main__":
    main()
