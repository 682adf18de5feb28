"""Compare a packed model's next tokens with transformers', since most models cannot be tested beforehand."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from caveat.core.llm.backends.base import Backend
from caveat.core.llm.tokenizer import Tokenizer

_TEXT = '''import csv
from collections import Counter


def busiest_stations(path, limit=5):
    """The stations where the most trips begin, with their counts."""
    counts = Counter()
    with open(path, newline="") as file:
        for row in csv.DictReader(file):
            if row["start"] and int(row["minutes"]) > 0:
                counts[row["start"].strip()] += 1
    return counts.most_common(limit)


function fare(minutes, member) {
  const rate = member ? 0.12 : 0.25;
  return Math.round(Math.max(minutes, 1) * rate * 100) / 100;
}
'''
# Rounding may tip a choice between two tokens that transformers gives nearly the same probability.
_NEAR_TIE = 0.25  # in log-probability
_MOST_DIFFERENT = 0.03


@contextmanager
def _in_float32(model: Any) -> Iterator[None]:
    """Each module's weights are widened only while it runs: all at once, they may not fit in memory."""
    stored: list[torch.Tensor] = []

    def widen(module: torch.nn.Module, *_: object) -> None:
        for parameter in module.parameters():
            stored.append(parameter.data)
            parameter.data = parameter.data.float()

    def restore(module: torch.nn.Module, *_: object) -> None:
        for parameter in module.parameters():
            parameter.data = stored.pop(0)

    leaves = [module for module in model.modules() if not list(module.children())]
    hooks = [leaf.register_forward_pre_hook(widen) for leaf in leaves]
    hooks += [leaf.register_forward_hook(restore) for leaf in leaves]
    try:
        yield
    finally:
        for hook in hooks:
            hook.remove()


def disagreement(backend: Backend, model: Any, tokenizer: Tokenizer, context: int) -> str | None:
    """In words, if the backend does not choose the tokens that the transformers model does."""
    ids = [*tokenizer.start, *tokenizer.encode(_TEXT)][:context]
    ours = np.stack([prediction.logits for prediction in backend.new_cache().forward(ids, (), len(ids))])
    with _in_float32(model):
        theirs = model(torch.tensor([ids]), use_cache=False).logits[0].numpy()
    shortfall = theirs.max(1) - theirs[np.arange(len(ids)), ours.argmax(1)]
    different = np.count_nonzero(~((shortfall <= _NEAR_TIE) & np.isfinite(ours).all(1)))
    if different <= _MOST_DIFFERENT * len(ids):
        return None
    return f"with 8-bit weights it chose other tokens than transformers at {different} of {len(ids)} places"
