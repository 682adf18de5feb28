"""What the small model is asked about a next edit. Its prompts are short, since a place is read only once."""

import math
import re
from collections.abc import Callable, Sequence
from os.path import commonprefix

from caveat.core.edits.arguments import UNKNOWN
from caveat.core.edits.sites import Site
from caveat.core.edits.tokens import tokens_of
from caveat.core.llm.backends.base import Prediction
from caveat.core.llm.constraints import forced
from caveat.core.llm.decode_state import DecodeState
from caveat.core.llm.model import Model
from caveat.core.prompt.window import Window
from caveat.core.requests import Edit

_LINE, _BEFORE, _ABOVE = 110, 60, 150  # characters: of a line, before its change, and above a new argument
_LINES_ABOVE = 6
_MOST_TOKENS = 12  # of a value


def _compact(text: str) -> str:
    return re.sub(r"\n\s+", "\n", text).lstrip()


def _window(site: Site, text: str) -> Window:
    """Every one begins alike, so that they share a cache and leave those of the completions alone."""
    language = site.code.language
    return Window(f"{language.line_comment or '#'} Edit\n{text}", "", language)


def _as_a_diff(old: Sequence[str], new: Sequence[str]) -> tuple[str, str]:
    """The two sides, with no more of a long line than what is around its change."""
    same = len(commonprefix([line.strip() for line in (*old[:1], *new[:1])])) * bool(old and new)  # noqa: RUF071
    start = max(same - _BEFORE, 0)
    removed, added = (
        "".join(f"{sign}{line.strip()[start : start + _LINE]}\n" for line in lines[:2])
        for sign, lines in (("-", old), ("+", new))
    )
    return removed, added


def preference(model: Model, site: Site, example: Edit, cancelled: Callable[[], bool]) -> float:
    """The log-probability of the new line, in a diff that has shown the example and then the old line.

    That tells a right edit from a wrong one better than the odds of the new line against the old do.
    """
    _, row, old, new = site.proposal
    removed, added = _as_a_diff(old, new)
    above = site.code.line(row - 1).strip()[:_LINE]
    window = _window(site, f"{''.join(_as_a_diff(example.old, example.new))}@@\n {above}\n{removed}+")
    return sum(step.logprob for step in forced(model, window, added[1:], cancelled).steps)


def _value_in(text: str) -> str | None:
    """None while it goes on."""
    tokens, depth = tokens_of(text), 0
    for token, start, step in zip(tokens.texts, tokens.starts, tokens.steps, strict=True):
        if (depth := depth + step) < 0 or (depth == 0 and token in (",", "\n")):
            return text[:start].strip()
    return None


def written_value(
    model: Model, site: Site, example: Edit, cancelled: Callable[[], bool]
) -> tuple[str, float]:
    """For a new argument, with its probability; which is 0 if the model finds no end."""
    left = "\n".join(site.proposal.new).partition(UNKNOWN)[0]
    row, written = site.proposal.row, _compact("\n".join(example.new))[:_LINE]
    above = _compact("\n".join([*site.code.lines[max(row - _LINES_ABOVE, 0) : row], left]))
    window = _window(site, f"{written}\n{above[-_ABOVE - len(left.strip()) :]}")
    state = DecodeState(model.prompt(window), model.tokenizer)

    def sampler(prediction: Prediction) -> int | None:
        state.add(step := state.choose(prediction))
        is_done = state.ended or len(state.steps) == _MOST_TOKENS or _value_in(state.text) is not None
        return None if is_done else step.id

    model.decode(state.prompt, sampler, (), cancelled)
    value = _value_in(state.text) or ""
    return value, math.exp(sum(step.logprob for step in state.steps)) if value else 0.0
