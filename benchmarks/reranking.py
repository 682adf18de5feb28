"""Would it help to choose among several lines by how well the code below follows each?

One line is taken out of a file of the validation split, and the model writes it again from the file alone.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.tables import table
from caveat.core.context.sources import sources_at
from caveat.core.llm.completion_decoder import CompletionDecoder
from caveat.core.llm.constraints import forced
from caveat.core.llm.load import load_model
from caveat.core.llm.model import Model
from caveat.core.progress import never
from caveat.core.prompt.layouts import LAYOUTS, PROJECT
from caveat.core.prompt.window import Window
from caveat.core.requests import DEFAULT_MODEL
from caveat.core.text import indentation
from caveat.core.threads import one_blas_thread
from caveat.trainer.evaluation.defects import mean
from caveat.trainer.sources.code.folder import source_files
from caveat.trainer.sources.mutations.pieces import Piece, pieces

_BRANCHES, _LINES_A_FILE, _BELOW = 3, 6, 80  # the last in characters


def written(model: Model, window: Window, start: list[int]) -> CompletionDecoder:
    decoder, given = CompletionDecoder.begin(model, window, 1), iter(start)
    model.decode(decoder.state.prompt, lambda prediction: decoder.step(prediction, next(given, None)), ())
    return decoder


def candidates(model: Model, window: Window) -> list[CompletionDecoder]:
    """The greedy line, and those that leave it at its likeliest branches."""
    greedy = written(model, window, [])
    steps = greedy.state.steps
    branches = sorted(
        (logprob, [*(earlier.id for earlier in steps[:place]), id])
        for place, step in enumerate(steps)
        for id, logprob in zip(step.candidates, step.candidate_logprobs, strict=True)
        if id != step.id
    )
    return [greedy, *(written(model, window, start) for _, start in branches[-_BRANCHES:])]


def outcomes(model: Model, piece: Piece) -> Iterator[list[bool]]:
    """For each line: whether the greedy one is exact, the reranked one, and any."""
    lines = piece.text.split("\n")
    for row in piece.rows[: 2 * _LINES_A_FILE : 2]:
        above, below = "\n".join([*lines[:row], indentation(lines[row])]), "\n" + "\n".join(lines[row + 1 :])
        window = LAYOUTS[PROJECT].at_cursor(above + below, len(above), piece.language)
        found = candidates(model, replace(window, sources=sources_at(above + below, len(above))))

        def score(decoder: CompletionDecoder, window: Window = window, below: str = below) -> float:
            after = forced(
                model, replace(window, before=window.before + decoder.stop.text), below[:_BELOW], never
            )
            own = sum(step.deciding_logprob for step in decoder.state.steps)
            return own + sum(step.logprob for step in after.steps) if decoder.stop.text else -np.inf

        exact = [decoder.stop.text.strip() == lines[row].strip() for decoder in found]
        yield [exact[0], exact[int(np.argmax(list(map(score, found))))], any(exact)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--files", type=int, default=12)
    parser.add_argument("--threads", type=int, default=0)
    arguments = parser.parse_args()
    model = load_model(DEFAULT_MODEL, threads=arguments.threads)
    chosen = islice(
        pieces(source_files(arguments.corpus), "validation", 100 * arguments.files, print), arguments.files
    )
    with one_blas_thread():
        exact = np.array([outcome for piece in chosen for outcome in outcomes(model, piece)], int)
    columns = {
        "Greedy": exact[:, 0],
        "Reranked": exact[:, 1],
        "Any": exact[:, 2],
        "Gain": exact[:, 1] - exact[:, 0],
    }
    figures = {name: mean(values, np.arange(len(exact)) // _LINES_A_FILE) for name, values in columns.items()}
    table(["", f"Exact, of {len(exact)} lines"], ([name, f"{one:.1%}"] for name, one in figures.items()))


if __name__ == "__main__":
    main()
