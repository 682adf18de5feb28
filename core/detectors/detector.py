"""A detector in memory: from a reading to each line's calibrated risk, and to and from its folder."""

import hashlib
import shutil
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from caveat.core.belief.classifier import Classifier
from caveat.core.belief.verdict import belief_of
from caveat.core.detectors import estimators, mutation, published
from caveat.core.detectors.card import CARD, WEIGHTS, Card, damaged, read_card
from caveat.core.detectors.estimators import Inputs, Shape, batched
from caveat.core.errors import CaveatError, first_line
from caveat.core.features.line_features import LineFeatures
from caveat.core.records import Belief
from caveat.core.storage import write_atomically

ESTIMATORS: dict[str, Callable[[Shape], nn.Module]] = {
    "linear": estimators.Linear,
    "mlp": estimators.Mlp,
    "transformer": estimators.Transformer,
    "published-linear": published.Linear,
    "published-mlp": published.Mlp,
    "published-transformer": published.Transformer,
    "slips": mutation.MutationScorer,
}
_SIGMAS = 8.0  # A feature far outside what was seen in training must not decide alone.


@dataclass(frozen=True)
class LineScore:
    risk: float
    step: int  # of the generation: the token where the line most likely goes wrong


class Scale(nn.Module):
    mean: torch.Tensor
    spread: torch.Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("spread", torch.ones(size))

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return ((values - self.mean) / self.spread).clamp(-_SIGMAS, _SIGMAS)


class Detector(nn.Module):
    basis: torch.Tensor

    def __init__(self, card: Card, name: str = "") -> None:
        super().__init__()
        self.card, self.name = card, name
        features, estimator = card.features, card.estimator
        self.token_scale, self.line_scale = Scale(len(features.tokens)), Scale(len(features.lines))
        self.state_scale = Scale(features.state_size)
        self.register_buffer("basis", torch.zeros(features.state_size, features.components))
        shape = Shape(
            len(features.tokens), len(features.lines), features.components, estimator.width, estimator.depth
        )
        with warnings.catch_warnings(action="ignore"):  # of a layer without inputs, for features left out
            self.members = nn.ModuleList(ESTIMATORS[estimator.kind](shape) for _ in range(estimator.members))
        self.belief = Classifier(card.belief) if card.belief else None
        self.eval()

    def believe_as(self, classifier: Classifier | None) -> None:
        self.belief = classifier
        self.card = replace(self.card, belief=classifier.spec if classifier else None)

    def beliefs(self, line_features: LineFeatures) -> list[Belief]:
        """One for each of the reading's spans."""
        if self.belief is None:
            return [belief_of(span.probability) for span in line_features.spans]
        return ["confident" if sure else "uncertain" for sure in self.belief.confident(line_features)]

    def inputs(self, line_features: LineFeatures) -> Inputs:
        features = self.card.features
        none = line_features.tokens.values[:, :0].half()
        states = torch.cat([none, *(line_features.inner[name] for name in features.inner_names)], dim=1)
        if states.shape[1] != features.state_size:
            raise CaveatError(
                f"the detector {self.name} is damaged: its features are not of this model's size"
            )
        return Inputs(
            self.token_scale(line_features.tokens.pick(features.tokens)),
            (self.state_scale(states.float()) @ self.basis).half(),
            line_features.tokens.pick(("log_odds",))[:, 0],
            torch.tensor([line for line, span in enumerate(line_features.spans) for _ in span.steps]),
            self.line_scale(line_features.lines.pick(features.lines)),
        )

    def forward(self, batch: Inputs) -> tuple[torch.Tensor, torch.Tensor]:
        """The members' mean scores for lines and for tokens, before calibration."""
        lines, tokens = zip(*(member(batch) for member in self.members), strict=True)
        return torch.stack(lines).mean(0), torch.stack(tokens).mean(0)

    def calibrated(self, scores: torch.Tensor) -> torch.Tensor:
        return torch.sigmoid(self.card.calibration.slope * scores + self.card.calibration.intercept)

    @torch.inference_mode()
    def predict(self, line_features: LineFeatures) -> list[LineScore]:
        """One for each of the reading's spans."""
        lines, tokens = self(batched([self.inputs(line_features)]))
        scores = []
        chances = iter(torch.sigmoid(tokens[0]).tolist())
        for span, risk in zip(line_features.spans, self.calibrated(lines[0]).tolist(), strict=True):
            first_wrong, right_so_far = {}, 1.0
            for step, right in zip(span.steps, chances, strict=False):
                first_wrong[step], right_so_far = right_so_far * (1 - right), right_so_far * right
            scores.append(LineScore(risk, max(first_wrong, key=first_wrong.__getitem__)))
        return scores

    def save(self, folder: Path) -> None:
        """The folder appears whole or not at all, and never replaces another."""
        tensors = {name: tensor.contiguous() for name, tensor in self.state_dict().items()}
        large = [name for name in tensors if name.startswith(("basis", "belief.layers."))]
        weights = save(tensors | {name: tensors[name].half() for name in large})
        card = replace(self.card, weights_sha256=hashlib.sha256(weights).hexdigest())
        partial = folder.with_name(f".{folder.name}.partial")
        try:
            write_atomically(partial / WEIGHTS, weights)
            write_atomically(partial / CARD, card.to_json())
            partial.rename(folder)
        except OSError as error:
            raise CaveatError(f"cannot write {folder}: {error.strerror}") from error
        finally:
            shutil.rmtree(partial, ignore_errors=True)


def load_detector(folder: Path) -> Detector:
    card = read_card(folder)
    try:
        tensors = load_file(folder / WEIGHTS)
        if card.estimator.members * max(card.estimator.depth, 1) > len(tensors):
            raise RuntimeError("too few members or layers")
        with torch.device("meta"):  # The card's sizes claim no memory until the weights bear them out.
            detector = Detector(card, folder.name)
        detector.load_state_dict({name: tensor.float() for name, tensor in tensors.items()}, assign=True)
    except (SafetensorError, RuntimeError, KeyError, AssertionError, ValueError) as error:
        raise damaged(folder, f"its card does not describe its weights ({first_line(error)})") from error
    return detector
