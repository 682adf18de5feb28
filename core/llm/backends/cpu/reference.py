"""Run a checkpoint once through transformers in float32, with one matrix in memory at a time.

That gives the sizes of each matrix's inputs, for rounding it, and the tokens that the kernel must choose.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from caveat.core.llm.backends.cpu.quantise import Moments
from caveat.core.llm.checkpoint import Skeleton
from caveat.core.llm.tokenizer import Tokenizer

# The check's text is not among those of the calibration, which would flatter the rounding.
CHECK, CALIBRATION = (Path(__file__).with_name("texts") / name for name in ("check.txt", "calibration.txt"))
_LIKELIEST = 64
_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class Reference:
    moments: dict[Any, Moments]  # by linear module
    arrays: dict[str, np.ndarray]  # for agreement.py


def logits_of(skeleton: Skeleton, ids: torch.Tensor, count: int, seen: Any = lambda *_: None) -> torch.Tensor:
    """[sequence, token, vocabulary], at the last `count` tokens. `seen` gets each matrix and its input."""

    def linear(module: Any, x: torch.Tensor) -> torch.Tensor:
        seen(module, x)
        weight = skeleton.read(module.weight)
        y = x.new_empty((*x.shape[:-1], len(weight)))
        for start in range(0, len(weight), _ROWS_AT_ONCE):
            y[..., start : start + _ROWS_AT_ONCE] = F.linear(x, weight[start : start + _ROWS_AT_ONCE].float())
        return y if module.bias is None else y.add_(skeleton.read(module.bias))

    def embedding(module: Any, ids: torch.Tensor) -> torch.Tensor:
        return skeleton.read(module.weight)[ids].float()

    for module in skeleton.model.modules():
        if forward := {torch.nn.Linear: linear, torch.nn.Embedding: embedding}.get(type(module)):
            module.forward = partial(forward, module)
    with torch.no_grad():
        return skeleton.model(ids, use_cache=False, logits_to_keep=count).logits


def run_reference(skeleton: Skeleton, tokenizer: Tokenizer, context: int) -> Reference:
    """One sequence serves both ends: the calibration comes last, where it cannot change the check."""
    check = [*tokenizer.start, *tokenizer.encode(CHECK.read_text("utf-8"))][: context // 2]
    ids = [*check, *tokenizer.encode(CALIBRATION.read_text("utf-8"))][:context]
    moments: dict[Any, Moments] = {}

    def measure(module: Any, x: torch.Tensor) -> None:
        moments[module] = Moments.of(x[0, len(check) :], x[0, 0])

    logits, likeliest = logits_of(skeleton, torch.tensor([ids]), 0, measure)[0, : len(check)].topk(_LIKELIEST)
    arrays = {"ids": np.array(check, np.int32), "likeliest": likeliest.numpy(), "logits": logits.numpy()}
    return Reference(moments, {f"check.{name}": array for name, array in arrays.items()})
