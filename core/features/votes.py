"""The features of each token that come with the project: the n-gram counts, and how the vote went."""

from collections.abc import Sequence

from caveat.core.features.spans import Span
from caveat.core.features.tokens import log_odds
from caveat.core.llm.decode_state import DecodeState
from caveat.core.llm.ngram_rescoring import OUTCOME
from caveat.core.prompt.window import Window
from caveat.core.text import squeezed

VOTED_LOG_ODDS = "voted_log_odds"
VOTE_GAIN = "vote_gain"


def vote_features(window: Window, state: DecodeState, spans: Sequence[Span]) -> list[dict[str, float]]:
    below = next((squeezed(line) for line in window.after.split("\n")[1:] if line.strip()), "")
    rows = []
    for count, span in enumerate(spans):
        left, start = "" if span.index else window.left, span.line.start
        for index in span.steps:
            step = state.steps[index]
            outcome = dict(zip(OUTCOME, step.vote, strict=True))
            # The vote says that a line ends. How the next is indented is the model's choice, and that line's.
            indenting = span.logprobs[0] - step.logprob if index == span.steps[0] != span.steps[-1] else 0.0
            so_far = squeezed(left + state.text[start : max(state.ends[index], start)])
            kinds = {
                "overruled": step.id != step.candidates[0],
                "later_line": count > 0,
                "begins_line": not (
                    left + state.text[start : max(state.ends[index - 1] if index else 0, start)]
                ).strip(),
                "copies_line_below": len(so_far) > 3 and below.startswith(so_far),
                "has_lines_below": bool(below),
                "has_closers": bool(window.right.strip()),
            }
            odds = {VOTED_LOG_ODDS: log_odds(outcome["voted_logprob"] + indenting)}
            rows.append(outcome | odds | {name: float(value) for name, value in kinds.items()})
    return rows
