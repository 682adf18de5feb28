"""Stream a split from the cache as what a detector sees, with a target for each line and token."""

import bisect
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import torch

from caveat.core.features.line_features import LineFeatures
from caveat.trainer import cache
from caveat.trainer.budget import UNLIMITED, Budget
from caveat.trainer.dataset import LabelledLine, Row, split_path
from caveat.trainer.extraction import Part, Wanted, extract, features_folder, parts
from caveat.trainer.folder import SPLITS
from caveat.trainer.runner import Runner, digest
from caveat.trainer.tasks.answers import PLANTED, WORKING

UNKNOWN = -1.0


@dataclass(frozen=True)
class Origin:
    group: str  # the package, file or task
    language: str
    domain: str  # synthesis, repair, planted slips or working code; for a completion, the language
    part: int  # the place of its passage or answer in the split


@dataclass(frozen=True)
class Example:
    line_features: LineFeatures
    origin: Origin
    labels: tuple[LabelledLine | None, ...]  # one a span; None for a comment, or a line that the prompt gave

    @property
    def line_targets(self) -> torch.Tensor:
        """1 where the line is hallucinated, 0 where it is right, or UNKNOWN."""
        return torch.tensor([float(label.hallucinated) if label else UNKNOWN for label in self.labels])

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


def _example(part: Part, place: int, number: int, line_features: LineFeatures) -> Example:
    if isinstance(row := part.content, Row):
        origin = Origin(row.group, row.language, row.language, place)
        known = {line.index: line for line in row.samples[number].lines}
    else:
        task, answer = row
        domain = answer.model if answer.model in (PLANTED, WORKING) else task.kind
        origin = Origin(task.key, task.language, domain, place)
        indices = ((line.line - 1 - number, line) for line in answer.written)
        known = {
            index: LabelledLine(index, line.text, line.hallucinated, False, line.wrong_at, False)
            for index, line in indices
        }
    return Example(line_features, origin, tuple(known.get(span.index) for span in line_features.spans))


@dataclass(frozen=True)
class Examples:
    """Those of a split that are in the cache. It can be gone through many times, and holds one at a time."""

    dataset: Path
    split: str
    wanted: Wanted
    folder: Path
    share: float = 1.0
    domain: str | None = None

    def parts(self) -> Iterator[tuple[int, Part]]:
        every = enumerate(parts(self.dataset, self.split, self.wanted, self.share))
        return (
            (place, part) for place, part in every if cache.holds(self.folder / part.name, self.wanted.inner)
        )

    def __iter__(self) -> Iterator[Example]:
        for place, part in self.parts():
            for number, line_features in cache.unpacked(self.folder / part.name, self.wanted.inner):
                example = _example(part, place, number, line_features)
                if any(example.labels) and self.domain in (None, example.origin.domain):
                    yield example

    def of_domain(self, domain: str) -> "Examples":
        return replace(self, domain=domain)

    @cached_property
    def signature(self) -> str:
        """It changes with the lines, their labels, and the way that they were read."""
        with split_path(self.dataset, self.split).open("rb") as file:
            labels = hashlib.file_digest(file, "sha256").hexdigest()
        return digest(labels, self.domain, [part.name for _, part in self.parts()])


Splits = dict[str, Examples]


def examples(
    dataset: Path, wanted: Wanted, runner: Runner, budget: Budget = UNLIMITED, share: float = 1.0
) -> Splits:
    """Of each split, after extracting what the cache lacks."""
    extract(dataset, wanted, runner, budget, share)
    return {
        split: Examples(dataset, split, wanted, features_folder(dataset, runner), share) for split in SPLITS
    }
