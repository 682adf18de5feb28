"""Build a data set from a folder of code. What was generated is kept, so a second run resumes."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from caveat.core.errors import CaveatError
from caveat.core.llm.model import Model
from caveat.core.llm.tree import Bundle
from caveat.core.llm.writing import Writing
from caveat.core.progress import Progress
from caveat.core.storage import replacing
from caveat.trainer.cuts import Passage
from caveat.trainer.dataset import Counts, Manifest, Row, split_path, write_manifest
from caveat.trainer.folder import SPLITS
from caveat.trainer.labelling import labelled
from caveat.trainer.traces import load_traces, replayed, save_traces, trace_path


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise CaveatError(f"another run is building {folder}") from error
    except OSError as error:
        raise CaveatError(f"cannot write to {folder}: {error.strerror}") from error
    with lock:
        yield


def _writings(passage: Passage, model: Model) -> list[Writing]:
    infill = model.vocabulary.infill is not None
    return [Writing.begin(model, passage.window(cut, infill), cut.max_lines) for cut in passage.cuts]


def _generate(
    passages: Sequence[Passage],
    model: Model,
    folder: Path,
    progress: Progress,
    out_of_time: Callable[[], bool],
) -> None:
    missing = [passage for passage in passages if load_traces(trace_path(folder, model, passage.id)) is None]
    total = sum(len(passage.cuts) for passage in passages)
    done = total - sum(len(passage.cuts) for passage in missing)
    needed = {passage.split: passage for passage in reversed(passages)}.values()
    under_way: dict[str, list[Writing]] = {}

    def bundles() -> Iterator[Bundle]:
        for passage in missing:
            if out_of_time() and passage not in needed:
                continue
            writings = under_way[passage.id] = _writings(passage, model)
            yield Bundle(passage.id, [w.generation.prompt for w in writings], [w.read for w in writings])

    progress("Generating", done, total)
    for bundle in model.decode_many(bundles(), model.probed_layers):
        writings = under_way.pop(bundle.name)
        save_traces(trace_path(folder, model, bundle.name), [w.generation.steps for w in writings])
        done += len(writings)
        progress("Generating", done, total)


def _row(passage: Passage, model: Model, folder: Path) -> Row | None:
    traces = load_traces(trace_path(folder, model, passage.id))
    if traces is None:
        return None
    writings = map(replayed, _writings(passage, model), traces)
    samples = tuple(map(labelled, passage.cuts, writings))
    return Row(passage.id, passage.path, passage.group, passage.language.name, passage.text, samples)


def build_dataset(
    passages: Sequence[Passage],
    source: str,
    model: Model,
    folder: Path,
    progress: Progress,
    seconds: float | None,
) -> Manifest:
    """After `seconds` no further passage is begun, but for the first of each split."""
    deadline = None if seconds is None else time.monotonic() + seconds
    with _alone_in(folder):
        if not any(split_path(folder, split).exists() for split in SPLITS):
            write_manifest(folder, Manifest(source))
        _generate(
            passages, model, folder, progress, lambda: deadline is not None and time.monotonic() > deadline
        )

        write_manifest(folder, Manifest(source))  # While the splits are replaced, they are not one data set.
        splits, done = {}, 0
        for split in SPLITS:
            counts, places = Counts(), set()
            with replacing(split_path(folder, split)) as file:
                for passage in (passage for passage in passages if passage.split == split):
                    progress("Labelling", done, len(passages))
                    done += 1
                    if row := _row(passage, model, folder):
                        file.write(row.to_json())
                        places.add((row.group, row.path))
                        _count(row, counts)
            counts.groups, counts.files = len({group for group, _ in places}), len(places)
            splits[split] = counts
        manifest = Manifest(source, model.identity, splits)
        write_manifest(folder, manifest)
    return manifest


def _count(row: Row, counts: Counts) -> None:
    for sample in row.samples:
        counts.completions += 1
        counts.lines += len(sample.lines)
        counts.later_lines += len(sample.lines[1:])
        counts.hallucinated += sum(line.hallucinated for line in sample.lines)
