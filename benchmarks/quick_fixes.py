"""Print how often a quick fix is the author's line, on a data set's wrong and flagged test lines."""

import argparse
import random
import time
from collections import defaultdict
from pathlib import Path

from benchmarks.tables import table
from caveat.cli import options
from caveat.core.detectors.card import DEFECT, MODEL
from caveat.core.detectors.choice import detector_for
from caveat.core.features.names import PREDICTING_STATES
from caveat.core.labels.diff import label_completion
from caveat.core.pipelines.completion import Completer
from caveat.core.pipelines.fixes import Fixer
from caveat.core.pipelines.scored_lines import Detectors
from caveat.core.progress import silent
from caveat.core.requests import FixRequest
from caveat.core.text import indentation
from caveat.trainer.data.rows import Row, Sample
from caveat.trainer.features import cache
from caveat.trainer.features.examples import examples
from caveat.trainer.features.shards import spec_for
from caveat.trainer.runtime.runner import Runner


def doubted_lines(dataset: Path, completer: Completer) -> dict[str, list[tuple[Row, Sample, str, str]]]:
    """By verdict: each first wrong line of a completion, after the completion's text above it."""
    model, detector, found = completer.model, completer.detector, defaultdict(dict)
    test = examples(dataset, spec_for([PREDICTING_STATES], model, detector), Runner.of(model))["test"]
    for _, part in test.parts():
        for number, line_features in cache.unpacked(test.folder / part.name, test.wanted.inner):
            sample = part.row.samples[number]
            wrong = next((line.index for line in sample.lines if line.hallucinated), None)
            for span, score, belief in zip(
                line_features.spans,
                detector.predict(line_features),
                detector.beliefs(line_features),
                strict=True,
            ):
                if span.index == wrong and detector.card.thresholds.flags(score.risk, "strict"):
                    above = sample.written[: span.line.start]
                    key = part.row.text[: sample.offset] + above + span.line.text
                    verdict = "overconfident" if belief == "confident" else "unaware"
                    found[verdict][key] = part.row, sample, above, span.line.code.rstrip()
    return {verdict: list(lines.values()) for verdict, lines in found.items()}


def trial(completer: Completer, row: Row, sample: Sample, above: str, code: str) -> list[bool]:
    """For each fix, whether it is the author's line."""
    window = row.window(sample, completer.detector.card.layout)
    left = (window.before + above).rpartition("\n")[2]
    start, end = len(left) + len(indentation(code)), len(left + code)
    text = window.before + above + code + window.after
    doubted = FixRequest(text, window.language, (window.before + above).count("\n"), start, end)
    fixed = (
        above + code[: start - len(left)] + fix.edit.text + window.right
        for fix in Fixer(completer).fixes(doubted)
    )
    reference = sample.reference + window.right
    return [
        not any(
            label.hallucinated
            for label in label_completion(window.before, candidate, reference, window.language)
        )
        for candidate in fixed
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--passages", type=int, default=14)
    options.add_model(parser)
    arguments = parser.parse_args()
    model = options.model_from(arguments, silent)
    completer, rows = (
        Completer(
            model,
            Detectors(
                detector_for(model, arguments.detector), detector_for(model, None, DEFECT, author=MODEL)
            ),
        ),
        [],
    )
    for verdict, lines in sorted(doubted_lines(arguments.dataset, completer).items()):
        passages = list(dict.fromkeys(line[0].id for line in lines))[: arguments.passages]
        own = [[line for line in lines if line[0].id == passage] for passage in passages]
        chosen = [line for some in own for line in random.Random(0).sample(some, min(len(some), 4))]
        began, results = time.perf_counter(), [trial(completer, *line) for line in chosen]
        seconds = (time.perf_counter() - began) / len(results)
        rows.append(
            [
                verdict,
                len(results),
                sum(any(matches[:1]) for matches in results),
                sum(map(any, results)),
                seconds,
            ]
        )
    table(
        ["Without evidence", "Lines", "First fix is the author's line", "Any fix is", "Seconds a line"], rows
    )


if __name__ == "__main__":
    main()
