"""Lead a generation off its greedy path: along given tokens, or to one of some names."""

import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from caveat.core.llm.decode_state import DecodeState, Pick
from caveat.core.llm.model import Model
from caveat.core.numerics import top
from caveat.core.prompt.window import Window

# Given the generation so far: its next token, a way to pick one, or None for the likeliest.
Constraint = Callable[[DecodeState], int | Pick | None]

_LIKELIEST = 64  # are tried before the whole vocabulary is sorted
_NAME = re.compile(r"\w*")


def unconstrained(state: DecodeState) -> None:
    """Do not steer."""


def force_tokens(ids: Sequence[int]) -> Constraint:
    return lambda state: next(iter(ids[len(state.steps) :]), None)


class Spot:
    """A place in what the model writes where only some names may stand."""

    def __init__(self, start: int, typed: str, names: Iterable[str]) -> None:
        """`typed` is the part of the name that stands before the cursor."""
        self._start = start
        self._names = {name.removeprefix(typed) for name in names if name.startswith(typed)}
        self._beginnings = {name[:size] for name in self._names for size in range(len(name) + 1)}

    def __bool__(self) -> bool:
        return bool(self._names)

    def allows(self, text: str, ended: bool) -> bool:
        name = _NAME.match(text, self._start)
        if name is None or len(text) < self._start:
            return True
        return name[0] in (self._names if ended or name.end() < len(text) else self._beginnings)


def allow_names(spots: Sequence[Spot]) -> Constraint:
    """The likeliest token that keeps to the spots' names."""

    def constraint(state: DecodeState) -> Pick:
        def allowed(id: int) -> bool:
            text, ended = state.text + state.adds(id), not state.tokenizer.bytes_of([id])
            return all(spot.allows(text, ended) for spot in spots)

        def pick(logprobs: np.ndarray) -> int:
            for count in (_LIKELIEST, len(logprobs)):
                for id in top(logprobs, count).tolist():
                    if allowed(id):
                        return int(id)
            return int(logprobs.argmax())

        return pick

    return constraint


def forced(model: Model, window: Window, text: str, cancelled: Callable[[], bool]) -> DecodeState:
    """As if the model had written this text at the window's cursor."""
    prompt = model.prompt(window)
    state = DecodeState(prompt, model.tokenizer)
    ids = model.tokenizer.encode_bytes(prompt.healed + text.encode(errors="replace"))[
        : model.context - len(prompt.ids)
    ]
    for id, prediction in zip(ids, model.score(prompt, ids[:-1], (), cancelled), strict=False):
        state.add(state.choose(prediction, id))
    return state
