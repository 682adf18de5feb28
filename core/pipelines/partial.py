"""Cut a suggestion after its last whole word that is probably right."""

import bisect
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from caveat.core.detectors.detector import LineScore
from caveat.core.features.spans import Span
from caveat.core.llm.decode_state import DecodeState
from caveat.core.prompt.window import Window
from caveat.core.syntax.scan import state_at_end
from caveat.core.syntax.stop_criteria import FittedLine
from caveat.core.syntax.suffix import only_closers
from caveat.core.text import indentation

SURE = 0.75  # the least chance that all of a suggestion is right
SHORTEST = 4  # characters: fewer are quicker to type than to read
_WORD = re.compile(r"\w+|[-+*/%<>=!&|^~?:]+|\S")


@dataclass(frozen=True)
class Ending:
    """A place at which a suggestion could end."""

    index: int  # of its line
    column: int
    chance: float  # that all up to here is right
    risk: float  # of this line's part, given the lines above


def is_worth_showing(text: str) -> bool:
    return len(text.strip()) >= SHORTEST and not only_closers(text)


def token_chances(span: Span, score: LineScore) -> list[float]:
    """That each is right, given those before. No detector is fitted on comments: there the model decides."""
    code, starts = len(span.line.code.rstrip()), (0, *span.ends)
    commented = len(span.line.text.rstrip()) > code
    return [
        min(chance, math.exp(logprob)) if commented and start >= code else chance
        for chance, logprob, start in zip(score.chances, span.logprobs, starts, strict=False)
    ]


def _goes_on(state: DecodeState, index: int) -> float:
    """The model's probability that this step's token would lengthen the name before it."""
    step = state.steps[index]
    rivals = zip(step.candidates, step.candidate_logprobs, strict=True)
    return sum(
        math.exp(logprob) for id, logprob in rivals if re.match(rb"\w", state.tokenizer.bytes_of([id]))
    )


def endings(state: DecodeState, scored: Sequence[tuple[Span, LineScore]]) -> Iterator[Ending]:
    """After each whole word, in order."""
    above = 1.0
    for span, score in scored:
        line, chances = span.line, token_chances(span, score)
        # The document's style of indentation may have replaced the model's.
        shift = len(indentation(line.text)) - len(indentation(state.text[line.start : line.end]))
        for word in _WORD.finditer(line.text):
            count = bisect.bisect_left(span.ends, word.end() - shift) + 1
            chance = math.prod(chances[:count])
            if re.match(r"\w", word[0]) and span.ends[:count][-1] == word.end() - shift:
                if count >= len(chances):
                    return  # The next token is not known yet.
                chance *= 1 - min(_goes_on(state, span.steps[count]), 1 - chances[count])
            yield Ending(span.index, word.end(), above * chance, 1 - chance)
        above *= math.prod(chances)


def text_up_to(lines: Sequence[FittedLine], ending: Ending) -> str:
    return "\n".join(
        [*(line.text for line in lines[: ending.index]), lines[ending.index].text[: ending.column]]
    )


def leaves_a_clean_state(window: Window, text: str) -> bool:
    """It leaves none of its strings open; nor a bracket that a closer right of the cursor would pair with.

    With nothing right of the cursor a bracket may stay open, as it does after accepting one word.
    """
    cursor, state = len(window.before), state_at_end(window.before + text, window.language)
    if state.inside and state.inside.start >= cursor and state.inside.missing != "\n":
        return False
    return not (window.right.strip() and any(offset >= cursor for offset, _ in state.brackets))


def sure_ending(
    window: Window, lines: Sequence[FittedLine], possible: Sequence[Ending], least: float = SURE
) -> Ending | None:
    for ending in reversed(possible):
        if ending.chance >= least and leaves_a_clean_state(window, text := text_up_to(lines, ending)):
            return ending if is_worth_showing(text) else None
    return None
