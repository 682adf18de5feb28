"""Stream a split from the cache as what a detector sees, with a target for each line and token."""

import bisect
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import torch

from caveat.core.features.line_features import LineFeatures
from caveat.trainer.data.dataset import read_manifest, split_path
from caveat.trainer.data.rows import LabelledLine
from caveat.trainer.data.splits import SPLITS
from caveat.trainer.features import cache
from caveat.trainer.features.extraction import extract, features_folder
from caveat.trainer.features.parts import Origin, Part, Wanted, parts
from caveat.trainer.runtime.budget import UNLIMITED, Budget
from caveat.trainer.runtime.runner import Runner, digest

UNKNOWN = -1.0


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
                known = part.labels(number)
                labels = tuple(known.get(span.index) for span in line_features.spans)
                example = Example(line_features, part.origin(place), labels)
                if any(example.labels) and self.domain in (None, example.origin.domain):
                    yield example

    @property
    def layout(self) -> str:
        return self.wanted.layout or read_manifest(self.dataset).layout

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
