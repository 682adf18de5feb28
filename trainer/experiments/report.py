"""Write a comparison as one HTML page that needs no other file and no network."""

import base64
from pathlib import Path
from typing import Any

import jinja2
from sklearn.metrics import confusion_matrix

from caveat.core.storage import write_atomically
from caveat.trainer.evaluation.samples import function_risks
from caveat.trainer.experiments import plots
from caveat.trainer.experiments.belief_comparison import BeliefComparison
from caveat.trainer.experiments.comparison import Comparison
from caveat.trainer.experiments.defect_comparison import cells

# PR-AUC in "Efficient Hallucination Detection in Automatic Code Generation".
_PUBLISHED_MODELS = ("DeepSeek-Coder 1.3B", "DeepSeek-Coder 6.7B", "DeepSeek-Coder 33B", "CodeLlama 7B")
_PUBLISHED = {
    ("random", ()): (0.313, 0.201, 0.205, 0.303),
    ("msp", ()): (0.277, 0.250, 0.192, 0.220),
    ("attention-score", ()): (0.493, 0.336, 0.303, 0.454),
    ("mlp", ("hidden-states",)): (0.669, 0.570, 0.579, 0.735),
    ("transformer", ("hidden-states", "attention", "probabilities")): (0.719, 0.606, 0.575, 0.811),
}
_LINES, _FUNCTIONS = ("right", "wrong"), ("passes", "fails")


def _pictures(comparison: Comparison) -> dict[str, dict[str, bytes]]:
    """For each section, each picture under its description."""
    best, wrong, samples = comparison.best, comparison.test.wrong, comparison.samples
    rivals = ("text-only", "msp", comparison.document["headline"]["baseline"])
    shown = [
        best,
        *(
            candidate
            for candidate in comparison.candidates
            if candidate.estimator in rivals and candidate.estimator != "random"
        ),
    ]
    lines = {
        "PR curves": plots.pr_curves(wrong, shown),
        "Calibration": plots.calibration(wrong, shown),
        "Histogram of the lines' risks": plots.histogram(
            "Risk of each line", "lines", best.risk, wrong, _LINES
        ),
        "Confusion matrix of lines": plots.confusion(
            "Lines", confusion_matrix(wrong, best.risk >= 0.5).tolist(), _LINES
        ),
    }
    functions = {}
    for name, risk in function_risks(samples, best.risk).items() if samples else ():
        failed = samples.failing[samples.tested] if samples else wrong
        if 0 < failed.sum() < len(failed):
            title, matrix = (
                f"Functions, by the {name} of their lines",
                confusion_matrix(failed, risk >= 0.5).tolist(),
            )
            functions[f"Histogram by the {name}"] = plots.histogram(
                title, "functions", risk, failed, _FUNCTIONS
            )
            functions[f"Confusion matrix by the {name}"] = plots.confusion(title, matrix, _FUNCTIONS)
    return {"lines": lines, "functions": functions}


def _write(template: str, path: Path, **values: Any) -> None:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters["figure"] = lambda value: "–" if value is None else f"{value:.3f}"
    environment.filters["embedded"] = lambda data: (
        f"data:image/svg+xml;base64,{base64.b64encode(data).decode()}"
    )
    write_atomically(path, environment.get_template(template).render(values).encode(errors="replace"))


def write_belief_report(comparison: BeliefComparison, path: Path) -> None:
    pictures = {
        "Histogram of repetitions": plots.repetitions(comparison.document["histogram"]),
        "Principal components of the states": plots.components(
            comparison.test.states[:, -1], comparison.confident
        ),
    }
    _write("belief.html", path, **comparison.document, pictures=pictures)


def write_defect_report(document: dict[str, Any], path: Path) -> None:
    header, rows = cells(document["figures"])
    _write("defects.html", path, **document, header=header, rows=rows)


def write_report(comparison: Comparison, path: Path) -> None:
    rows = {(row["estimator"], tuple(row["features"])): row for row in comparison.document["rows"]}
    _write(
        "report.html",
        path,
        **comparison.document,
        cells=rows,
        columns=list(dict.fromkeys(features for _, features in rows if features)),
        estimators=list(dict.fromkeys(estimator for estimator, features in rows if features)),
        best=rows[comparison.best.estimator, comparison.best.features],
        pictures=_pictures(comparison),
        published=_PUBLISHED,
        published_models=_PUBLISHED_MODELS,
    )
