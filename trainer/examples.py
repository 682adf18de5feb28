"""Turn a data set's rows into what a detector sees, with a target for each line and token."""

import bisect
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import torch

from caveat.core.errors import CaveatError
from caveat.core.features.reading import Reading, read
from caveat.core.llm.model import Model
from caveat.core.llm.network import Prediction
from caveat.core.llm.tree import Bundle, Reader
from caveat.core.llm.writing import Writing
from caveat.core.progress import Progress
from caveat.trainer.dataset import LabelledLine, Row, Sample, read_manifest, read_rows
from caveat.trainer.traces import Trace, load_traces, replayed, save_traces, trace_path

UNKNOWN = -1.0


@dataclass(frozen=True)
class Example:
    reading: Reading
    group: str
    language: str
    labels: tuple[LabelledLine | None, ...]  # one a span; None for a comment
    line_targets: torch.Tensor  # 1 where the line is hallucinated, 0 where it is right, or UNKNOWN
    token_targets: torch.Tensor  # 1 where the token is right, 0 at the first wrong one, or UNKNOWN


def _forcing(writing: Writing, sample: Sample, own_tokens: bool) -> Reader:
    vocabulary = writing.generation.vocabulary
    ids = list(sample.tokens)
    if not own_tokens:
        ids = vocabulary.spell(writing.generation.prompt.healed + sample.written.encode(errors="replace"))
        ids += [min(vocabulary.special)] if sample.ended or not ids else []

    def reader(prediction: Prediction) -> int | None:
        forced = ids[len(writing.generation.steps)]
        if not 0 <= forced < len(prediction.logits):
            raise CaveatError(f"the data set is damaged: its model has no token {forced}")
        token = writing.read(prediction, forced)
        return token if len(writing.generation.steps) < len(ids) else None

    return reader


def _writings(row: Row, model: Model) -> list[Writing]:
    return [Writing.begin(model, row.window(sample), sample.max_lines) for sample in row.samples]


def _traces(row: Row, model: Model, folder: Path, own_tokens: bool) -> list[Trace]:
    """From the cache, or else by having the model read what was written."""
    # What a model generated, and what it read of another's writing, must not be taken for each other.
    path = trace_path(folder, model, row.id if own_tokens else f"{row.id}-read")
    traces = load_traces(path)
    if traces is None or len(traces) != len(row.samples):
        writings = _writings(row, model)
        readers = [_forcing(*pair, own_tokens) for pair in zip(writings, row.samples, strict=True)]
        bundle = Bundle(row.id, [writing.generation.prompt for writing in writings], readers)
        list(model.decode_many([bundle], model.probed_layers))
        traces = [writing.generation.steps for writing in writings]
        save_traces(path, traces)
    return traces


def _example(row: Row, sample: Sample, writing: Writing) -> Example | None:
    reading = read(writing)
    if reading is None:
        return None
    known = {line.index: line for line in sample.lines}
    labels = tuple(known.get(span.index) for span in reading.spans)
    tokens: list[float] = []
    for span, label in zip(reading.spans, labels, strict=True):
        targets = [1.0 if label and not label.hallucinated else UNKNOWN] * len(span.steps)
        if label and label.wrong_at is not None:
            step = bisect.bisect_right(writing.generation.ends, span.line.start + label.wrong_at)
            wrong = min(max(step - span.steps[0], 0), len(targets) - 1)
            targets[: wrong + 1] = [1.0] * wrong + [0.0]
        tokens += targets
    lines = [float(label.hallucinated) if label else UNKNOWN for label in labels]
    if not any(labels):
        return None
    return Example(reading, row.group, row.language, labels, torch.tensor(lines), torch.tensor(tokens))


def examples(folder: Path, split: str, model: Model, progress: Progress) -> Iterator[Example]:
    manifest = read_manifest(folder)
    own_tokens = manifest.model is not None and manifest.model.fingerprint == model.identity.fingerprint
    done, total = 0, manifest.splits[split].completions if split in manifest.splits else 0
    for row in read_rows(folder, split):
        progress(f"Reading the {split} split", done, total)
        done += len(row.samples)
        traces = _traces(row, model, folder, own_tokens) if row.samples else []
        for sample, writing, trace in zip(row.samples, _writings(row, model), traces, strict=True):
            if sample.lines and (example := _example(row, sample, replayed(writing, trace))):
                yield example
