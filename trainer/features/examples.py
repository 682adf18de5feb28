"""Stream a split from the cache as what a detector sees, with a target for each line and token."""

import bisect
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path

import torch

from caveat.core.checksums import digest
from caveat.core.features.line_features import LineFeatures, with_counts
from caveat.trainer.data.dataset import author_of, read_manifest, split_path
from caveat.trainer.data.defects import Defects
from caveat.trainer.data.rows import LabelledLine
from caveat.trainer.data.splits import SPLITS
from caveat.trainer.features import cache
from caveat.trainer.features.extraction import extract, features_folder
from caveat.trainer.features.shards import FeatureSpec, Origin, Shard, parts
from caveat.trainer.runtime.budget import UNLIMITED, Budget
from caveat.trainer.runtime.runner import Runner

UNKNOWN = -1.0
SUSPECT = -2.0  # as a line's target: it, or another suspect of its example, is wrong


@dataclass(frozen=True)
class Example:
    line_features: LineFeatures
    origin: Origin
    labels: tuple[LabelledLine | None, ...]  # one a span; None for a comment, or a line that the prompt gave
    number: int = 0  # in its part; of the answers to one exercise, the first is the greedy one
    suspects: frozenset[int] = frozenset()  # among the spans without a label

    @property
    def line_targets(self) -> torch.Tensor:
        """1 where the line is hallucinated, 0 where it is right, SUSPECT or UNKNOWN."""
        unlabelled = [SUSPECT if place in self.suspects else UNKNOWN for place in range(len(self.labels))]
        pairs = zip(self.labels, unlabelled, strict=True)
        return torch.tensor([float(label.hallucinated) if label else other for label, other in pairs])

    @property
    def token_targets(self) -> torch.Tensor:
        """1 where the token is right, 0 at the first wrong one, or UNKNOWN."""
        tokens: list[float] = []
        for span, label in zip(self.line_features.spans, self.labels, strict=True):
            targets = [1.0 if label and not label.hallucinated else UNKNOWN] * len(span.steps)
            if label and label.wrong_at is not None:
                wrong = min(bisect.bisect_right(span.ends, label.wrong_at), len(targets) - 1)
                targets[: wrong + 1] = [1.0] * wrong + [0.0]
            tokens += targets
        return torch.tensor(tokens)


def _with_defects(example: Example, defects: Defects) -> Example:
    spans, known = example.line_features.spans, defects.right.union(defects.broken)
    labels = tuple(
        replace(label, hallucinated=span.index in defects.broken, wrong_at=defects.broken.get(span.index))
        if label and span.index in known
        else None
        for span, label in zip(spans, example.labels, strict=True)
    )
    suspects = frozenset(place for place, span in enumerate(spans) if span.index in defects.suspect)
    return Example(
        with_counts(example.line_features),
        example.origin,
        labels,
        example.number,
        suspects,
    )


@dataclass(frozen=True)
class Examples:
    """Those of a split that are in the cache. It can be gone through many times, and holds one at a time."""

    dataset: Path
    split: str
    wanted: FeatureSpec
    folder: Path
    share: float = 1.0
    domain: str | None = None
    number_format: str = ""  # of the weights that gave the features

    def parts(self) -> Iterator[tuple[int, Shard]]:
        every = enumerate(parts(self.dataset, self.split, self.wanted, self.share))
        return (
            (place, part) for place, part in every if cache.holds(self.folder / part.name, self.wanted.inner)
        )

    def __iter__(self) -> Iterator[Example]:
        for place, part in self.parts():
            for number, line_features in cache.unpacked(self.folder / part.name, self.wanted.inner):
                known = part.labels(number)
                labels = tuple(known.get(span.index) for span in line_features.spans)
                example = Example(line_features, part.origin(place), labels, number)
                if self.wanted.defects:
                    example = _with_defects(example, part.defects(number))
                if (any(example.labels) or example.suspects) and self.domain in (None, example.origin.domain):
                    yield example

    @property
    def layout(self) -> str:
        return self.wanted.layout or read_manifest(self.dataset).layout

    @property
    def author(self) -> str:
        return author_of(self.dataset)

    def of_domain(self, domain: str) -> "Examples":
        return replace(self, domain=domain)

    @cached_property
    def signature(self) -> str:
        """It changes with the lines, their labels, and the way that they were read."""
        with split_path(self.dataset, self.split).open("rb") as file:
            labels = hashlib.file_digest(file, "sha256").hexdigest()
        return digest(labels, self.domain, [part.name for _, part in self.parts()])


@dataclass(frozen=True)
class Mixture:
    """The same split of several data sets, which have one author."""

    sources: tuple[Examples, ...]

    def __iter__(self) -> Iterator[Example]:
        return chain.from_iterable(self.sources)

    @property
    def layout(self) -> str:
        return self.sources[0].layout

    @property
    def author(self) -> str:
        return self.sources[0].author

    @property
    def folder(self) -> Path:
        return self.sources[0].folder


Splits = dict[str, Examples]


def examples(
    dataset: Path, wanted: FeatureSpec, runner: Runner, budget: Budget = UNLIMITED, share: float = 1.0
) -> Splits:
    """Of each split, after extracting what the cache lacks."""
    extract(dataset, wanted, runner, budget, share)
    folder, number_format = features_folder(dataset, runner), runner.model.backend.number_format
    return {split: Examples(dataset, split, wanted, folder, share, None, number_format) for split in SPLITS}
