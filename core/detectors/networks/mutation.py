"""The estimator for reviewing working code, in which a fault is mostly one token."""

import torch
import torch.nn.functional as F
from torch import nn

from caveat.core.detectors.networks.estimators import Inputs, Shape

_AROUND = 5  # tokens
_ABSENT = -30.0


class MutationScorer(nn.Module):
    """Scores each token among its neighbours and takes the line's worst; the lines beside it correct that."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width = shape.width
        self.features = nn.Linear(shape.token_features + shape.line_features, width)
        self.states = nn.Sequential(nn.Dropout(), nn.Linear(shape.components, width, bias=False))
        self.around = nn.Conv1d(width, width // 4, _AROUND, padding="same")
        self.token = nn.Sequential(
            nn.Dropout(), nn.Linear(width + width // 4 + width // 4, width), nn.GELU(), nn.Linear(width, 1)
        )
        self.summary = nn.Linear(width, width // 4)
        self.beside = nn.Conv1d(width // 4 + 1, width // 4, 3, padding="same")
        self.line = nn.Linear(width // 4, 1)

    def forward(self, x: Inputs) -> tuple[torch.Tensor, torch.Tensor]:
        """The log-odds that each line is wrong [batch, line], and that each token is right [batch, token]."""
        return self.with_summary(x)[:2]

    def with_summary(self, x: Inputs) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Also a vector for each line."""
        features = torch.cat([x.tokens, x.membership.mT @ x.lines], dim=2)
        hidden = F.gelu(self.features(features) + self.states(x.states)) * (x.line_of >= 0)[..., None]
        around, summary = F.gelu(self.around(hidden.mT).mT), x.shares @ F.gelu(self.summary(hidden))
        wrong = self.token(torch.cat([hidden, around, x.membership.mT @ summary], dim=2))[..., 0] - 4
        worst = torch.where(x.membership > 0, wrong[:, None], _ABSENT).logsumexp(2)
        present = x.membership.amax(2, keepdim=True)
        beside = self.beside((torch.cat([summary, worst[..., None].sigmoid()], dim=2) * present).mT).mT
        return worst + self.line(F.gelu(beside))[..., 0], -wrong, summary
