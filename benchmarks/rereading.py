"""Would it help to read an accepted block again, now that there is time for the code below it?

It takes the model's tested bodies for functions of real packages, which recipes/defect_datasets.py made.
Each further score is joined with the shipped detector's on the validation split, and measured on the test.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.defects import as_served
from benchmarks.review.reading import ChunkScorer
from benchmarks.tables import table
from caveat.core.context.snippets import Snippet
from caveat.core.detectors.card import DEFECT
from caveat.core.detectors.networks.trainable import trainable_for
from caveat.core.features.chunks import chunks
from caveat.core.features.names import DEFECT_FEATURES
from caveat.core.llm.constraints import forced
from caveat.core.llm.load import load_model
from caveat.core.llm.model import Model
from caveat.core.progress import never
from caveat.core.prompt.layouts import PROJECT
from caveat.core.prompt.window import Window
from caveat.core.requests import DEFAULT_MODEL
from caveat.core.threads import one_blas_thread
from caveat.trainer.data.dataset import read_rows
from caveat.trainer.evaluation.defects import defect_lines, roc_auc
from caveat.trainer.features.examples import Examples, examples
from caveat.trainer.features.shards import spec_for
from caveat.trainer.runtime.runner import Runner

_ABOVE, _SHOWN_BELOW, _SCORED_BELOW = 700, 600, 120  # characters
TITLES = ("Its risk, read again with the code below first", "How much it surprises in the code below")


def risk_again(scorer: ChunkScorer, window: Window, body: str) -> float:
    text, first = window.before + body + window.after, window.before.count("\n")
    below = Snippet("below", "", window.after[1:_SHOWN_BELOW].rpartition("\n")[0] + "\n")
    rows = range(first, first + body.count("\n") + 1)
    plain = chunks(text, window.language, rows, project=(), least=_ABOVE)
    lines = scorer.lines(replace(chunk, window=replace(chunk.window, snippets=(below,))) for chunk in plain)
    return float(np.log(max(scores.defect.risk for _, _, scores in lines)))


def surprise_below(model: Model, window: Window, body: str) -> float:
    """Beside a body that is only `pass`."""

    def surprise(written: str) -> float:
        above = window.before[-_ABOVE:].partition("\n")[2] + written
        below = window.after[:_SCORED_BELOW] or "\n"
        return -sum(
            step.logprob for step in forced(model, Window(above, "", window.language), below, never).steps
        )

    return surprise(body) - surprise("pass")


def scored(held_out: Examples, runner: Runner) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each body: the shipped score and those of TITLES, whether it fails, and its function."""
    model, lines = runner.model, defect_lines(held_out)
    shipped = as_served(trainable_for(model, None, DEFECT), runner).scores(held_out, lines)
    scorer = ChunkScorer(model)
    rows, further = list(read_rows(held_out.dataset, held_out.split)), []
    with one_blas_thread():
        for example in held_out:
            sample = (row := rows[example.origin.part]).samples[example.number]
            window, body = row.window(sample, PROJECT), "\n".join(line.text for line in sample.lines)
            further.append([risk_again(scorer, window, body), surprise_below(model, window, body)])
    scores = np.column_stack([lines.of_functions(shipped, np.max), further])
    return scores, lines.failing, lines.first(lines.exercise)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    runner = Runner(DEFAULT_MODEL, load_model)
    wanted = spec_for(DEFECT_FEATURES, runner.model, defects=True)
    splits = examples(parser.parse_args().work / "defects/packages", wanted, runner)
    (known, failed, _), (scores, failing, functions) = (
        scored(splits[split], runner) for split in ("validation", "test")
    )
    rows = [["The shipped detector", f"{roc_auc(failing, scores[:, 0], functions):.2f}", ""]]
    for column, title in enumerate(TITLES, 1):
        joint = make_pipeline(StandardScaler(), LogisticRegression()).fit(known[:, [0, column]], failed)
        both = scores[:, column], joint.decision_function(scores[:, [0, column]])
        rows.append([title, *(f"{roc_auc(failing, score, functions):.2f}" for score in both)])
    table([f"ROC-AUC of failing bodies, of {len(failing)}", "Alone", "With the shipped detector"], rows)


if __name__ == "__main__":
    main()
