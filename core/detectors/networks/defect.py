"""The estimator for defects: a scorer of single wrong tokens, and a probe of the whole line and block.

The probe is that of Gros and Devanbu (arXiv 2512.24560): states are projected, and max-pooled over a line.
"""

import torch
import torch.nn.functional as F
from torch import nn

from caveat.core.detectors.networks.estimators import Inputs, Shape, odds_of_a_miss
from caveat.core.detectors.networks.mutation import MutationScorer

_PROJECTED = 32


class DefectScorer(MutationScorer):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.probe_states = nn.Sequential(nn.Dropout(), nn.Linear(2 * shape.components, _PROJECTED))
        self.probe = nn.Sequential(nn.Dropout(), nn.Linear(2 * (_PROJECTED + shape.width // 4 + 2), 1))
        for parameter in self.probe.parameters():
            nn.init.zeros_(parameter)
        # It starts from the odds that the model itself gives the line.
        self.probe[1].get_parameter("weight").data[0, _PROJECTED + shape.width // 4] = 1

    def forward(self, x: Inputs) -> tuple[torch.Tensor, torch.Tensor]:
        lines, tokens, summary = self.with_summary(x)
        # The state after a token is read is the one that predicts the next.
        projected = self.probe_states(torch.cat([x.states, F.pad(x.states[:, 1:], (0, 0, 0, 1))], dim=2))
        index = (x.line_of + 1)[..., None].expand_as(projected)  # Padding goes to a line of its own.
        empty = projected.new_zeros(len(projected), x.lines.shape[1] + 1, _PROJECTED)
        highest = empty.scatter_reduce(1, index, projected, "amax", include_self=False)[:, 1:]
        pooled = torch.cat([highest, summary, odds_of_a_miss(x.membership, x.log_odds).asinh()], dim=2)
        present = x.membership.amax(2, keepdim=True)
        block = (pooled * present).sum(1, keepdim=True) / present.sum(1, keepdim=True)
        return lines + self.probe(torch.cat([pooled, block.expand_as(pooled)], dim=2))[..., 0], tokens
