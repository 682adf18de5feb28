"""What the large model is told when it writes a block, and which tokens it may not choose."""

import random
import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from caveat.core.llm.backends.base import Prediction
from caveat.core.llm.decode_state import DecodeState, Pick
from caveat.core.prompt.window import Window
from caveat.core.syntax.scan import scan_lines, state_at_end

WRITE_THE_BODY = "Write the body of this function, without comments."
_CONTINUE = "Continue this code, without comments."
_NO_FUNCTION = re.compile(
    r"\s*}?\s*(?:if|elif|else|for|while|do|try|except|catch|finally|with|match|switch|case|default)\b"
    r"|.*\b(?:class|interface|enum|struct|impl|namespace) \w|.*=\s*\{\s*$"
)
_MOST_REFUSALS = 64  # of one step's tokens
TEMPERATURE = 0.8  # of a second attempt


def _begins_a_body(window: Window) -> bool:
    lines = [line for line in scan_lines(window.before, window.language) if line.code.strip()]
    if not lines or not lines[-1].code.rstrip().endswith(":" if window.language.offside else "{"):
        return False
    # A signature may run over several lines.
    first = next((line for line in reversed(lines) if "(" not in dict(line.brackets).values()), lines[-1])
    return "(" in first.code and not _NO_FUNCTION.match(first.code)


def with_instruction(window: Window) -> Window:
    if not window.language.is_code:
        return window
    return replace(window, instruction=WRITE_THE_BODY if _begins_a_body(window) else _CONTINUE)


class BlockSampler:
    """Chooses the tokens of one block by the model's own probabilities.

    The n-gram rescorer has no say, since it was fitted to correct a far smaller model. No token may open a
    comment: left to itself, the model explains the task in comments and never gets to the code.
    """

    def __init__(
        self,
        window: Window,
        attempt: int = 0,
        temperature: float = TEMPERATURE,
        refused: Collection[str] = (),
    ) -> None:
        """Attempt 0 takes the likeliest tokens, and others draw them. `refused` words begin no body."""
        self._window, self._temperature, self._refused = window, temperature, {*refused, "```"}
        self._rng = random.Random(f"{attempt} {window.before}".encode(errors="replace")) if attempt else None
        self._comments = window.language.comment_openers

    def _pick(self, logprobs: np.ndarray) -> int:
        if self._rng is None:
            return int(logprobs.argmax())
        sums = np.exp((logprobs - logprobs.max()) / self._temperature).cumsum(dtype=float)
        return int(np.searchsorted(sums, self._rng.random() * sums[-1]))

    def _allows(self, state: DecodeState, id: int) -> bool:
        window, added = self._window, state.adds(id)
        is_first = window.instruction == WRITE_THE_BODY and not state.text.strip()
        if is_first and (added.strip() in self._refused or not state.tokenizer.bytes_of([id])):
            return False
        written = window.before + state.text
        for mark in self._comments if window.instruction else ():
            start = (written + added).find(mark, len(written) - len(mark) + 1)
            if start >= 0 and state_at_end((written + added)[:start], window.language).inside is None:
                return False
        return True

    def choose(self, state: DecodeState, prediction: Prediction, steering: int | Pick | None = None) -> int:
        if isinstance(steering, int):
            return steering
        logprobs, _ = state.logprobs(prediction)
        for _ in range(_MOST_REFUSALS):
            if self._allows(state, id := (steering or self._pick)(logprobs)):
                break
            logprobs[id] = -np.inf
        return id
