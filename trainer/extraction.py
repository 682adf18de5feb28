"""Have the model read a data set, once, and keep the features in the cache."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from caveat.core.errors import CaveatError
from caveat.core.features.chunks import extract_chunk_features
from caveat.core.features.inner import FeatureCollector
from caveat.core.features.line_features import LineFeatures, extract_features
from caveat.core.features.names import PREDICTING_STATES, RIVALS
from caveat.core.llm.completion_decoder import CompletionDecoder
from caveat.core.llm.model import Model
from caveat.core.storage import write_atomically
from caveat.trainer import cache
from caveat.trainer.budget import UNLIMITED, Budget
from caveat.trainer.dataset import ANSWERS, Row, Sample, read_manifest, read_rows, read_task_rows, size_of
from caveat.trainer.folder import SPLITS
from caveat.trainer.runner import CHARACTERS_A_TOKEN, Runner, digest
from caveat.trainer.sources.choosing import in_split_turns
from caveat.trainer.tasks.answers import Answer
from caveat.trainer.tasks.asking import chunks_of
from caveat.trainer.tasks.task import Task
from caveat.trainer.traces import load_traces, replayed, trace_name

_PARTS_A_WORKER = 16
_COST_OF_A_TOKEN = 1.8  # with its features, in tokens of a prompt
_OF_EACH_CLASS_DESPITE_THE_BUDGET = 4  # parts, in each split


@dataclass(frozen=True)
class Wanted:
    """What the model is to take from what it reads."""

    layers: tuple[int, ...]
    inner: tuple[str, ...] = ()
    as_answers: bool = False  # read each answer after its task's question, and not as a file


@dataclass(frozen=True)
class Part:
    """What one file of the cache holds: a passage's completions, or one answer to a task."""

    name: str
    split: str
    content: Row | tuple[Task, Answer]

    @property
    def classes(self) -> set[bool]:
        if isinstance(self.content, Row):
            return {line.hallucinated for sample in self.content.samples for line in sample.lines}
        return {line.hallucinated for line in self.content[1].written}

    @property
    def tokens(self) -> tuple[float, float]:
        """Roughly: how many are only read, and how many get features."""
        if isinstance(self.content, Row):
            return len(self.content.text) / CHARACTERS_A_TOKEN, sum(
                len(sample.tokens) for sample in self.content.samples
            )
        task, answer = self.content
        written = sum(len(line.text.strip()) + 12 for line in answer.written)
        return min(len(task.prompt), 2000) / 2 / CHARACTERS_A_TOKEN, written / CHARACTERS_A_TOKEN


def parts(dataset: Path, split: str, wanted: Wanted, share: float = 1.0) -> Iterator[Part]:
    """The first `share` of the split's samples or completions."""
    manifest, version = read_manifest(dataset), (cache.VERSION, wanted.layers)
    left = size_of(manifest.splits.get(split, {})) * share if share < 1 else float("inf")
    if manifest.content == ANSWERS:
        for task_row in read_task_rows(dataset, split):
            task = task_row.task
            for answer in task_row.answers if left > 0 else ():
                read_as = task.language, task.prompt, wanted.as_answers and (task.file, True)
                name = digest(version, read_as, answer.code, [line.line for line in answer.written])
                left -= 1
                yield Part(name, split, (task, answer))
        return
    for row in read_rows(dataset, split):
        if left > 0 and row.samples:
            left -= len(row.samples)
            written = [
                (sample.offset, sample.after, sample.max_lines, sample.written, sample.tokens)
                for sample in row.samples
            ]
            yield Part(digest(version, row.language, row.text, written), split, row)


def _completion(
    model: Model, row: Row, sample: Sample, wanted: Wanted, own_tokens: bool
) -> LineFeatures | None:
    decoder = CompletionDecoder.begin(model, row.window(sample), sample.max_lines)
    prompt, ids = decoder.state.prompt, list(sample.tokens)
    if not own_tokens:
        ids = model.tokenizer.spell(prompt.healed + sample.written.encode(errors="replace"))
        ids += [min(model.tokenizer.special)] if sample.ended or not ids else []
    if unknown := [id for id in ids if not 0 <= id < len(model.backend.lens.unembedding)]:
        raise CaveatError(f"the data set is damaged: its model has no token {unknown[0]}")
    collector = FeatureCollector(model, prompt, wanted.layers, wanted.inner)
    ids = ids[: model.context - len(prompt.ids)]
    for id, prediction in zip(
        ids, model.score(prompt, ids[:-1], collector.layers, attention=collector.attention), strict=True
    ):
        collector.see(prediction, id)
        if decoder.step(collector.narrowed(prediction), id) is None:
            break
    return extract_features(decoder, collector)


