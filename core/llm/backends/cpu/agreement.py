"""Check one build of the kernel on a packed model, since few pairs of the two can be tested beforehand.

    python -m caveat.core.llm.backends.cpu.agreement PACKED_FILE INSTRUCTIONS THREADS

It prints one line of JSON: {}, or {"refusal": why this build must not be used}.
"""

import json
import sys
from pathlib import Path

import numpy as np

from caveat.core.llm.backends.cpu import library
from caveat.core.llm.backends.cpu.backend import CpuBackend
from caveat.core.llm.backends.cpu.packed_file import PackedModel, read_packed

_MOST_DIFFERENT = 0.03
_LARGEST_DRAFT = 7  # tokens


def disagreement(packed: PackedModel, kernel: library.Kernel, threads: int) -> str | None:
    """In words, if it does not choose the tokens that transformers did, or if a batch changes its results."""
    ids, likeliest, logits = (packed.arrays[f"check.{name}"] for name in ("ids", "likeliest", "logits"))
    cache = CpuBackend(packed, kernel, threads).new_cache()
    ours = np.stack([prediction.logits for prediction in cache.forward(ids.tolist(), (), len(ids))])
    near_ties = logits[:, :1] - logits <= packed.format.near_tie
    agrees = ((likeliest == ours.argmax(1)[:, None]) & near_ties).any(1) & np.isfinite(ours).all(1)
    if (different := np.count_nonzero(~agrees)) > _MOST_DIFFERENT * len(ids):
        places = f"{different} of {len(ids)} places"
        return f"with {packed.format.bits}-bit weights it chose other tokens than transformers at {places}"
    for count in range(1, min(_LARGEST_DRAFT, len(ids)) + 1):  # Each number of tokens has code of its own.
        cache.truncate(len(ids) - count)
        again = [prediction.logits for prediction in cache.forward(ids[-count:].tolist(), (), count)]
        if not np.array_equal(again, ours[-count:]):
            return f"its results for {count} tokens changed when they were read with others"
    return None


def main() -> None:
    packed, kernels = read_packed(Path(sys.argv[1])), library.kernels()
    if packed is None or isinstance(kernels, str):
        sys.exit("the packed file or the kernel cannot be read")
    (kernel,) = (kernel for kernel in kernels if kernel.instructions == sys.argv[2])
    refusal = disagreement(packed, kernel, int(sys.argv[3]))
    print(json.dumps({"refusal": refusal} if refusal else {}))


if __name__ == "__main__":
    main()
