"""A detector as a torch module, which can be fitted and saved. Its attributes name the stored weights."""

import hashlib
import shutil
import warnings
from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save
from torch import nn

from caveat.core.detectors import scorers
from caveat.core.detectors.card import CARD, COMPLETION, WEIGHTS, Card
from caveat.core.detectors.choice import detector_for
from caveat.core.detectors.detector import Detector, inputs_of, load_detector
from caveat.core.detectors.networks import defect, estimators, mutation, published
from caveat.core.detectors.networks.belief import Classifier
from caveat.core.detectors.networks.estimators import Inputs, Shape, batched
from caveat.core.errors import CaveatError
from caveat.core.features.line_features import LineFeatures
from caveat.core.llm.model import Model
from caveat.core.numerics import standardised
from caveat.core.storage import write_atomically

ESTIMATORS: dict[str, Callable[[Shape], nn.Module]] = {
    "linear": estimators.Linear,
    "mlp": estimators.Mlp,
    "transformer": estimators.Transformer,
    "published-linear": published.Linear,
    "published-mlp": published.Mlp,
    "published-transformer": published.Transformer,
    "slips": mutation.MutationScorer,
    "defects": defect.DefectScorer,
}


class Scale(nn.Module):
    mean: torch.Tensor
    spread: torch.Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("spread", torch.ones(size))

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(standardised(values.numpy(), self.mean.numpy(), self.spread.numpy()))


def _in_torch(inputs: scorers.Inputs) -> Inputs:
    return Inputs(*(torch.tensor(getattr(inputs, field.name)) for field in fields(Inputs)))


class TrainableDetector(nn.Module):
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

    @classmethod
    def of(cls, served: Detector) -> "TrainableDetector":
        estimator = served.card.estimator
        if estimator.members * max(estimator.depth, 1) > len(served.weights):
            raise ValueError("too few members or layers")
        with torch.device("meta"):  # The card's sizes claim no memory until the weights bear them out.
            detector = cls(served.card, served.name)
        detector.load_state_dict(
            {name: torch.tensor(array) for name, array in served.weights.items()}, assign=True
        )
        return detector

    def served(self) -> Detector:
        return Detector(
            self.card, {name: tensor.numpy() for name, tensor in self.state_dict().items()}, self.name
        )

    def believe_as(self, classifier: Classifier | None) -> None:
        self.belief = classifier
        self.card = replace(self.card, belief=classifier.spec if classifier else None)

    def inputs(self, features: LineFeatures) -> Inputs:
        buffers = {name: buffer.numpy() for name, buffer in self.named_buffers()}
        return _in_torch(inputs_of(self.card, buffers, features))

    def forward(self, batch: Inputs, own: bool = False) -> tuple[torch.Tensor, torch.Tensor]:
        """The members' mean scores for lines and for tokens, before calibration."""
        lines, tokens = zip(*(self.members[n](batch) for n in self.card.members_for(own)), strict=True)
        return torch.stack(lines).mean(0), torch.stack(tokens).mean(0)

    def calibrated(self, scores: torch.Tensor, own: bool = False) -> torch.Tensor:
        calibration = self.card.serving(own).calibration
        return torch.sigmoid(calibration.slope * scores + calibration.intercept)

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


def scorer_in_torch(served: Detector) -> Callable[[scorers.Inputs, bool], scorers.Scores]:
    detector = TrainableDetector.of(served)

    @torch.inference_mode()
    def score(inputs: scorers.Inputs, own: bool) -> tuple[np.ndarray, np.ndarray]:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # Its other threads would spin, and take the cores from the kernel's.
        try:
            lines, tokens = detector(batched([_in_torch(inputs)]), own)
        finally:
            torch.set_num_threads(threads)
        return lines[0].numpy(), tokens[0].numpy()

    return score


def load_trainable(folder: Path) -> TrainableDetector:
    return TrainableDetector.of(load_detector(folder))


def trainable_for(
    model: Model, name: str | None, role: str = COMPLETION, path: Path | None = None
) -> TrainableDetector:
    return TrainableDetector.of(detector_for(model, name, role, path))
