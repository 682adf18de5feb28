"""What the small model is asked about a next edit. Its prompts are short, since a place is read only once."""

import math
import re
from collections.abc import Callable

from caveat.core.edits.arguments import UNKNOWN
from caveat.core.edits.candidates import Site
from caveat.core.edits.tokens import tokens_of
from caveat.core.llm.backends.base import Prediction
from caveat.core.llm.constraints import forced
from caveat.core.llm.decode_state import DecodeState
from caveat.core.llm.model import Model
from caveat.core.prompt.window import Window
from caveat.core.requests import Edit

_EXAMPLE, _ABOVE, _AFTER = 110, 150, 60  # characters
_FOLLOWING = 2  # tokens after the change, which must fit it too
_MOST_TOKENS = 12  # of a value


def _compact(text: str) -> str:
    return re.sub(r"\n\s+", "\n", text).lstrip()


def _window(site: Site, example: Edit, left: str, lines_above: int) -> Window:
    """Every one begins alike, so that they share a cache and leave those of the completions alone."""
    row, language = site.proposal.row, site.code.language
    above = _compact("\n".join([*site.code.lines[max(row - lines_above, 0) : row], left]))
    written = _compact("\n".join(example.new))[:_EXAMPLE]
    return Window(
        f"{language.line_comment or '#'} Edit\n{written}\n{above[-_ABOVE - len(left.strip()) :]}",
        "",
        language,
    )


def preference(model: Model, site: Site, example: Edit, cancelled: Callable[[], bool]) -> float:
    """The log-odds of the new text over the old, after the lines that were last written for its rule."""
    texts = ["\n".join(lines) for lines in (site.proposal.new, site.proposal.old)]
    start = site.tokens.ends[len(site.left) - 1] if site.proposal.new else 0
    window, logprobs = _window(site, example, texts[1][:start], 2), []
    for text in texts:
        tokens = tokens_of(text)
        end = tokens.ends[min(len(tokens.texts) - len(site.right) + _FOLLOWING, len(tokens.texts)) - 1]
        rest = text[tokens.ends[len(site.left) - 1] if site.proposal.new else 0 : end] + "\n" * (
            end == len(text)
        )
        logprobs.append(
            sum(
                step.logprob
                for step in forced(model, window, re.sub(r"\n\s+", "\n", rest)[:_AFTER], cancelled).steps
            )
        )
    return logprobs[0] - logprobs[1]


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
    state = DecodeState(model.prompt(_window(site, example, left, 6)), model.tokenizer)

    def sampler(prediction: Prediction) -> int | None:
        state.add(step := state.choose(prediction))
        is_done = state.ended or len(state.steps) == _MOST_TOKENS or _value_in(state.text) is not None
        return None if is_done else step.id

    model.decode(state.prompt, sampler, (), cancelled)
    value = _value_in(state.text) or ""
    return value, math.exp(sum(step.logprob for step in state.steps)) if value else 0.0
