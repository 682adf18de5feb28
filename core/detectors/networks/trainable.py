"""A detector as a torch module, which can be fitted and saved. Its attributes name the stored weights."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from caveat.core.detectors import scorers
from caveat.core.detectors.card import DEFECT, Card
from caveat.core.detectors.detector import Detector, inputs_of, numpy_scorer
from caveat.core.detectors.files import write_detector
from caveat.core.detectors.networks import defect, estimators, mutation, published
from caveat.core.detectors.networks.belief import Classifier
from caveat.core.detectors.networks.estimators import Inputs, Shape, batched
from caveat.core.features.line_features import LineFeatures
from caveat.core.llm.identity import ModelIdentity
from caveat.core.numerics import standardised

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
    def with_weights(
        cls, card: Card, weights: Mapping[str, np.ndarray], name: str = ""
    ) -> "TrainableDetector":
        if card.estimator.members * max(card.estimator.depth, 1) > len(weights):
            raise ValueError("too few members or layers")
        with torch.device("meta"):  # The card's sizes claim no memory until the weights bear them out.
            detector = cls(card, name)
        detector.load_state_dict({name: torch.tensor(array) for name, array in weights.items()}, assign=True)
        return detector

    @classmethod
    def of(cls, served: Detector) -> "TrainableDetector":
        return cls.with_weights(served.card, served.weights, served.name)

    def served(self) -> Detector:
        weights = {name: tensor.numpy() for name, tensor in self.state_dict().items()}
        in_numpy = self.card.estimator.kind in scorers.SCORERS
        return Detector(
            self.card, weights, numpy_scorer(self.card, weights) if in_numpy else self.score, self.name
        )

    def believe_as(self, classifier: Classifier | None) -> None:
        self.belief = classifier
        self.card = replace(self.card, belief=classifier.spec if classifier else None)

    def inputs(self, features: LineFeatures) -> Inputs:
        buffers = {name: buffer.numpy() for name, buffer in self.named_buffers()}
        return _in_torch(inputs_of(self.card, buffers, features))

    def forward(self, batch: Inputs) -> tuple[torch.Tensor, torch.Tensor]:
        """The members' mean scores for lines and for tokens, before calibration."""
        lines, tokens = zip(*(member(batch) for member in self.members), strict=True)
        return torch.stack(lines).mean(0), torch.stack(tokens).mean(0)

    @torch.inference_mode()
    def score(self, inputs: scorers.Inputs) -> scorers.Scores:
        """For serving a kind that has no version in numpy."""
        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # Its other threads would spin, and take the cores from the kernel's.
        try:
            lines, tokens = self(batched([_in_torch(inputs)]))
        finally:
            torch.set_num_threads(threads)
        return lines[0].numpy(), tokens[0].numpy()

    def calibrated(self, scores: torch.Tensor) -> torch.Tensor:
        return torch.sigmoid(self.card.calibration.slope * scores + self.card.calibration.intercept)

    def _stored(self, model: ModelIdentity | None) -> tuple[Card, dict[str, np.ndarray]]:
        large = ("basis", "belief.layers.")
        tensors = {
            name: one.half() if name.startswith(large) else one for name, one in self.state_dict().items()
        }
        return replace(self.card, model=model), {name: tensor.numpy() for name, tensor in tensors.items()}

    def save(self, folder: Path, companion: "TrainableDetector | None" = None) -> None:
        """A defect detector needs its companion, which is for the other author's code."""
        assert bool(companion) == (self.card.role == DEFECT)
        both = filter(None, (self, companion))
        write_detector(
            folder, [detector._stored(self.card.model or detector.card.model) for detector in both]
        )
