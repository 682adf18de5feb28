"""Draw the report's plots, and a search's."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.calibration import calibration_curve
from sklearn.decomposition import PCA
from sklearn.metrics import precision_recall_curve
from sklearn.preprocessing import StandardScaler

from caveat.core.storage import write_atomically
from caveat.trainer.experiments.candidates import Candidate

if TYPE_CHECKING:
    from caveat.trainer.training.search import Search

_RIGHT, _WRONG = "#0072b2", "#d55e00"  # These stay apart for colour-blind readers.


def _axes(title: str, x: str, y: str) -> Axes:
    axes = Figure((4.8, 3.7), layout="constrained").subplots()
    axes.set(xlabel=x, ylabel=y)
    axes.set_title(title, fontsize=11)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _drawn(axes: Axes, format: str = "svg") -> bytes:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize=8, frameon=False)
    data = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "caveat", "svg.fonttype": "none"}):
        axes.figure.figure.savefig(
            data, format=format, dpi=150, metadata={"Date": None} if format == "svg" else None
        )
    return data.getvalue()


def pr_curves(wrong: np.ndarray, candidates: Sequence[Candidate]) -> bytes:
    axes = _axes("Precision and recall of wrong lines", "recall", "precision")
    for candidate in candidates:
        precision, recall, _ = precision_recall_curve(wrong, candidate.test, drop_intermediate=True)
        axes.plot(
            recall[:-1], precision[:-1], drawstyle="steps-post", label=candidate.estimator, linewidth=1.2
        )
    axes.axhline(wrong.mean(), color="grey", linestyle=":", label="chance")
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
    return _drawn(axes)


def calibration(wrong: np.ndarray, candidates: Sequence[Candidate]) -> bytes:
    axes = _axes("Calibration, in ten equal groups of lines", "risk", "share that is wrong")
    for candidate in candidates:
        outcome, risk = calibration_curve(wrong, candidate.risk, n_bins=10, strategy="quantile")
        axes.plot(risk, outcome, marker=".", label=candidate.estimator, linewidth=1.2)
    axes.plot([0, 1], [0, 1], color="grey", linestyle=":")
    return _drawn(axes)


def histogram(title: str, unit: str, risk: np.ndarray, bad: np.ndarray, names: tuple[str, str]) -> bytes:
    axes = _axes(title, "risk", unit)
    axes.hist([risk[~bad], risk[bad]], bins=20, range=(0, 1), color=[_RIGHT, _WRONG], label=list(names))
    return _drawn(axes)


def confusion(title: str, matrix: Sequence[Sequence[int]], names: tuple[str, str]) -> bytes:
    axes = _axes(title, "risk", "")
    axes.pcolormesh(np.array(matrix), cmap="Blues", vmin=0, vmax=1.8 * np.max(matrix))
    axes.set_xticks([0.5, 1.5], ["below 0.5", "from 0.5"])
    axes.set_yticks([0.5, 1.5], names)
    axes.invert_yaxis()
    for (row, column), count in np.ndenumerate(matrix):
        axes.text(column + 0.5, row + 0.5, f"{count:,}", ha="center", va="center", fontsize=14)
    return _drawn(axes)


def repetitions(counts: Mapping[str, Sequence[float]]) -> bytes:
    axes = _axes("How often the commonest sample came", "repetitions", "lines")
    for shift, colour, (name, values) in zip((-0.2, 0.2), (_RIGHT, _WRONG), counts.items(), strict=True):
        axes.bar(np.arange(1, len(values) + 1) + shift, values, 0.4, color=colour, label=name)
    return _drawn(axes)


def components(states: np.ndarray, confident: np.ndarray) -> bytes:
    axes = _axes("The states of wrong lines", "first principal component", "second")
    if len(states) > 2:
        points = PCA(2, random_state=0).fit_transform(StandardScaler().fit_transform(states.astype(float)))
        for own, colour, name in ((~confident, _RIGHT, "unaware"), (confident, _WRONG, "overconfident")):
            axes.scatter(
                points[own, 0], points[own, 1], s=8, color=colour, alpha=0.6, linewidths=0, label=name
            )
    return _drawn(axes)


def _bars(title: str, x: str, values: Mapping[str, float]) -> bytes:
    axes, names = _axes(title, x, ""), sorted(values, key=lambda name: abs(values[name]))
    colours = [_RIGHT if values[name] >= 0 else _WRONG for name in names]
    axes.barh([name.replace("_", " ") for name in names], [values[name] for name in names], color=colours)
    axes.axvline(0, color="grey", linewidth=0.8)
    return _drawn(axes, "png")


def save_search_plots(search: "Search", folder: Path) -> list[Path]:
    plots = {
        folder / "importance.png": _bars("Importance of each setting", "share", search.importance),
        folder / "correlation.png": _bars(
            "Correlation with validation PR-AUC", "Spearman's ρ", search.correlation
        ),
    }
    for path, data in plots.items():
        write_atomically(path, data)
    return list(plots)
