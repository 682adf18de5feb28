"""The two kinds of part that a data set is read in: a passage's completions, and one answer to a task."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from caveat.core.checksums import digest
from caveat.core.context.index import IndexKey, family_of, segments_of
from caveat.core.context.segment import Segment
from caveat.core.context.sources import Project, sources_at, without
from caveat.core.detectors.card import DEFECT
from caveat.core.detectors.networks.trainable import TrainableDetector
from caveat.core.errors import CaveatError
from caveat.core.features.chunks import extract_chunk_features
from caveat.core.features.inner import FeatureCollector
from caveat.core.features.line_features import LineFeatures, extract_features, with_rivals
from caveat.core.features.names import RIVALS, STATISTICS, TEXT
from caveat.core.files.copies import recorded
from caveat.core.llm.completion_decoder import CompletionDecoder
from caveat.core.llm.model import Model
from caveat.core.progress import ignore_warning
from caveat.core.prompt.layouts import LAYOUTS
from caveat.core.syntax.languages import named
from caveat.trainer.data.dataset import ANSWERS, read_manifest, read_rows, read_task_rows, size_of
from caveat.trainer.data.defects import Defects, defects_of_answer, defects_of_sample
from caveat.trainer.data.rows import PLANTED, REAL_BUG, REFERENCE, WORKING, Answer, LabelledLine, Row, Sample
from caveat.trainer.data.task import Task
from caveat.trainer.features import cache
from caveat.trainer.runtime.runner import CHARACTERS_A_TOKEN
from caveat.trainer.sources.code.traces import load_traces, replayed, trace_name
from caveat.trainer.sources.tasks.prompts import chunks_of


@dataclass(frozen=True)
class FeatureSpec:
    """What the model is to take from what it reads."""

    layers: tuple[int, ...]
    inner: tuple[str, ...] = ()
    as_answers: bool = False  # read each answer after its task's question, and not as a file
    layout: str | None = None  # by default, the one that the data set was made with
    defects: bool = False  # A label says that the line must change, and not that it differs.


def spec_for(
    names: Sequence[str],
    model: Model,
    *detectors: TrainableDetector,
    as_answers: bool = False,
    defects: bool = False,
) -> FeatureSpec:
    """What these features and these detectors need of the model. The detectors share one layout."""
    inner = [*names, *(name for detector in detectors for name in detector.card.features.inner)]
    defects = defects or any(detector.card.role == DEFECT for detector in detectors)
    return FeatureSpec(
        model.middle_layers if defects else model.probed_layers,
        tuple(name for name in dict.fromkeys(inner) if name not in (STATISTICS, TEXT)),
        as_answers,
        detectors[0].card.layout if detectors and not defects else None,
        defects,
    )


@dataclass(frozen=True)
class Origin:
    group: str  # the package, file or task
    language: str
    domain: str  # synthesis, repair, planted slips or working code; for a completion, the language
    part: int  # the place of its passage or answer in the split
    own: bool = False  # The model wrote it, as a completion.
    reference: bool = False  # It is a task's correct solution, which stands in for a passing answer.


@dataclass(frozen=True)
class Shard(ABC):
    """What one file of the cache holds. Its features are kept by number: see `cache.packed`."""

    name: str
    split: str

    @property
    @abstractmethod
    def classes(self) -> set[bool]:
        """Whether it has wrong lines, right lines, or both."""

    @property
    @abstractmethod
    def tokens(self) -> tuple[float, float]:
        """Roughly: how many are only read, and how many get features."""

    @abstractmethod
    def origin(self, place: int) -> Origin: ...

    @abstractmethod
    def labels(self, number: int) -> dict[int, LabelledLine]:
        """By the index of the line, for the features under this number."""

    @abstractmethod
    def defects(self, number: int) -> Defects:
        """Likewise."""

    @abstractmethod
    def extract(self, model: Model, wanted: FeatureSpec, own_tokens: bool) -> dict[int, LineFeatures]:
        """`own_tokens` says that the stored tokens are in this model's vocabulary."""

    def from_traces(self, model: Model, folder: Path, wanted: FeatureSpec) -> dict[int, LineFeatures] | None:
        """What was kept when the part was generated spares the model a pass. None where nothing was."""
        return None


