"""Complete the same places of held-out packages in float32 and on the fast path, and compare the two."""

import argparse
import os
import tempfile
from itertools import islice
from pathlib import Path
from unittest.mock import patch

from benchmarks.detector_quality import examples_of
from benchmarks.tables import table
from caveat.core.llm.load import load_model
from caveat.core.requests import DEFAULT_MODEL
from caveat.core.threads import one_blas_thread
from caveat.trainer.data.dataset import read_rows
from caveat.trainer.data.rows import Row
from caveat.trainer.evaluation.measurement import risks
from caveat.trainer.evaluation.metrics import ranking
from caveat.trainer.features.lines import lines_of
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.code.build import build_dataset
from caveat.trainer.sources.code.cuts import passages
from caveat.trainer.sources.code.folder import source_files
from caveat.trainer.training.starting_points import trainable_for


def same_tokens(old: list[Row], new: list[Row]) -> list[bool]:
    """Of each completion's tokens up to the first that differs, where both had read the same text."""
    same = []
    for rows in zip(old, new, strict=True):
        for sample, other in zip(*(row.samples for row in rows), strict=True):
            equal = [ours == theirs for ours, theirs in zip(sample.tokens, other.tokens, strict=False)]
            same += equal if all(equal) else equal[: equal.index(False) + 1]
    return same


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the folder that recipes/fetch_corpus.py filled")
    parser.add_argument("--passages", type=int, default=16)
    arguments = parser.parse_args()

    files = [file for file in source_files(arguments.corpus) if file.split == "test"]
    chosen, written, results = list(islice(passages(files, print), arguments.passages)), [], []
    for precision in ("float32", "auto"):
        with patch.dict(os.environ, CAVEAT_PRECISION=precision):
            model = load_model(DEFAULT_MODEL, "cpu")
        with tempfile.TemporaryDirectory() as name, one_blas_thread():
            build_dataset(chosen, "", Runner.of(model), dataset := Path(name))
            written.append(list(read_rows(dataset, "test")))
            examples = examples_of(dataset, model)["test"]
            lines, risk = lines_of(examples), risks(trainable_for(model, None), examples)
        shares = float(1 - lines.wrong.mean()), float(1 - lines.wrong[lines.first].mean())
        results.append(
            [model.backend.number_format, len(risk), *shares, ranking(lines.wrong, risk)["roc_auc"]]
        )
    same = same_tokens(*written)
    print(f"The same next token: {sum(same) / len(same):.2%} of {len(same):,}.\n")
    table(["", "Lines", "Right", "First lines right", "ROC-AUC"], results)


if __name__ == "__main__":
    main()
