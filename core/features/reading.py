"""Everything that a detector may see of one completion. The editor and the trainer both get it here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from caveat.core.errors import CaveatError
from caveat.core.features.spans import Span, spans_of
from caveat.core.features.text import line_features
from caveat.core.features.tokens import token_features
from caveat.core.llm.writing import Writing


@dataclass(frozen=True)
class Columns:
    """Features by name, so that a stored detector keeps working when more are added."""

    names: tuple[str, ...]
    values: torch.Tensor  # [row, name]

    @classmethod
    def of(cls, rows: Sequence[dict[str, float]]) -> "Columns":
        return cls(
            tuple(rows[0]), torch.from_numpy(np.array([list(row.values()) for row in rows], np.float32))
        )

    def pick(self, names: tuple[str, ...]) -> torch.Tensor:
        if names == self.names:
            return self.values
        if unknown := set(names) - set(self.names):
            raise CaveatError(f"the detector reads the feature {min(unknown)!r}, which needs a newer Caveat")
        return self.values[:, [self.names.index(name) for name in names]]


@dataclass(frozen=True)
class Reading:
    spans: Sequence[Span]
    tokens: Columns  # the spans' tokens, one after another
    lines: Columns  # one row a span
    states: torch.Tensor  # [token, layers * width]: the states that predicted each token


def read(writing: Writing) -> Reading | None:
    """None while the completion has only blank lines."""
    generation = writing.generation
    spans = spans_of(generation, writing.fitter.lines)
    if not spans:
        return None
    states = torch.stack([generation.steps[step].states for span in spans for step in span.steps])
    return Reading(
        spans,
        Columns.of(token_features(generation, spans)),
        Columns.of(line_features(writing.window, spans)),
        states.flatten(1),
    )
