"""The belief classifier in torch, for fitting. `belief/classifier.py` serves it."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import nn

from caveat.core.belief.classifier import TOKENS, WIDTHS
from caveat.core.belief.sampling import BeliefSpec
from caveat.core.numerics import SIGMAS


class Classifier(nn.Module):
    mean: torch.Tensor
    spread: torch.Tensor

    def __init__(self, spec: BeliefSpec) -> None:
        super().__init__()
        if spec.token not in TOKENS:
            raise ValueError(f"it reads the token {spec.token!r}")
        self.spec = spec
        self.register_buffer("mean", torch.zeros(spec.width))
        self.register_buffer("spread", torch.ones(spec.width))
        self.layers = nn.ModuleList(nn.Linear(*sizes) for sizes in pairwise((spec.width, *WIDTHS)))
        self.probability = nn.Parameter(torch.tensor(float(spec.probability)))

    def forward(self, states: torch.Tensor, odds: torch.Tensor) -> torch.Tensor:
        """[line]: the log-odds that the model is confident. `odds` are those of the line's probability."""
        hidden = ((states.float() - self.mean) / self.spread).clamp(-SIGMAS, SIGMAS)
        for number, layer in enumerate(self.layers):
            hidden = layer(F.dropout(hidden.relu() if number else hidden, 0.3, self.training))
        return hidden[:, 0] + self.probability * odds if self.spec.probability else hidden[:, 0]
