"""The shipped kinds of estimator in numpy, for one completion or chunk at a time.

Each computes what its namesake in `networks` does, from the same weights; a test holds them to that.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from caveat.core.numerics import gelu, log_sigmoid, logsumexp, sigmoid

Scores = tuple[np.ndarray, np.ndarray]  # the log-odds that each line is wrong, and that each token is right


@dataclass(frozen=True)
class Inputs:
    """Scaled features."""

    tokens: np.ndarray  # [token, feature]
    states: np.ndarray  # [token, component], rounded to float16 as in training
    log_odds: np.ndarray  # [token]: the language model's, after any vote, unscaled
    line_of: np.ndarray  # [token]
    lines: np.ndarray  # [line, feature]

    @cached_property
    def membership(self) -> np.ndarray:
        """[line, token]"""
        return (self.line_of == np.arange(len(self.lines))[:, None]).astype(np.float32)

    def line_means(self, values: np.ndarray) -> np.ndarray:
        return self.membership @ values / self.membership.sum(1, keepdims=True)


@dataclass(frozen=True)
class Member:
    """One network of a detector's ensemble."""

    weights: Mapping[str, np.ndarray]
    prefix: str

    def linear(self, name: str, x: np.ndarray, bias: bool = True) -> np.ndarray:
        product = x @ self.weights[f"{self.prefix}.{name}.weight"].T
        return product + self.weights[f"{self.prefix}.{name}.bias"] if bias else product

    def mlp(self, name: str, x: np.ndarray) -> np.ndarray:
        return self.linear(f"{name}.3", gelu(self.linear(f"{name}.0", x)))

    def convolution(self, name: str, x: np.ndarray) -> np.ndarray:
        """Along the rows of x, with zeros beyond both ends."""
        kernel = self.weights[f"{self.prefix}.{name}.weight"]  # [output, input, place]
        reach = kernel.shape[2] // 2
        windows = np.lib.stride_tricks.sliding_window_view(
            np.pad(x, ((reach, reach), (0, 0))), kernel.shape[2], 0
        )
        return np.tensordot(windows, kernel, ((1, 2), (1, 2))) + self.weights[f"{self.prefix}.{name}.bias"]


def _odds_of_a_miss(x: Inputs, log_odds: np.ndarray) -> np.ndarray:
    """[line, 2]: the log-odds against all tokens being right, in this line and in the lines before."""
    own = np.minimum(x.membership @ log_sigmoid(log_odds), -1e-4)
    both = np.stack([own, own.cumsum() - own - 1e-2], axis=1)
    return np.log(-np.expm1(both)) - both


def linear(member: Member, x: Inputs) -> Scores:
    survival = np.arcsinh(_odds_of_a_miss(x, x.log_odds))
    pooled = x.line_means(np.hstack([x.tokens, x.states]))
    return survival[:, 0] + member.linear("weights", np.hstack([pooled, x.lines, survival]))[:, 0], x.log_odds


def mlp(member: Member, x: Inputs) -> Scores:
    hidden = member.linear("features", x.tokens)
    if x.states.shape[1]:
        read_back = np.zeros_like(x.states)  # A line's last token has not been when the line is scored.
        read_back[:-1] = x.states[1:] * (x.line_of[1:] == x.line_of[:-1])[:, None]
        hidden += member.linear("states", np.hstack([x.states, read_back]), bias=False)
    hidden += member.mlp("mix", hidden)
    tokens = x.log_odds + member.mlp("token", hidden)[:, 0]
    survival = _odds_of_a_miss(x, tokens)
    line = member.mlp("line", np.hstack([x.line_means(hidden), x.lines, np.arcsinh(survival)]))
    return survival[:, 0] + line[:, 0], tokens


def _with_summary(member: Member, x: Inputs) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    features = member.linear("features", np.hstack([x.tokens, x.lines[x.line_of]]))
    hidden = gelu(features + member.linear("states.1", x.states, bias=False))
    around = gelu(member.convolution("around", hidden))
    summary = x.line_means(gelu(member.linear("summary", hidden)))
    joined = member.linear("token.1", np.hstack([hidden, around, summary[x.line_of]]))
    wrong = member.linear("token.3", gelu(joined))[:, 0] - 4
    worst = np.array([logsumexp(wrong[x.line_of == line]) for line in range(len(x.lines))], np.float32)
    beside = member.convolution("beside", np.hstack([summary, sigmoid(worst)[:, None]]))
    return worst + member.linear("line", gelu(beside))[:, 0], -wrong, summary


def mutation(member: Member, x: Inputs) -> Scores:
    return _with_summary(member, x)[:2]


def defect(member: Member, x: Inputs) -> Scores:
    lines, tokens, summary = _with_summary(member, x)
    projected = member.linear("probe_states.1", np.hstack([x.states, np.pad(x.states[1:], ((0, 1), (0, 0)))]))
    highest = [projected[x.line_of == line].max(0) for line in range(len(x.lines))]
    pooled = np.hstack([highest, summary, np.arcsinh(_odds_of_a_miss(x, x.log_odds))])
    block = np.broadcast_to(pooled.mean(0), pooled.shape)
    return lines + member.linear("probe.1", np.hstack([pooled, block]))[:, 0], tokens


# By the kind on the card.
SCORERS: dict[str, Callable[[Member, Inputs], Scores]] = {
    "linear": linear,
    "mlp": mlp,
    "slips": mutation,
    "defects": defect,
}
