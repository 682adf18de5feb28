"""Ask a local model which type of hallucination a failing answer has."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from string import ascii_uppercase

import torch

from caveat.core.llm.model import Model
from caveat.core.llm.window import Window
from caveat.core.syntax.languages import named
from caveat.trainer.tasks.types import TYPES

_CODE = 700  # characters of each program


@dataclass(frozen=True)
class Case:
    failing: str
    correct: str
    feedback: str


def _letters(model: Model, case: Case) -> torch.Tensor:
    """The log-probability of each type's letter."""
    options = "\n".join(
        f"{letter}. {meaning}" for letter, (meaning, _) in zip(ascii_uppercase, TYPES.values(), strict=False)
    )
    question = (
        f"Code can fail in these ways:\n{options}\n\n"
        f"Correct code:\n{case.correct[:_CODE]}\n\nFailing code:\n{case.failing[:_CODE]}\n\n"
        f"Its tests report: {case.feedback[-300:] or 'nothing'}\n\n"
        "In which way does it fail? Answer with the letter."
    )
    prompt = model.chat_prompt(question, Window("The answer is ", "", named("plaintext")))
    (prediction,) = model.read(prompt, [], ())
    ids = [
        model.vocabulary.spell(prompt.healed + letter.encode())[-1]
        for letter in ascii_uppercase[: len(TYPES)]
    ]
    return prediction.logits[ids].log_softmax(0)


def judged(model: Model, jobs: Iterable[tuple[str, Case]]) -> Iterator[tuple[str, bytes]]:
    # A small model has favourite letters. What it says of no case at all is taken off.
    leaning = _letters(model, Case("N/A", "N/A", "N/A"))
    for name, case in jobs:
        yield name, list(TYPES)[int((_letters(model, case) - leaning).argmax())].encode()
