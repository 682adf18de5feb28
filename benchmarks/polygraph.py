"""Check the metrics against LM-Polygraph's. Only its metrics are loaded, so it needs no dependencies:

pip install --no-deps --target FOLDER lm-polygraph && python -m benchmarks.polygraph FOLDER
"""

import importlib
import sys
import types
from pathlib import Path

import numpy as np

from benchmarks.tables import table
from caveat.trainer.evaluation.metrics import line_metrics

CASES = 20


def main(folder: Path) -> None:
    package = sys.modules["their_metrics"] = types.ModuleType("their_metrics")
    package.__path__ = [str(folder / "lm_polygraph" / "ue_metrics")]
    names = ("pred_rej_area", "ue_metric", "pr_auc", "roc_auc")
    rejection, base, pr, roc = (importlib.import_module(f"their_metrics.{name}") for name in names)
    gaps: dict[str, float] = {}
    for seed in range(CASES):
        rng = np.random.default_rng(seed)
        wrong = rng.random(rng.integers(200, 2000)) < rng.uniform(0.1, 0.7)
        score = rng.normal(wrong * rng.uniform(0, 2))
        theirs = {"pr_auc": pr.PRAUC()(score, wrong * 1), "roc_auc": roc.ROCAUC()(score, wrong * 1)}
        for suffix, most in (("", 1.0), ("_50", 0.5)):
            area, right = rejection.PredictionRejectionArea(most), 1.0 - wrong
            theirs[f"rejection_area{suffix}"] = area(score, right)
            ends = area(-right, right), base.get_random_scores(area, right)
            theirs[f"rejection_ratio{suffix}"] = base.normalize_metric(area(score, right), *ends)
        ours = line_metrics(wrong, score, 1 / (1 + np.exp(-score)))
        gaps = {name: max(gaps.get(name, 0.0), abs(ours[name] - value)) for name, value in theirs.items()}
    table(
        ["Metric", f"Largest difference in {CASES} cases"],
        ([name, f"{gap:.4f}"] for name, gap in gaps.items()),
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
