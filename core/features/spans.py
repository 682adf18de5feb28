"""Divide a generation's tokens, and their probability, among the lines of the completion."""

import bisect
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from caveat.core.llm.decode_state import DecodeState
from caveat.core.syntax.stop_criteria import FittedLine


@dataclass(frozen=True)
class Span:
    """The tokens of one line that is not blank. The last is the one that ended it."""

    index: int  # among the completion's lines, blank ones included
    line: FittedLine
    steps: range
    logprobs: tuple[float, ...]
    ends: tuple[int, ...]  # in the line: where each of its tokens ends
    finished: bool = True

    @property
    def probability(self) -> float:
        return math.exp(sum(self.logprobs))

    @property
    def is_code(self) -> bool:
        return bool(self.line.code.strip())

    def up_to(self, column: int) -> "Span":
        count, line = bisect.bisect_left(self.ends, column) + 1, self.line
        line = replace(line, text=line.text[:column], code=line.code[:column], end=line.start + column)
        return Span(self.index, line, self.steps[:count], self.logprobs[:count], self.ends[:count], False)


def spans_of(state: DecodeState, lines: Sequence[FittedLine]) -> list[Span]:
    """A token such as "\\n    " makes two choices: that this line ends, and how the next is indented.

    The first is this line's and the second the next one's, so the token's probability is split likewise.
    """
    spans: list[Span] = []
    first, carried = 0, 0.0
    for index, line in enumerate(lines):
        if not line.text.strip():
            continue
        last = min(bisect.bisect_right(state.ends, line.end), len(state.steps) - 1)
        steps = range(min(first, last), last + 1)
        logprobs = [state.steps[step].logprob for step in steps]
        logprobs[0] += carried
        ending, carried = state.steps[last], 0.0
        if state.tokenizer.ends_line(ending.id):
            carried = min(ending.logprob - ending.line_end, 0.0)
            logprobs[-1] -= carried
        ends = tuple(state.ends[step] - line.start for step in steps)
        spans.append(Span(index, line, steps, tuple(logprobs), ends))
        first = last + 1
    return spans
