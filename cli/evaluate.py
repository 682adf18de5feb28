"""Compare estimators, features and baselines on held-out lines, and write an HTML report."""

import argparse
from pathlib import Path
from typing import Any

from caveat.cli import sources
from caveat.cli.terminal import progress_bar, show, show_json, show_table
from caveat.core.belief.sampling import Sampling
from caveat.core.detectors.card import DEFECT
from caveat.core.errors import CaveatError
from caveat.core.features.names import CHOICES
from caveat.core.text import printable
from caveat.trainer.data.dataset import ANSWERS, check_labels, read_manifest, share_of
from caveat.trainer.runtime.budget import UNLIMITED
from caveat.trainer.runtime.extras import require
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.dispatch import built, prepared
from caveat.trainer.training.config import ESTIMATORS

_METRICS = {
    "pr_auc": "PR-AUC",
    "pr_auc_spread": "±",
    "pr_auc_all_lines": "all lines",
    "pr_auc_failing": "failing",
    "roc_auc": "ROC-AUC",
    "brier_skill": "Brier skill",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    sources.add_arguments(parser)
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        type=Path,
        default=Path("caveat-report.html"),
        help="default: %(default)s",
    )
    parser.add_argument(
        "--estimator",
        action="append",
        choices=ESTIMATORS,
        help="fit only this one; repeatable. The baselines always run",
    )
    parser.add_argument(
        "--features",
        type=sources.feature_names,
        action="append",
        default=[],
        metavar="A+B",
        help=f"fit only on this set, of: {', '.join(CHOICES)}; repeatable",
    )
    parser.add_argument(
        "--prompt",
        choices=("task", "file"),
        help="read answers after their task's question, or as files (default: task for the model's own)",
    )
    parser.add_argument(
        "--belief", action="store_true", help="compare the belief classifier and its baselines instead"
    )
    parser.add_argument(
        "--role", choices=[DEFECT], help="compare defect detectors and their baselines instead"
    )
    sources.add_sampling(parser)


def _show(document: dict[str, Any]) -> None:
    rows, headline = document["rows"], document["headline"]
    keys = [key for key in _METRICS if key in rows[0]]
    show_table(
        ["estimator", "features", *(_METRICS[key] for key in keys)],
        [
            [
                row["estimator"],
                " + ".join(row["features"]),
                *("" if row[key] is None else f"{row[key]:.3f}" for key in keys),
            ]
            for row in rows
        ],
    )
    show("")
    show(
        f"Best on validation: {headline['estimator']} on {' + '.join(headline['features'])}. Its PR-AUC is "
        f"{headline['pr_auc']:.3f}, {headline['margin']:+.3f} on the best baseline, {headline['baseline']}."
    )
    if not document["data"]["own_output"]:
        show("The model read what other models wrote, not its own output.")


def _show_beliefs(document: dict[str, Any]) -> None:
    keys = {"auc": "AUC", "oh": "OH", "uh": "UH", "truthful": "Truthful"}
    rows = [
        [
            row["estimator"],
            *("" if row[key] is None else f"{row[key]:.3f}" for key in keys),
            f"{row['overconfident']}, {row['unaware']}",
        ]
        for row in document["rows"]
    ]
    show_table(["estimator", *keys.values(), "overconfident, unaware lines"], rows)
    show("")
    show("The lines to sample were picked by their probability, and are weighted for that.")


def _defects(dataset: Path, arguments: argparse.Namespace, runner: Runner, share: float) -> dict[str, Any]:
    from caveat.trainer.experiments.defect_comparison import compare_defects
    from caveat.trainer.experiments.report import write_defect_report

    document = compare_defects(dataset, arguments.detector, runner, share)
    write_defect_report(document, arguments.output)
    return document


def _show_defects(document: dict[str, Any]) -> None:
    from caveat.trainer.experiments.defect_comparison import cells

    show_table(*cells(document["figures"]))
    show("")
    show("In brackets are 95% intervals.")


def _risks(dataset: Path, arguments: argparse.Namespace, runner: Runner, share: float) -> dict[str, Any]:
    from caveat.trainer.experiments.comparison import Request, compare
    from caveat.trainer.experiments.report import write_report

    estimators = list(dict.fromkeys(arguments.estimator or ESTIMATORS))
    comparison = compare(
        dataset, Request(estimators, arguments.features, arguments.prompt, arguments.detector, share), runner
    )
    write_report(comparison, arguments.output)
    return comparison.document


def _beliefs(
    dataset: Path, sampling: Sampling, arguments: argparse.Namespace, runner: Runner, share: float
) -> dict[str, Any]:
    from caveat.trainer.experiments.belief_comparison import compare_beliefs
    from caveat.trainer.experiments.report import write_belief_report
    from caveat.trainer.pipeline import in_solutions

    if read_manifest(dataset).content == ANSWERS:
        dataset, share = in_solutions(dataset, arguments.limit, runner, UNLIMITED), 1.0
    comparison = compare_beliefs(dataset, sampling, arguments.detector, runner, share)
    write_belief_report(comparison, arguments.output)
    return comparison.document


def run(arguments: argparse.Namespace) -> None:
    sources.settle_role(arguments)
    require("caveat evaluate", "train", "matplotlib", "jinja2")
    source, output = arguments.source, arguments.output
    if output.is_dir() or (output.exists() and output.suffix.lower() not in (".html", ".htm")):
        raise CaveatError(f"{output} exists, and is no HTML file: name another for the report")
    sampling = sources.sampling_from(arguments) if arguments.belief else None
    if arguments.belief and (not sampling or arguments.estimator or arguments.features or arguments.prompt):
        raise CaveatError("--belief needs samples, and takes no --estimator, --features or --prompt")
    if arguments.role and (arguments.belief or arguments.estimator or arguments.features or arguments.prompt):
        raise CaveatError("--role takes no --belief, --estimator, --features or --prompt")
    with (
        progress_bar() as progress,
        sources.runner_from(arguments, progress) as runner,
        prepared(source, sources.selection_from(arguments, prefer_own=True), runner) as dataset,
    ):
        check_labels(dataset)
        share = share_of(dataset, arguments.limit if built(source) else None)
        if defects := arguments.role == DEFECT or read_manifest(dataset).tested:
            document = _defects(dataset, arguments, runner, share)
        elif sampling:
            document = _beliefs(dataset, sampling, arguments, runner, share)
        else:
            document = _risks(dataset, arguments, runner, share)
    if arguments.json:
        show_json(document | {"report": str(output.absolute())})
    else:
        (_show_defects if defects else _show_beliefs if sampling else _show)(document)
        show(f"Report: {printable(str(output.absolute()))}")
