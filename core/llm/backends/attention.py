"""What is kept of a token's attention: a few numbers a head, and never the whole matrix."""

import torch
import torch.nn.functional as F

NEIGHBOURS = 8
# Of a head: its weight on the whole prompt, on the token itself, and on each token before, nearest first.
SUMMARY = 2 + NEIGHBOURS


def summarised(weights: torch.Tensor, written: int) -> torch.Tensor:
    """From [head, token, slot] to [token, head, summary].

    The tokens stand in the last slots, and the last `written` slots are past the prompt.
    """
    weights = F.pad(weights.float(), (NEIGHBOURS, 0))
    heads, count, slots = weights.shape
    prompt = weights[..., : max(slots - max(written, 0), 0)].sum(2, keepdim=True)
    places = torch.arange(slots - count, slots)[:, None] - torch.arange(NEIGHBOURS + 1)
    near = weights.gather(2, places.to(weights.device).expand(heads, -1, -1))
    return torch.cat([prompt, near], dim=2).transpose(0, 1).cpu()