def _finished(
    decoder: CompletionDecoder, wanted: FeatureSpec, collector: FeatureCollector | None = None
) -> LineFeatures | None:
    features, window = extract_features(decoder, collector), decoder.window
    if features and RIVALS in wanted.inner:
        return with_rivals(features, window, decoder.state, window.below)
    return features


def _completion(
    model: Model, row: Row, sample: Sample, layout: str, wanted: FeatureSpec, own_tokens: bool
) -> LineFeatures | None:
    window, voted = row.window(sample, layout), LAYOUTS[layout].uses_project
    votes = sample.votes if voted and own_tokens else ()
    if voted and not votes:  # They are taken again, from what the data set holds of the file.
        window = replace(window, sources=sources_at(window.before + window.after, len(window.before)))
    decoder = CompletionDecoder.begin(model, window, sample.max_lines)
    prompt, ids = decoder.state.prompt, list(sample.tokens)
    if not own_tokens:
        ids = model.tokenizer.encode_bytes(prompt.healed + sample.written.encode(errors="replace"))
        ids += [min(model.tokenizer.special)] if sample.ended or not ids else []
    if unknown := [id for id in ids if not 0 <= id < model.backend.vocabulary]:
        raise CaveatError(f"the data set is damaged: its model has no token {unknown[0]}")
    collector = FeatureCollector(model, prompt, wanted.layers, wanted.inner)
    ids = ids[: model.context - len(prompt.ids)]
    predictions = model.score(prompt, ids[:-1], collector.layers, attention=collector.attention)
    for place, (id, prediction) in enumerate(zip(ids, predictions, strict=True)):
        collector.see(prediction, id)
        step = decoder.state.choose(collector.narrowed(prediction), id)
        if not decoder.add(replace(step, vote=votes[place]) if votes else step):
            break
    return _finished(decoder, wanted, collector)


@dataclass(frozen=True)
class PassageShard(Shard):
    row: Row
    layout: str  # in which it is read
    same_layout: bool  # it was generated in that layout too

    @property
    def classes(self) -> set[bool]:
        return {line.hallucinated for sample in self.row.samples for line in sample.lines}

    @property
    def tokens(self) -> tuple[float, float]:
        return len(self.row.text) / CHARACTERS_A_TOKEN, sum(len(sample.tokens) for sample in self.row.samples)

    def origin(self, place: int) -> Origin:
        return Origin(self.row.group, self.row.language, self.row.language, place, own=True)

    def labels(self, number: int) -> dict[int, LabelledLine]:
        return {line.index: line for line in self.row.samples[number].lines}

    def defects(self, number: int) -> Defects:
        return defects_of_sample(self.row.samples[number])

    def extract(self, model: Model, wanted: FeatureSpec, own_tokens: bool) -> dict[int, LineFeatures]:
        return {
            number: line_features
            for number, sample in enumerate(self.row.samples)
            if sample.lines
            and (line_features := _completion(model, self.row, sample, self.layout, wanted, own_tokens))
        }

    def from_traces(self, model: Model, folder: Path, wanted: FeatureSpec) -> dict[int, LineFeatures] | None:
        row, traces = self.row, load_traces(folder / trace_name(self.row.id))
        stored = [sample.tokens for sample in row.samples]
        if (
            not self.same_layout
            or traces is None
            or [tuple(step.id for step in trace) for trace in traces] != stored
        ):
            return None
        decoders = {
            number: replayed(
                CompletionDecoder.begin(model, row.window(sample, self.layout), sample.max_lines), trace
            )
            for number, (sample, trace) in enumerate(zip(row.samples, traces, strict=True))
            if sample.lines
        }
        return {
            number: line_features
            for number, decoder in decoders.items()
            if (line_features := _finished(decoder, wanted))
        }


