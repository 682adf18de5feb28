"""Round a matrix to codes of a few bits, in the layout of kernel/matrix.h.

Weights have one scale for each output, and inputs one for each token, so that a whole product is one sum of
whole numbers. That suits numbers of even size, and a model's have outliers. So both sides are changed first,
in ways that cancel in the product:

- Centring: each input's usual mean is taken off, and its exact share of the result joins the bias.
- Smoothing: each input is multiplied by a factor and its weights are divided by it, to even out their sizes.
- Mixing: an orthogonal transform spreads every number over all places, which leaves them nearly Gaussian.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy.linalg
import torch

STRIP, BAND, BLOCK, CHUNK = 16, 64, 32, 256  # as in the kernel
_STEP = 0.19  # between 5-bit codes, in standard deviations. It gives Gaussian numbers the least error.
_LONGEST_WEIGHTS = 74.3  # of a narrow sum (see kernel/inputs.h). Rounding leaves them at most 80 long.
_LEAST_VARIANCE = 0.05  # as a share of the mean: an input that was quiet in the calibration may not stay so
_LONG_PROMPT = 2000  # tokens
_ROWS_AT_ONCE, _SAMPLED_ROWS = 256, 4096


@dataclass(frozen=True)
class Moments:
    """Of each of a matrix's inputs, on the calibration text."""

    means: torch.Tensor
    variances: torch.Tensor

    @classmethod
    def of(cls, inputs: torch.Tensor, first: torch.Tensor) -> "Moments":
        """From [token, input], and from the first token of the text.

        A few tokens have huge inputs, and must not decide alone. But those of the first token make the state
        that all others attend to when they want nothing, so it counts in full, as one of a long prompt's.
        """
        lengths = inputs.norm(dim=1, keepdim=True).clamp(min=1e-20)
        variances, means = torch.var_mean(inputs * (2 * lengths.median() / lengths).clamp(max=1), dim=0)
        return cls(means, variances + first.square() / _LONG_PROMPT)


def _hartley(size: int) -> torch.Tensor:
    """For the odd factor of the size. It also makes the whole transform keep lengths."""
    steps = torch.arange(size // (size & -size), dtype=torch.float64)
    angles = torch.outer(steps, steps) * (2 * torch.pi / len(steps))
    return ((angles.cos() + angles.sin()) / size**0.5).float()


@cache
def _mixers(size: int) -> tuple[torch.Tensor, torch.Tensor]:
    """`mix` in matrix.h is their Kronecker product."""
    outer, inner = (torch.tensor(scipy.linalg.hadamard(n)).float() for n in ((size & -size) // BAND, BAND))
    return torch.kron(_hartley(size), outer), inner


def _mixed(rows: torch.Tensor) -> torch.Tensor:
    outer, inner = _mixers(rows.shape[1])
    return (outer @ (rows.reshape(len(rows), -1, BAND) @ inner)).flatten(1)


def _factors(weight: torch.Tensor, moments: Moments | None) -> torch.Tensor:
    """Their signs are random, so that no pattern in the inputs lines up with the mixing."""
    signs = torch.randint(2, weight.shape[1:], generator=torch.Generator().manual_seed(0)) * 2.0 - 1
    if moments is None:
        return signs
    sample = weight[:: -(-len(weight) // _SAMPLED_ROWS)].float()
    sizes = torch.nn.functional.normalize(sample).square().mean(0), moments.variances
    weights, inputs = (size + _LEAST_VARIANCE * size.mean() + 1e-20 for size in sizes)
    return signs * (weights / inputs) ** 0.25


def _rounded(rows: torch.Tensor, bits: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Whole numbers, and each row's scale."""
    if bits == 8:
        scales = rows.abs().amax(1).clamp(min=1e-30) / 127
        return (rows / scales[:, None]).round_(), scales
    squares, zero = rows.square(), 2 ** (bits - 1)
    chunks = torch.nn.functional.pad(squares, (0, -rows.shape[1] % CHUNK))
    halves = chunks.reshape(len(rows), -1, CHUNK // 4, 4).sum(2).reshape(len(rows), -1, 2).sum(2)
    steps = torch.maximum(squares.mean(1).sqrt() * _STEP, halves.amax(1).sqrt() / _LONGEST_WEIGHTS)
    numbers = (rows / steps.clamp(min=1e-30)[:, None]).round_().clamp_(-zero, zero - 1)
    # Clipping shortens a row. This scale leaves an error that is at right angles to it.
    return numbers, squares.sum(1) / (numbers * rows).sum(1).clamp(min=1e-30)


def _strips(numbers: torch.Tensor, bits: int) -> np.ndarray:
    """[strip, block, line, byte]"""
    codes = (numbers + 2 ** (bits - 1)).to(torch.uint8).numpy()
    fours = codes.view(np.uint32).reshape(-1, STRIP, codes.shape[1] // BLOCK, BLOCK // 4)
    steps = np.ascontiguousarray(fours.transpose(0, 2, 3, 1))  # [strip, block, step, output]
    if bits == 8:
        return steps.view(np.uint8)
    low, high = steps & 0x0F0F0F0F, steps >> 4 & 0x01010101
    high = np.bitwise_or.reduce(high << np.arange(8, dtype=np.uint32)[:, None], axis=2, keepdims=True)
    return np.concatenate([low[:, :, 0::2] | low[:, :, 1::2] << 4, high], axis=2).view(np.uint8)


def quantise(
    weight: torch.Tensor, bias: torch.Tensor | None, moments: Moments | None, bits: int, scale: float = 1.0
) -> dict[str, np.ndarray]:
    """The arrays of a `Matrix` that computes scale * (x W' + bias). Rows of zeros fill its last band.

    Without moments, it is a table whose rows are only looked up.
    """
    count, size = weight.shape
    factors, means = _factors(weight, moments), moments.means if moments else torch.zeros(size)
    outputs = count + -count % BAND
    codes = np.empty((outputs // STRIP, size // BLOCK, bits, 64), np.uint8)
    scales, biases = torch.zeros(outputs), torch.zeros(outputs)
    for start in range(0, count, _ROWS_AT_ONCE):
        rows = weight[start : start + _ROWS_AT_ONCE].float()
        rows = torch.nn.functional.pad(rows, (0, 0, 0, -len(rows) % BAND))
        end = start + len(rows)
        biases[start:end] = rows @ means
        numbers, scales[start:end] = _rounded(_mixed(rows / factors), bits)
        codes[start // STRIP : end // STRIP] = _strips(numbers, bits)
    if bias is not None:
        biases[:count] += bias
    small = {"scales": scales * scale, "bias": biases * scale, "means": means, "factors": factors}
    return {name: part.numpy() for name, part in (small | {"hartley": _hartley(size)}).items()} | {
        "codes": codes
    }
