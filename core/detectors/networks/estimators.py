"""The networks that score a completion's lines. All are causal: a score is final once its line ends."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pad_sequence


@dataclass(frozen=True)
class Inputs:
    """One completion, with its features scaled; or, with a first dimension more, a padded batch."""

    tokens: torch.Tensor  # [token, feature]
    states: torch.Tensor  # [token, component]
    log_odds: torch.Tensor  # [token]: the language model's, after any vote, unscaled
    line_of: torch.Tensor  # [token]: the token's line, or -1 in padding
    lines: torch.Tensor  # [line, feature]

    @cached_property
    def membership(self) -> torch.Tensor:
        """[batch, line, token]"""
        return (self.line_of[:, None] == torch.arange(self.lines.shape[1])[:, None]).float()

    @cached_property
    def shares(self) -> torch.Tensor:
        """[batch, line, token]: a product with it is the mean over each line."""
        return self.membership / self.membership.sum(2, keepdim=True).clamp(min=1)

    @cached_property
    def both_states(self) -> torch.Tensor:
        """The state that predicted each token, and the one computed when it was read back."""
        # A line's last token has not been read back when the line is scored.
        same_line = (self.line_of[:, 1:] == self.line_of[:, :-1])[..., None]
        return torch.cat([self.states, F.pad(self.states[:, 1:] * same_line, (0, 0, 0, 1))], dim=2)


def batched(inputs: Sequence[Inputs]) -> Inputs:
    def padded(name: str, fill: float = 0) -> torch.Tensor:
        parts = [getattr(single, name) for single in inputs]
        return (
            parts[0][None] if len(parts) == 1 else pad_sequence(parts, batch_first=True, padding_value=fill)
        )

    return Inputs(
        padded("tokens"), padded("states").float(), padded("log_odds"), padded("line_of", -1), padded("lines")
    )


@dataclass(frozen=True)
class Shape:
    token_features: int
    line_features: int
    components: int
    width: int
    depth: int


def odds_of_a_miss(members: torch.Tensor, log_odds: torch.Tensor) -> torch.Tensor:
    """[batch, line, 2]: the log-odds against all tokens being right, in this line and in the lines before."""
    own = (members @ F.logsigmoid(log_odds)[..., None]).clamp(max=-1e-4)
    both = torch.cat([own, own.cumsum(1) - own - 1e-2], dim=2)
    return torch.log(-torch.expm1(both)) - both


class Linear(nn.Module):
    """Logistic regression on the mean of the line's features, beside its probability."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.weights = nn.Linear(shape.token_features + shape.components + shape.line_features + 2, 1)
        nn.init.zeros_(self.weights.weight)

    def forward(self, x: Inputs) -> tuple[torch.Tensor, torch.Tensor]:
        """The log-odds that each line is wrong [batch, line], and that each token is right [batch, token]."""
        survival = odds_of_a_miss(x.membership, x.log_odds)
        pooled = x.shares @ torch.cat([x.tokens, x.states], dim=2)
        line = self.weights(torch.cat([pooled, x.lines, survival.asinh()], dim=2))[..., 0]
        return survival[..., 0].asinh() + line, x.log_odds


class _Perceptron(nn.Sequential):
    def __init__(self, inputs: int, width: int, outputs: int) -> None:
        super().__init__(nn.Linear(inputs, width), nn.GELU(), nn.Dropout(0.1), nn.Linear(width, outputs))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if self.training:
            return super().forward(x)
        # On a few tokens, calling the modules costs more than their arithmetic.
        first, _, _, last = cast("Iterable[nn.Linear]", self)
        return F.linear(F.gelu(F.linear(x, first.weight, first.bias)), last.weight, last.bias)


class Mlp(nn.Module):
    """Corrects each token's probability from its features, multiplies over the line, and corrects that."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width = shape.width
        self.features = nn.Linear(shape.token_features, width)
        self.states = nn.Linear(2 * shape.components, width, bias=False) if shape.components else None
        if self.states is not None:
            nn.init.zeros_(self.states.weight)
        self.mix = _Perceptron(width, 2 * width, width)
        self.token = _Perceptron(width, width, 1)
        self.line = _Perceptron(width + shape.line_features + 2, width, 1)

    def encode(self, hidden: torch.Tensor) -> torch.Tensor:
        return hidden + self.mix(hidden)

    def forward(self, x: Inputs) -> tuple[torch.Tensor, torch.Tensor]:
        hidden = self.features(x.tokens)
        if self.states is not None:
            hidden = hidden + F.dropout(self.states(x.both_states), 0.3, self.training)
        hidden = self.encode(hidden)
        tokens = x.log_odds + self.token(hidden)[..., 0]
        survival = odds_of_a_miss(x.membership, tokens)
        line = self.line(torch.cat([x.shares @ hidden, x.lines, survival.asinh()], dim=2))[..., 0]
        return survival[..., 0] + line, tokens


class Transformer(Mlp):
    """The same, with each token attending to those before it in the completion."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.attention = nn.TransformerEncoderLayer(
            shape.width, 4, 2 * shape.width, 0.1, "gelu", batch_first=True, norm_first=True
        )

    def encode(self, hidden: torch.Tensor) -> torch.Tensor:
        later = nn.Transformer.generate_square_subsequent_mask(hidden.shape[1])
        return self.attention(super().encode(hidden), later, is_causal=True)
