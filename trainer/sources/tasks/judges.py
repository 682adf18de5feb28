"""Ask a local model which type of hallucination a failing answer has."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from caveat.core.checksums import sealed
from caveat.core.llm.model import Model
from caveat.core.numerics import logsumexp
from caveat.core.prompt.window import Window
from caveat.core.syntax.languages import named
from caveat.trainer.sources.tasks.fault_types import TYPES

_CODE = 700  # characters of each program


@dataclass(frozen=True)
class Case:
    failing: str
    correct: str
    feedback: str


def _likelihoods(model: Model, case: Case) -> np.ndarray:
    """The mean log-probability of each type's meaning as the answer. By letter, small models guess."""
    question = (
        f"Correct code:\n{case.correct[:_CODE]}\n\nFailing code:\n{case.failing[:_CODE]}\n\n"
        f"Its tests report: {case.feedback[-300:] or 'nothing'}\n\nWhy does it fail?"
    )
    prompt = model.chat_prompt(question, Window("It fails because ", "", named("plaintext")))
    means = []
    for meaning, _ in TYPES.values():
        ids = model.tokenizer.encode_bytes(prompt.healed + meaning.encode())
        predictions = zip(ids, model.score(prompt, ids[:-1], ()), strict=True)
        means.append(
            np.mean([predicted.logits[id] - logsumexp(predicted.logits) for id, predicted in predictions])
        )
    return np.array(means)


def judged(model: Model, jobs: Iterable[tuple[str, Case]]) -> Iterator[tuple[str, bytes]]:
    # Some meanings are likelier words than others. What the model says of no case at all is taken off.
    leaning = _likelihoods(model, Case("N/A", "N/A", "N/A"))
    for name, case in jobs:
        yield name, sealed(list(TYPES)[int((_likelihoods(model, case) - leaning).argmax())].encode())
