"""What does a check of a whole file lose with less text above its chunks, and without the file's project?"""

import argparse
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.review.reading import ChunkScorer
from benchmarks.tables import table
from caveat.core.context.index import IndexKey, family_of, segments_of
from caveat.core.context.sources import without
from caveat.core.detectors.card import DEFECT
from caveat.core.detectors.choice import detector_for
from caveat.core.features.chunks import chunks
from caveat.core.files.source import read_source
from caveat.core.llm.load import load_model
from caveat.core.requests import DEFAULT_MODEL
from caveat.core.threads import one_blas_thread
from caveat.trainer.data.splits import in_turn
from caveat.trainer.evaluation.defects import mean, roc_auc
from caveat.trainer.sources.code.folder import source_files
from caveat.trainer.sources.mutations.operators import planted
from caveat.trainer.sources.mutations.pieces import Piece, scattered

_SIZES = range(10_000, 20_000)  # bytes: the anchor moves a few times
# For each way to read the same slips: the least characters above a chunk, and whether the project is there.
WAYS = {
    "The windows that the detectors were fitted on": (None, True),
    "Shorter windows": (700, True),
    "Shorter windows, and no project": (700, False),
}


def risks(scorer: ChunkScorer, piece: Piece, least: int | None, in_project: bool) -> dict[int, float]:
    """Of each row of code."""
    file, language = piece.file, piece.language
    segments = (
        segments_of(IndexKey(file.project, family_of(language)), print) if in_project and file.project else []
    )
    project = without(segments, [file.name_in_project])
    lines = scorer.lines(chunks(piece.text, language, piece.rows, project=project, least=least))
    return {row: scores.defect.risk for row, span, scores in lines if span.is_code}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", type=Path, nargs="+", help="folders of code, none from a test split")
    parser.add_argument("--files", type=int, default=7)
    arguments, model, lines = parser.parse_args(), load_model(DEFAULT_MODEL), []
    scorer = ChunkScorer(model)
    files = in_turn(
        [
            (file for file in source_files(package) if file.path.stat().st_size in _SIZES)
            for package in arguments.packages
        ]
    )
    with one_blas_thread():
        for file in islice(files, arguments.files):
            text = read_source(file.path)
            slips = list(scattered(piece := Piece(file, text, tuple(range(text.count("\n"))))))
            ways = [risks(scorer, replace(piece, text=planted(text, slips)), *way) for way in WAYS.values()]
            wrong = {slip.row for slip in slips}
            lines += [(row in wrong, *(way[row] for way in ways)) for row in set(ways[0]).intersection(*ways)]
    columns = np.array(lines).T
    is_slip, each = columns[0] > 0, np.arange(len(lines))
    flagging = detector_for(model, None, DEFECT).card.serving(own=False).thresholds.balanced
    rows = []
    for title, scores in zip(WAYS, columns[1:], strict=True):
        flags = (mean(scores[side] >= flagging, each[side]) for side in (is_slip, ~is_slip))
        figures = roc_auc(is_slip, scores, each), *flags
        rows.append([title, *(f"{one:.3f}" for one in figures if one)])
    table(
        [f"{is_slip.sum()} slips in {len(lines)} lines", "ROC-AUC", "Slips flagged", "Others flagged"], rows
    )


if __name__ == "__main__":
    main()