def _extracted(
    model: Model, jobs: Iterable[tuple[str, tuple[Part, Wanted, bool]]]
) -> Iterator[tuple[str, bytes]]:
    for name, (part, wanted, own_tokens) in jobs:
        features_by_number = {}
        if isinstance(row := part.content, Row):
            for number, sample in enumerate(row.samples):
                if sample.lines and (line_features := _completion(model, row, sample, wanted, own_tokens)):
                    features_by_number[number] = line_features
        else:
            for chunk in chunks_of(*row, wanted.as_answers):
                features_by_number[chunk.row], _ = extract_chunk_features(
                    model, chunk, wanted.layers, wanted.inner
                )
        yield name, cache.packed(features_by_number)


def _from_traces(part: Part, model: Model, folder: Path) -> bytes | None:
    """What was kept when the completions were generated spares the model its reading."""
    row = part.content
    if not isinstance(row, Row):
        return None
    traces = load_traces(folder / trace_name(row.id))
    if traces is None or [tuple(s.id for s in t) for t in traces] != [s.tokens for s in row.samples]:
        return None
    decoders = {
        number: replayed(CompletionDecoder.begin(model, row.window(sample), sample.max_lines), trace)
        for number, (sample, trace) in enumerate(zip(row.samples, traces, strict=True))
        if sample.lines
    }
    return cache.packed(
        {
            number: line_features
            for number, decoder in decoders.items()
            if (line_features := extract_features(decoder))
        }
    )


def features_folder(dataset: Path, runner: Runner) -> Path:
    return runner.cache(dataset) / "features"


def _in_turn(dataset: Path, wanted: Wanted, share: float) -> Iterator[Part]:
    return in_split_turns({split: parts(dataset, split, wanted, share) for split in SPLITS})


def _take_from_traces(dataset: Path, wanted: Wanted, runner: Runner, share: float) -> None:
    model, folder = runner.model, features_folder(dataset, runner)
    if wanted.layers == model.probed_layers and set(wanted.inner) <= {PREDICTING_STATES}:
        for done, part in enumerate(_in_turn(dataset, wanted, share)):
            if not cache.holds(folder / part.name, wanted.inner) and (
                data := _from_traces(part, model, folder.parent)
            ):
                write_atomically(folder / part.name, data)
                runner.progress("Extracting features", done, 0)


def extract(
    dataset: Path, wanted: Wanted, runner: Runner, budget: Budget = UNLIMITED, share: float = 1.0
) -> None:
    """Fill the cache. Once the budget is spent, it goes on only until each split has both classes."""
    model, folder, writer = runner.model, features_folder(dataset, runner), read_manifest(dataset).model
    if RIVALS in wanted.inner and read_manifest(dataset).content != ANSWERS:
        raise CaveatError(f"the feature {RIVALS} is for the review role, and these are completions")
    own_tokens = writer is not None and writer.fingerprint == model.identity.fingerprint
    if own_tokens:
        _take_from_traces(dataset, wanted, runner, share)
    missing = {
        part.name: part.tokens
        for part in _in_turn(dataset, wanted, share)
        if not cache.holds(folder / part.name, wanted.inner)
    }
    if not missing:
        return
    context, written = map(sum, zip(*missing.values(), strict=True))
    size = written * (4 * len(wanted.layers) * model.backend.width + 2000)
    runner.forecast("extracting the features", context + _COST_OF_A_TOKEN * written, size, folder, budget)
    total = len(missing)

    def jobs() -> Iterator[tuple[str, tuple[Part, Wanted, bool]]]:
        seen = Counter[tuple[str, bool]]()
        for part in _in_turn(dataset, wanted, share):
            classes = [(part.split, wrong) for wrong in part.classes]
            if part.name in missing:
                if not budget.left and all(seen[key] >= _OF_EACH_CLASS_DESPITE_THE_BUDGET for key in classes):
                    continue
                del missing[part.name]
                inner = dict.fromkeys([*wanted.inner, *cache.inner_in(folder / part.name)])
                yield part.name, (part, replace(wanted, inner=tuple(inner)), own_tokens)
            seen.update(classes)

    runner.progress("Extracting features", 0, total)
    for done, _ in enumerate(runner.run(_extracted, jobs(), folder, _PARTS_A_WORKER), 1):
        runner.progress("Extracting features", done, total)
