"""The whole comparison on one data set: every estimator on every set of features, beside the baselines."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from caveat.core.detectors import store
from caveat.core.detectors.card import COMPLETION, REVIEW
from caveat.core.features.inner import INNER
from caveat.core.features.names import FEATURES, PREDICTING_STATES, PUBLISHED, SELF_ATTENTION
from caveat.trainer.data.dataset import ANSWERS, Manifest, read_manifest
from caveat.trainer.evaluation.baselines import text_only
from caveat.trainer.evaluation.metrics import interval, line_metrics, pr_auc, resampled_pr_auc
from caveat.trainer.evaluation.samples import Samples, sample_metrics, samples_of, type_metrics
from caveat.trainer.experiments.candidates import (
    Candidate,
    baseline_candidates,
    detector_candidate,
    fitted_candidates,
)
from caveat.trainer.features.examples import Splits, examples
from caveat.trainer.features.lines import Lines, lines_of
from caveat.trainer.features.shards import spec_for
from caveat.trainer.runtime.overall import FITTING
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.tables.spool import plain_name
from caveat.trainer.training.initial import TrainSample
from caveat.trainer.training.starting_points import trainable_for

# The default sets of features: each feature alone, the published best, the published six, and all.
_COLUMNS = (
    *((name,) for name in (*PUBLISHED, PREDICTING_STATES)),
    PUBLISHED[:3],
    PUBLISHED,
    FEATURES,
)
_DOMAINS = 3
_FEWEST_OF_A_CLASS = 5  # lines of a domain, in each split


@dataclass(frozen=True)
class Request:
    estimators: Sequence[str]
    columns: Sequence[tuple[str, ...]]  # sets of features; none for the default ones
    prompt: str | None  # task or file; by default as the answers were written
    detector: str | None
    share: float


@dataclass(frozen=True)
class Comparison:
    document: dict[str, Any]  # as --json prints it
    best: Candidate  # of the fitted ones, on the validation split
    candidates: list[Candidate]
    test: Lines
    samples: Samples | None


def _row(candidate: Candidate, lines: dict[str, Lines], samples: Samples | None) -> dict[str, Any]:
    test = lines["test"]
    resampled = resampled_pr_auc(test.wrong, candidate.test, test.group)
    row: dict[str, Any] = {"estimator": candidate.estimator, "features": list(candidate.features)}
    row |= line_metrics(test.wrong, candidate.test, candidate.risk) | {
        "pr_auc_spread": round(float(np.nanstd(resampled)), 4),
        "pr_auc_interval": interval(resampled),
        "pr_auc_validation": pr_auc(lines["validation"].wrong, candidate.validation),
    }
    if samples:
        row |= sample_metrics(
            samples, test.wrong, candidate.test, candidate.risk, candidate.estimator == "random"
        )
    return row


def _headline(best: Candidate, rival: Candidate, test: Lines) -> dict[str, Any]:
    ours, theirs = (pr_auc(test.wrong, candidate.test) or 0.0 for candidate in (best, rival))
    margins = np.subtract(
        *(resampled_pr_auc(test.wrong, candidate.test, test.group) for candidate in (best, rival))
    )
    return {
        "estimator": best.estimator,
        "features": list(best.features),
        "pr_auc": ours,
        "chance": round(float(test.wrong.mean()), 4),
        "baseline": rival.estimator,
        "baseline_pr_auc": theirs,
        "margin": round(ours - theirs, 4),
        "margin_interval": interval(margins),
    }


def _cross_domain(
    best: Candidate, data: Splits, lines: dict[str, Lines], runner: Runner
) -> list[dict[str, Any]]:
    """The best estimator, fitted and calibrated on one domain alone, and measured on each."""

    def has_both(domain: str) -> bool:
        counts = (
            np.bincount(split_lines.wrong[split_lines.domain == domain], minlength=2)
            for split_lines in lines.values()
        )
        return all(count.min() >= _FEWEST_OF_A_CLASS for count in counts)

    train, test = lines["train"], lines["test"]
    domains = sorted(
        [name for name, _ in Counter(train.domain.tolist()).most_common() if has_both(name)][:_DOMAINS]
    )
    rows = []
    for number, fitted_on in enumerate([*domains, "all"] if len(domains) > 1 else []):
        runner.progress("Fitting across domains", number, len(domains))
        candidate, own = best, train
        if fitted_on != "all":
            narrow = {
                split: split_examples if split == "test" else split_examples.of_domain(fitted_on)
                for split, split_examples in data.items()
            }
            (candidate,) = fitted_candidates(
                narrow, TrainSample(narrow["train"]), [best.estimator], best.features
            )
            own = train.where(train.domain == fitted_on)
        scores = {
            "pr_auc": candidate.test,
            "text_only": text_only(own, test)[0],
            "msp": test.msp,
        }
        for domain in domains:
            there = test.domain == domain
            metrics = {name: pr_auc(test.wrong[there], score[there]) for name, score in scores.items()}
            chance = round(float(test.wrong[there].mean()), 4)
            rows.append(
                {"fitted_on": fitted_on, "tested_on": domain, "lines": int(there.sum()), "chance": chance}
                | metrics
            )
    return rows


def _written_by_itself(manifest: Manifest, runner: Runner) -> bool:
    if manifest.model:
        return manifest.model.fingerprint == runner.model.identity.fingerprint
    return {plain_name(name) for name in manifest.writers} == {plain_name(runner.name)}


def compare(dataset: Path, request: Request, runner: Runner) -> Comparison:
    manifest, model = read_manifest(dataset), runner.model
    answers, own = manifest.content == ANSWERS, _written_by_itself(manifest, runner)
    as_answers = answers and (request.prompt == "task" if request.prompt else own)
    attends = model.backend.attends
    possible = {name for name in FEATURES if attends or name not in INNER or INNER[name].needs != "attention"}
    columns = list(dict.fromkeys(request.columns or (names for names in _COLUMNS if possible >= set(names))))
    role = REVIEW if answers else COMPLETION
    named = store.named_for(role, request.detector)
    # On answers, only a stored review detector has learnt these labels, and it was fitted on files.
    detectors = [] if answers and (as_answers or not named) else [trainable_for(model, named, role)]
    names = [name for column in columns for name in column]
    if attends:
        names.append(SELF_ATTENTION)
    data = examples(
        dataset, spec_for(names, model, *detectors, as_answers=as_answers), runner, share=request.share
    )

    lines = {split: lines_of(split_examples) for split, split_examples in data.items()}
    baselines, fitted, train_sample = (
        list(baseline_candidates(lines)),
        list[Candidate](),
        TrainSample(data["train"]),
    )
    runner.progress(FITTING, 0, len(columns) * len(request.estimators))
    for column in columns:
        for candidate in fitted_candidates(data, train_sample, request.estimators, column):
            fitted.append(candidate)
            runner.progress(FITTING, len(fitted), len(columns) * len(request.estimators))
    test, samples = lines["test"], samples_of(data["test"], lines["test"]) if answers else None
    best = max(fitted, key=lambda candidate: pr_auc(lines["validation"].wrong, candidate.validation) or 0.0)
    rival = max(baselines, key=lambda candidate: pr_auc(test.wrong, candidate.test) or 0.0)
    candidates = [*baselines, *(detector_candidate(detector, data) for detector in detectors), *fitted]
    by_type = {"best": best.test} | {
        candidate.estimator: candidate.test
        for candidate in baselines
        if candidate.estimator in ("random", "text-only", "msp")
    }
    document = {
        "model": model.identity.name,
        "source": manifest.source,
        "data": {
            "content": manifest.content,
            "own_output": own,
            "prompt": "task" if as_answers else "file",
            "writers": manifest.writers or ({manifest.model.name: 0} if manifest.model else {}),
            "judges": list(manifest.judges),
            "skipped_rows": manifest.skipped_rows,
            "splits": {
                split: {
                    "groups": len(set(split_lines.group)),
                    "lines": len(split_lines.wrong),
                    "hallucinated": int(split_lines.wrong.sum()),
                }
                for split, split_lines in lines.items()
            },
        },
        "headline": _headline(best, rival, test),
        "rows": [_row(candidate, lines, samples) for candidate in candidates],
        "cross_domain": _cross_domain(best, data, lines, runner),
        "types": type_metrics(samples, test.wrong, by_type) if samples else [],
    }
    return Comparison(document, best, candidates, test, samples)