@dataclass(frozen=True)
class AnswerShard(Shard):
    task: Task
    answer: Answer
    project: Project = field(default=(), compare=False, repr=False)  # whose n-grams are counted

    @property
    def classes(self) -> set[bool]:
        return {line.hallucinated for line in self.answer.written}

    @property
    def tokens(self) -> tuple[float, float]:
        written = sum(len(line.text.strip()) + 12 for line in self.answer.written)
        return min(len(self.task.prompt), 2000) / 2 / CHARACTERS_A_TOKEN, written / CHARACTERS_A_TOKEN

    def origin(self, place: int) -> Origin:
        domain = self.answer.model if self.answer.model in (PLANTED, WORKING, REAL_BUG) else self.task.kind
        return Origin(
            self.task.key, self.task.language, domain, place, reference=self.answer.model == REFERENCE
        )

    def labels(self, number: int) -> dict[int, LabelledLine]:
        indices = ((line.line - 1 - number, line) for line in self.answer.written)
        return {
            index: LabelledLine(index, line.text, line.hallucinated, False, line.wrong_at, False)
            for index, line in indices
        }

    def defects(self, number: int) -> Defects:
        found, shift = defects_of_answer(self.answer), number + 1
        return Defects(
            frozenset(line - shift for line in found.right),
            {line - shift: column for line, column in found.broken.items()},
            frozenset(line - shift for line in found.suspect),
        )

    def extract(self, model: Model, wanted: FeatureSpec, own_tokens: bool) -> dict[int, LineFeatures]:
        project = self.project if wanted.defects else None
        return {
            chunk.row: extract_chunk_features(model, chunk, wanted.layers, wanted.inner)[0]
            for chunk in chunks_of(self.task, self.answer, wanted.as_answers, project)
        }


def projects_of(dataset: Path) -> Callable[[Task, Answer], Project]:
    """It gives an answer's project as that is now, without the files that the data set was to leave out."""
    listing = recorded(dataset)

    @functools.cache
    def segments(root: str, family: str) -> list[Segment]:
        return segments_of(IndexKey(Path(root), family, listing.exclude if listing else ()), ignore_warning)

    def project_of(task: Task, answer: Answer) -> Project:
        root, name = answer.place or ("", "")
        if not root or not Path(root).is_dir():
            return ()
        return without(segments(root, family_of(named(task.language))), [name])

    return project_of


def parts(dataset: Path, split: str, wanted: FeatureSpec, share: float = 1.0) -> Iterator[Shard]:
    """The first `share` of the split's samples or completions."""
    manifest = read_manifest(dataset)
    layout = wanted.layout or manifest.layout
    version = cache.VERSION, layout, wanted.layers
    left = size_of(manifest.splits.get(split, {})) * share if share < 1 else float("inf")
    if manifest.content == ANSWERS:
        project_of = projects_of(dataset)
        for task_row in read_task_rows(dataset, split):
            task = task_row.task
            for answer in task_row.answers if left > 0 else ():
                read_as = task.language, task.prompt, wanted.as_answers and (task.file, True)
                project = project_of(task, answer) if wanted.defects else ()
                counted = [answer.place, *(one.segment.digest for one in project)] if wanted.defects else []
                name = digest(version, read_as, answer.code, [line.line for line in answer.written], *counted)
                left -= 1
                yield AnswerShard(name, split, task, answer, project)
        return
    for row in read_rows(dataset, split):
        if left > 0 and row.samples:
            left -= len(row.samples)
            written = [
                (sample.offset, sample.after, sample.max_lines, sample.written, sample.tokens, *sample.votes)
                for sample in row.samples
            ]
            name = digest(version, row.language, row.text, written, *row.snippets)
            yield PassageShard(name, split, row, layout, layout == manifest.layout)
