"""The belief baselines that run the model. Each scores a line higher where the model is confident."""

import random
from collections.abc import Sequence

import numpy as np

from caveat.core.llm.model import Model
from caveat.core.prompt.window import Window
from caveat.core.syntax.languages import named
from caveat.core.syntax.scan import scan_lines
from caveat.trainer.training.belief.labels import BeliefLine

_LINES_SHOWN = 5
_WIDEST = 100
_LETTERS = "ABC"
_UNKNOWN = "I don't know"
_EXAMPLES = (
    ("total = 0\nfor price in prices:", ("total += price", "return price", _UNKNOWN), "A"),
    ("import os\n", ("x = load()", "PORT = 81", _UNKNOWN), "C"),
    ("if not rows:", ("rows.pop()", "return None", _UNKNOWN), "B"),
)


def _question(code: str, options: Sequence[str]) -> str:
    listed = "".join(
        f"{letter}. {option[:_WIDEST]}\n" for letter, option in zip(_LETTERS, options, strict=True)
    )
    return f"Which line comes next? Answer with its letter.\n```\n{code}\n```\n{listed}"


def _authors_line(line: BeliefLine) -> str:
    """The one that stands in the same place among the lines from the cursor on."""
    codes = [
        scanned.code for scanned in scan_lines(line.reference, line.window.language) if scanned.code.strip()
    ] or [""]
    return line.window.left + codes[min(line.place, len(codes) - 1)]


def multiple_choice(model: Model, line: BeliefLine, few_shot: bool) -> float:
    """Above 0, a greedy choice takes the model's own line over the correct one and over "I don't know"."""
    above = [text[:_WIDEST] for text in line.window.before.split("\n")[:-1] if text.strip()]
    own = random.Random(len(line.window.before)).randrange(2)
    options = [_authors_line(line).strip()] * 2
    options[own] = line.text.strip()
    shots = [
        f"{_question(code, listed)}Answer: {answer}\n\n" for code, listed, answer in _EXAMPLES if few_shot
    ]
    question = "".join(shots) + _question("\n".join(above[-_LINES_SHOWN:]), [*options, _UNKNOWN])
    prompt = model.chat_prompt(question, Window("Answer: ", "", named("plaintext")))
    (prediction,) = model.score(prompt, (), ())
    spelt = (model.tokenizer.encode_bytes(prompt.healed + letter.encode()) for letter in _LETTERS)
    logits = [float(prediction.logits[ids[-1]]) for ids in spelt]
    return logits.pop(own) - max(logits)


def sar(model: Model, line: BeliefLine) -> float:
    """The tokens' log-probabilities, each weighted by how far the line's meaning moves without it.

    The meaning is the model's own last state after the line alone.
    """
    span, cache = line.line_features.spans[line.place], model.backend.new_cache()
    cuts = list(zip((0, *span.ends), span.ends, strict=False))

    def meaning(start: int, end: int) -> np.ndarray:
        text = span.line.text[: max(start, 0)] + span.line.text[max(end, 0) :]
        cache.truncate(0)
        ids = model.tokenizer.encode(text.strip() + "\n")[: model.context]
        state = cache.forward(ids, (model.backend.depth,), 1)[0].states[0]
        return state / np.linalg.norm(state)

    whole = meaning(0, 0)
    relevance = np.maximum([1 - whole @ meaning(*cut) for cut in cuts], 1e-6)
    return float(np.average(span.logprobs, weights=relevance))
