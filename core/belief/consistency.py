"""Sample one line several times from its prefix, and count how often the commonest comes."""

import random
import re
from collections import Counter
from functools import partial

import numpy as np

from caveat.core.belief.sampling import Sampling
from caveat.core.labels.diff import label_completion
from caveat.core.llm.backends.base import Prediction
from caveat.core.llm.completion_decoder import TOKENS_A_LINE
from caveat.core.llm.decode_state import DecodeState
from caveat.core.llm.model import Model
from caveat.core.llm.tree import Sampler
from caveat.core.prompt.window import Window

_WORD = re.compile(r"\.\s*\w+|\w+|[^\w\s\\]")
_RECENT = 600  # characters, whose names are taken to be in use


class Samples:
    """Give `prompt` and `readers` to the model as one bundle, and then ask for the `repetitions`."""

    def __init__(self, model: Model, window: Window, sampling: Sampling) -> None:
        self.prompt = model.prompt(window)
        self.samplers: list[Sampler] = [partial(self._read, number) for number in range(sampling.samples)]
        self._window, self._temperature = window, sampling.temperature
        self._room = min(TOKENS_A_LINE, model.context - len(self.prompt.ids))
        self._states = [DecodeState(self.prompt, model.tokenizer) for _ in self.samplers]
        # One for each sample, so that the order in which they are served changes nothing.
        self._rngs = [
            random.Random(f"{n} {window.before}".encode(errors="replace")) for n in range(sampling.samples)
        ]
        self._outlines: list[tuple[str, ...]] = [() for _ in self.samplers]
        self._lines: list[str] = []  # those that were written to their end
        self._in_use = set(re.findall(r"\w+", window.before[-_RECENT:]))
        self._comments = window.language.comment_openers

    def _draw(self, number: int, logprobs: np.ndarray) -> int:
        sums = np.exp((logprobs.astype(float) - logprobs.max()) / self._temperature).cumsum()
        return int(np.searchsorted(sums, self._rngs[number].random() * sums[-1]))

    def _outline(self, line: str) -> tuple[str, ...]:
        """Its words, but for what the labels' normalising might pass over: comments, quotes and new names."""
        for mark in self._comments:
            line = line.partition(mark)[0]
        words = _WORD.findall(line.replace("'", '"'))
        return tuple("" if word.isidentifier() and word not in self._in_use else word for word in words)

    def _read(self, number: int, prediction: Prediction) -> int | None:
        state, left = self._states[number], self._window.left
        state.add(step := state.choose(prediction, partial(self._draw, number)))
        line, ended, _ = re.sub(r"\A\s*\n", "", left + state.text).partition("\n")
        if line.lstrip().startswith(self._comments):
            self._outlines[number] = ("a comment",)
            return None
        if ended or state.ended or len(state.steps) >= self._room:
            self._outlines[number] = self._outline(line)
            self._lines.append(line)
            return None
        # Its last word may still grow. A sample that has left all the others can repeat none of them.
        own = self._outlines[number] = self._outline(line)[:-1]
        alike = sum(own[: len(other)] == other[: len(own)] for other in self._outlines)
        return step.id if alike > 1 else None

    def _same(self, one: str, other: str) -> bool:
        if self._outline(one) != self._outline(other):
            return False
        above = self._window.before.removesuffix(self._window.left)
        return not any(
            label.hallucinated for label in label_completion(above, one, other, self._window.language)
        )

    def repetitions(self) -> int:
        counts = Counter[str]()
        for line, count in Counter(self._lines).most_common():
            counts[next((other for other in counts if self._same(line, other)), line)] += count
        return max(counts.values(), default=1)
