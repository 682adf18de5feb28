"""The estimators of the published method. They read only the features that they are given.

Each returns what those of estimators.py do, with the language model's own log-odds for the tokens.
"""

import torch
from torch import nn

from caveat.core.detectors.networks.estimators import Inputs, Shape

_WINDOW = 56  # tokens that the Transformer sees for each line
_AFTER = 8  # of them, past the line's end
_HEAD_SIZE = 16


def _per_token(x: Inputs) -> torch.Tensor:
    """[batch, token, feature], where each token also has its line's features."""
    return torch.cat([x.tokens, x.states, x.membership.mT @ x.lines], dim=2)


def _size(shape: Shape) -> int:
    return shape.token_features + shape.components + shape.line_features


class Linear(nn.Module):
    """Logistic regression on the mean of the line's features."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.weights = nn.Linear(_size(shape), 1)
        nn.init.zeros_(self.weights.weight)

    def forward(self, x: Inputs) -> tuple[torch.Tensor, torch.Tensor]:
        return self.weights(x.shares @ _per_token(x))[..., 0], x.log_odds


class Mlp(nn.Module):
    """Three layers on each token, and the mean over the line."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width = shape.width
        self.layers = nn.Sequential(
            *(nn.Dropout(), nn.Linear(_size(shape), width), nn.ReLU()),
            *(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1)),
        )

    def forward(self, x: Inputs) -> tuple[torch.Tensor, torch.Tensor]:
        return (x.shares @ self.layers(_per_token(x)))[..., 0], x.log_odds


class Transformer(nn.Module):
    """For each line: project the tokens around it, mark its own, encode, pool over its own, and classify."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width = shape.width
        self.project = nn.Sequential(nn.Dropout(), nn.Linear(_size(shape), width))
        self.marks = nn.Parameter(torch.randn(3, width) * 0.3)  # before the line, in it, and after it
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(
                width, max(width // _HEAD_SIZE, 1), 2 * width, 0.0, "gelu", batch_first=True, norm_first=True
            )
            for _ in range(shape.depth)
        )
        self.classify = nn.Linear(2 * width, 1)

    def forward(self, x: Inputs) -> tuple[torch.Tensor, torch.Tensor]:
        lengths = x.membership.sum(2).long()
        rows, lines = lengths.nonzero(as_tuple=True)
        ends, tokens = lengths.cumsum(1)[rows, lines], lengths.sum(1)[rows]
        starts = torch.minimum((ends + _AFTER).clamp(max=tokens) - _WINDOW, ends - lengths[rows, lines])
        places = starts.clamp(min=0)[:, None] + torch.arange(min(_WINDOW, x.line_of.shape[1]))
        absent = places >= (ends + _AFTER).clamp(max=tokens)[:, None]
        around = rows[:, None], places.clamp(max=x.line_of.shape[1] - 1)
        sides = (x.line_of[around] - lines[:, None]).sign()
        hidden = self.project(_per_token(x))[around] + self.marks[sides + 1]
        for layer in self.layers:
            hidden = layer(hidden, src_key_padding_mask=absent)
        own = ((sides == 0) & ~absent)[..., None]
        # Beyond the published mean: the line's last token, whose passes have seen all of it.
        last = hidden[torch.arange(len(rows)), (ends - 1 - places[:, 0]).clamp(max=places.shape[1] - 1)]
        scores = self.classify(torch.cat([torch.where(own, hidden, 0.0).sum(1) / own.sum(1), last], dim=1))[
            :, 0
        ]
        return scores.new_zeros(lengths.shape).index_put((rows, lines), scores), x.log_odds
