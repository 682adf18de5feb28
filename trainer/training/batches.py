"""A split as a detector's inputs, in batches that wait on disk, so that memory does not grow with it."""

import random
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import torch
from safetensors.torch import load, save
from torch.nn.utils.rnn import pad_sequence

from caveat.core.detectors.card import DEFECT
from caveat.core.detectors.networks.estimators import Inputs, batched
from caveat.core.detectors.networks.trainable import TrainableDetector
from caveat.core.errors import CaveatError
from caveat.trainer.data.task import REPAIR, SYNTHESIS
from caveat.trainer.features.examples import UNKNOWN, Example
from caveat.trainer.features.shards import Origin

_SORTED_TOKENS = 40_000  # at a time, by their examples' lengths
# Lines of answers to tasks are broken far more often than those of real files. A defect detector's scores for
# them are raised by these log-odds, so that it need not learn to suspect all that looks like an exercise.
_OF_ANSWERS = 1.5
_INPUTS = [field.name for field in fields(Inputs)]


@dataclass(frozen=True)
class Batch:
    inputs: Inputs
    places: torch.Tensor  # of its examples in the split
    lines: torch.Tensor  # the targets
    tokens: torch.Tensor
    offsets: torch.Tensor  # [example, 1]: what is added to the lines' scores


class Batches:
    """They suit every detector with the same features, scales and basis."""

    def __init__(
        self, detector: TrainableDetector, examples: Iterable[Example], size: int, folder: Path
    ) -> None:
        """They are kept under `folder`, since the system's temporary one may be in memory."""
        self._extents: list[tuple[int, int]] = []
        self.origins: list[Origin] = []  # by place
        rng, waiting, tokens = random.Random(0), list[Batch](), 0
        try:
            self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
            for place, example in enumerate(examples):
                self.origins.append(example.origin)
                inputs = detector.inputs(example.line_features)
                raised = detector.card.role == DEFECT and example.origin.domain in (SYNTHESIS, REPAIR)
                offset, targets = (
                    torch.tensor([_OF_ANSWERS if raised else 0.0]),
                    (example.line_targets, example.token_targets),
                )
                waiting.append(Batch(inputs, torch.tensor(place), *targets, offset))
                if (tokens := tokens + len(inputs.log_odds)) >= _SORTED_TOKENS:
                    self._write(waiting, size, rng)
                    waiting, tokens = [], 0
            self._write(waiting, size, rng)
        except OSError as error:
            raise CaveatError(f"cannot write to {folder}: {error.strerror}") from error

    def _write(self, singles: list[Batch], size: int, rng: random.Random) -> None:
        """Examples of like length go together, so that little is padding."""
        order = sorted(singles, key=lambda single: len(single.tokens) * rng.uniform(1, 1.5))
        for chosen in (order[start : start + size] for start in range(0, len(order), size)):
            inputs = batched([single.inputs for single in chosen])
            tensors = {name: getattr(inputs, name).contiguous() for name in _INPUTS}
            tensors |= {
                "states": inputs.states.half(),
                "places": torch.stack([single.places for single in chosen]),
                "offsets": torch.stack([single.offsets for single in chosen]),
            }
            for name in ("lines", "tokens"):
                targets = [getattr(single, name) for single in chosen]
                tensors[f"{name}_targets"] = pad_sequence(targets, batch_first=True, padding_value=UNKNOWN)
            self._extents.append((self._file.tell(), self._file.write(save(tensors))))
        self._file.flush()

    def __len__(self) -> int:
        return len(self._extents)

    def __getitem__(self, index: int) -> Batch:
        start, size = self._extents[index]
        self._file.seek(start)
        tensors = load(self._file.read(size))
        inputs = Inputs(**{name: tensors[name] for name in _INPUTS} | {"states": tensors["states"].float()})
        return Batch(
            inputs, tensors["places"], tensors["lines_targets"], tensors["tokens_targets"], tensors["offsets"]
        )

    def __iter__(self) -> Iterator[Batch]:
        return map(self.__getitem__, range(len(self)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()
