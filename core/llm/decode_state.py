"""One generation: choose each token, and keep what the model knew when it chose."""

import codecs
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from caveat.core.llm.backends.base import Prediction
from caveat.core.llm.prompt import Prompt, healing_choices
from caveat.core.llm.tokenizer import Tokenizer
from caveat.core.numerics import as_half, logsumexp, top

CANDIDATES = 5
_NEVER = -80.0  # a log-probability that is still a normal float32 once exponentiated

Pick = Callable[[np.ndarray], int]  # from the log-probabilities of all tokens to the one that is written


@dataclass(frozen=True)
class Step:
    """A token, and the prediction that it was chosen from."""

    id: int
    logprob: float
    entropy: float
    line_end: float  # log-probability of all the tokens that end the line, whatever indentation follows
    healing: float  # log-probability of all the tokens that healing allowed; 0 once past the cursor
    candidates: tuple[int, ...]  # the likeliest tokens, best first
    candidate_logprobs: tuple[float, ...]
    states: np.ndarray  # [chosen layers, width], float16

    @property
    def rival(self) -> int:
        """The likeliest of the other tokens."""
        return next(id for id in self.candidates if id != self.id)


class DecodeState:
    def __init__(self, prompt: Prompt, tokenizer: Tokenizer) -> None:
        self.prompt = prompt
        self.tokenizer = tokenizer
        self.steps: list[Step] = []
        self.text = ""  # what was written past the cursor, with LF line ends
        self.ends: list[int] = []  # the length of `text` after each step
        self.ended = False  # the model chose a special token
        self._unhealed = prompt.healed
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")

    def choose(self, prediction: Prediction, pick: int | Pick | None = None) -> Step:
        """The likeliest allowed token, unless another is given or picked."""
        logprobs = np.maximum(prediction.logits - logsumexp(prediction.logits), _NEVER + 1)
        healing = 0.0
        if self._unhealed:
            index = healing_choices(self._unhealed, self.tokenizer, self.prompt.indented)
            if isinstance(pick, int) and pick not in index:
                index = np.append(index, pick)
            allowed = logprobs[index]
            healing = min(logsumexp(allowed), -1e-12)  # Rounding must not make it 0, which means no healing.
            logprobs = np.full_like(logprobs, _NEVER)
            logprobs[index] = allowed - healing
        best = top(logprobs, CANDIDATES)
        id = int(best[0]) if pick is None else pick if isinstance(pick, int) else pick(logprobs)
        return Step(
            id=id,
            logprob=float(logprobs[id]),
            entropy=float(-(np.exp(logprobs) @ logprobs)),
            line_end=logsumexp(logprobs[self.tokenizer.line_enders]),
            healing=healing,
            candidates=tuple(best.tolist()),
            candidate_logprobs=tuple(logprobs[best].tolist()),
            states=as_half(prediction.states),
        )

    def adds(self, id: int) -> str:
        """What the token would write past the cursor, with any CR, which `text` leaves out."""
        return self.tokenizer.bytes_of([id])[len(self._unhealed) :].decode(errors="replace")

    def add(self, step: Step) -> None:
        piece = self.tokenizer.bytes_of([step.id])
        self.ended = not piece
        new, self._unhealed = piece[len(self._unhealed) :], self._unhealed[len(piece) :]
        self.text += self._decoder.decode(new).replace("\r", "")
        self.steps.append(step)
        self.ends.append(len(self.text))
