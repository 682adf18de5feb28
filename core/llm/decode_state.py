"""One generation: choose each token, and keep what the model knew when it chose."""

import codecs
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from caveat.core.llm.backends.base import Prediction
from caveat.core.llm.ngram_rescoring import NgramRescorer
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
    vote: tuple[
        float, ...
    ] = ()  # the values of vote.OUTCOME, where there was one. All the rest is the model's own.

    @property
    def deciding_logprob(self) -> float:
        return self.vote[0] if self.vote else self.logprob

    @property
    def runner_up(self) -> int:
        """The likeliest of the other tokens."""
        return next(id for id in self.candidates if id != self.id)


class DecodeState:
    def __init__(self, prompt: Prompt, tokenizer: Tokenizer, rescorer: NgramRescorer | None = None) -> None:
        self.rescorer = rescorer
        self.prompt = prompt
        self.tokenizer = tokenizer
        self.steps: list[Step] = []
        self.text = ""  # what was written past the cursor, with LF line ends
        self.ends: list[int] = []  # the length of `text` after each step
        self.ended = False  # the model chose a special token
        self.unhealed = prompt.healed  # what is still to be written again before the cursor
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")

    def logprobs(self, prediction: Prediction, pick: int | Pick | None = None) -> tuple[np.ndarray, float]:
        """The model's own, among the tokens that healing allows; and that of those tokens together."""
        logprobs = np.maximum(prediction.logits - logsumexp(prediction.logits), _NEVER + 1)
        healing = 0.0
        if self.unhealed:
            index = healing_choices(self.unhealed, self.tokenizer, self.prompt.indented)
            if isinstance(pick, int) and pick not in index:
                index = np.append(index, pick)
            allowed = logprobs[index]
            healing = min(logsumexp(allowed), -1e-12)  # Rounding must not make it 0, which means no healing.
            logprobs = np.full_like(logprobs, _NEVER)
            logprobs[index] = allowed - healing
        return logprobs, healing

    def choose(self, prediction: Prediction, pick: int | Pick | None = None) -> Step:
        """The likeliest allowed token after any vote, unless another is given or picked."""
        logprobs, healing = self.logprobs(prediction, pick)
        best, entropy = top(logprobs, CANDIDATES), float(-(np.exp(logprobs) @ logprobs))
        tally = self.rescorer.tally(logprobs, entropy, self.unhealed) if self.rescorer else None
        deciding = tally.logprobs if tally else logprobs
        id = int(deciding.argmax()) if pick is None else pick if isinstance(pick, int) else pick(deciding)
        return Step(
            id=id,
            logprob=float(logprobs[id]),
            entropy=entropy,
            line_end=logsumexp(logprobs[self.tokenizer.line_enders]),
            healing=healing,
            candidates=tuple(best.tolist()),
            candidate_logprobs=tuple(logprobs[best].tolist()),
            states=as_half(prediction.states),
            vote=tally.outcome(id, self.tokenizer.ends_line(id)) if tally else (),
        )

    def adds(self, id: int) -> str:
        """What the token would write past the cursor, with any CR, which `text` leaves out."""
        return self.tokenizer.bytes_of([id])[len(self.unhealed) :].decode(errors="replace")

    def add(self, step: Step) -> None:
        piece = self.tokenizer.bytes_of([step.id])
        self.ended = not piece
        new, self.unhealed = piece[len(self.unhealed) :], self.unhealed[len(piece) :]
        self.text += self._decoder.decode(new).replace("\r", "")
        if self.rescorer:
            self.rescorer.add(new)
        self.steps.append(step)
        self.ends.append(len(self.text))
