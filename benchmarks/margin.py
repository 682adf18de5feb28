"""Does rounding spoil the large model's answer to whether code is correct?

    CAVEAT_DATA=... python -m benchmarks.margin

The margin is the log-probability of No less that of Yes. It is taken on the model's own greedy answers to
HumanEval and MBPP, as shipped and with the checkpoint's bfloat16 weights, computed in float32.
"""

import argparse

import numpy as np
import torch
from sklearn.metrics import roc_auc_score

from benchmarks.shared_data import rows_of_file
from benchmarks.tables import table
from caveat.core.llm.backends.cpu.reference import logits_of
from caveat.core.llm.checkpoint import Skeleton
from caveat.core.llm.hub import fetch
from caveat.core.llm.load import load_model
from caveat.core.requests import LARGE_MODEL
from caveat.trainer.evaluation.metrics import interval, resampled_roc_auc

_QUESTION = "Is the solution correct? Answer Yes or No."
_BATCH = 16


def exact_logits(prompts: list[list[int]], wanted: list[int]) -> np.ndarray:
    """[prompt, wanted token]. The prompts are sorted by length, so little of a batch is padding."""
    skeleton, found = Skeleton(fetch(LARGE_MODEL)), []
    for start in range(0, len(prompts), _BATCH):
        batch = prompts[start : start + _BATCH]
        shortest, longest = len(batch[0]), len(batch[-1])
        padded = torch.tensor([ids + [0] * (longest - len(ids)) for ids in batch])
        logits = logits_of(skeleton, padded, longest - shortest + 1)
        found += [own[len(ids) - shortest, wanted].numpy() for own, ids in zip(logits, batch, strict=True)]
    return np.array(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--most-tokens", type=int, default=170, help="longer prompts are left out, to save time"
    )
    most, model = parser.parse_args().most_tokens, load_model(LARGE_MODEL, "cpu")
    encode, (opening, closing) = model.tokenizer.encode, model.tokenizer.chat
    asked = [
        ([*opening, *encode(f"```python\n{row['code']}```\n{_QUESTION}"), *closing], not row["passed"])
        for row in rows_of_file("assistants/smollm3")
        if row["sample"] == 0
    ]
    asked = sorted((pair for pair in asked if len(pair[0]) <= most), key=lambda pair: len(pair[0]))
    prompts, failed = [ids for ids, _ in asked], np.array([fails for _, fails in asked])
    print(
        f"{len(prompts)} answers, of which {failed.sum()} fail; {sum(map(len, prompts)):,} tokens\n",
        flush=True,
    )
    wanted = [*encode("No"), *encode("Yes")]
    rounded = np.array([model.backend.new_cache().forward(ids, (), 1)[0].logits[wanted] for ids in prompts])
    ours, exact = (logits[:, 0] - logits[:, 1] for logits in (rounded, exact_logits(prompts, wanted)))
    scores = {
        "Length, no LLM": np.array(list(map(len, prompts))),
        "bfloat16": exact,
        model.backend.number_format: ours,
    }
    draws = {name: resampled_roc_auc(failed, score, np.arange(len(failed))) for name, score in scores.items()}
    table(
        ["Chance is 0.5", "ROC-AUC", "Interval", "Less bfloat16's"],
        (
            [
                name,
                roc_auc_score(failed, score),
                interval(draws[name]),
                interval(draws[name] - draws["bfloat16"]),
            ]
            for name, score in scores.items()
        ),
    )
    print(
        f"The two margins differ by {np.std(ours - exact):.2f}, where their own spread is {exact.std():.2f}."
    )


if __name__ == "__main__":
    main()
