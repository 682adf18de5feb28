"""The features of each token that any model has: its probabilities, its kind, and whether it is a copy."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from caveat.core.features.spans import Span
from caveat.core.llm.decode_state import DecodeState, Step

_LONGEST_COPY = 16


def log_odds(logprob: float) -> float:
    probability = min(math.exp(logprob), 0.9999)
    return max(logprob, -12.0) - math.log1p(-probability)


def _probabilities(step: Step, logprob: float) -> dict[str, float]:
    best = [math.exp(value) for value in step.candidate_logprobs]
    return {
        "log_odds": log_odds(logprob),
        "logprob": max(logprob, -12.0),
        "own_logprob": step.logprob,
        "own_log_odds": log_odds(step.logprob),
        "entropy": step.entropy,
        "log_entropy": math.log(max(step.entropy, 0.0) + 1e-3),
        "runner_up": best[1],
        "margin": min(step.logprob - step.candidate_logprobs[1], 12.0),
        "beyond_candidates": 1 - sum(best),
        "line_end": log_odds(step.line_end),
        "healing": max(step.healing, -12.0),
    }


def _copies(state: DecodeState) -> Iterator[dict[str, float]]:
    """For each step, how the token compares with what followed the same tokens earlier in the text."""
    ids = [*state.prompt.ids, *(step.id for step in state.steps)]
    known = len(state.prompt.ids)
    start = max(known - _LONGEST_COPY, 0)
    places: dict[int, list[int]] = defaultdict(list)
    wanted = {*ids[start:], *(step.runner_up for step in state.steps)}
    for place in [place for place, id in enumerate(ids[:start]) if id in wanted]:
        places[ids[place]].append(place)
    runs: dict[int, int] = {}  # at each earlier place: how many tokens before it equal those before here

    def length(id: int) -> int:
        return max([runs.get(place, 0) + 1 for place in places[id]], default=0)

    for position, id in enumerate(ids[start:], start):
        if position >= known:
            rival = state.steps[position - known].runner_up
            longest = max(runs.values(), default=0)
            copies = [ids[place] == id for place, run in runs.items() if run == longest]
            yield {
                "copy_possible": math.log1p(longest),
                "copy_length": math.log1p(length(id)),
                "copy_of_rival": math.log1p(length(rival)),
                "copy_share": sum(copies) / len(copies) if copies else 0.0,
                "copy_pairs": math.log1p(sum(place in runs for place in places[id])),
                "copy_count": math.log1p(len(places[id])),
            }
        runs = {place + 1: min(runs.get(place, 0) + 1, _LONGEST_COPY) for place in places[id]}
        places[id].append(position)


def token_features(state: DecodeState, spans: Sequence[Span]) -> list[dict[str, float]]:
    copies = list(_copies(state))
    rows = []
    for span in spans:
        for place, (index, logprob) in enumerate(zip(span.steps, span.logprobs, strict=True)):
            step = state.steps[index]
            piece = state.tokenizer.bytes_of([step.id])
            rival = state.tokenizer.bytes_of([step.runner_up])
            start = max((state.ends[index - 1] if index else 0) - span.line.start, 0)
            written = state.text[span.line.start : span.line.start + start]
            commented = len(written.strip()) >= len(span.line.code.strip()) and index != span.steps[-1]
            kinds = {
                "first": place == 0,
                "last": index == span.steps[-1] and span.finished,
                "healed": step.healing < 0,
                "letters": piece.strip().isalpha(),
                "capital": piece.strip()[:1].isupper(),
                "digits": piece.strip().isdigit(),
                "space": not piece.strip(),
                "in_word": (written[-1:].isalnum() or written.endswith("_")) and piece[:1].isalnum(),
                "after_dot": written.endswith("."),
                "in_quotes": written.count('"') % 2 or written.count("'") % 2,
                "in_comment": commented,
                # Such a rival would often lead to the same line.
                "rival_overlaps": rival.strip().startswith(piece.strip()) or piece.startswith(rival),
                "rival_requotes": rival.replace(b"'", b'"') == piece.replace(b"'", b'"'),
            }
            rows.append(
                _probabilities(step, logprob)
                | copies[index]
                | {name: float(value) for name, value in kinds.items()}
                | {"place": math.log1p(place), "length": math.log1p(len(piece.strip()))}
            )
    return rows
