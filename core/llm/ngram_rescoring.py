"""The n-gram vote: what followed the same words elsewhere corrects the model's next-token probabilities.

The candidates are the model's likeliest tokens and those that the n-grams propose. A small network adds a
correction to each one's log-probability. Its weights belong to the layout `project-1`, and never change;
recipes/fit_vote.py made them.
"""

import math
import re
import weakref
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from caveat.core.context.ngrams import CONTEXT, Found, look_up
from caveat.core.context.sources import Sources
from caveat.core.llm.tokenizer import Tokenizer
from caveat.core.numerics import logsumexp, top

WEIGHTS = Path(__file__).with_name("vote.safetensors")

_SCOPES = ("file", "project")
_OF_A_TOKEN = ("longest", "sharp_share", "share", "matches", "name_share", "name_uses")
_OF_A_STEP = ("any_longest", "any_matches", "any_name_uses")
COUNTS = tuple(f"{scope}_{name}" for scope in _SCOPES for name in (*_OF_A_TOKEN, *_OF_A_STEP))
# What a step keeps of the vote, for the detectors. Data sets store these values in this order.
OUTCOME = ("voted_logprob", "voted_entropy", "voted_rival", *COUNTS)

_LIKELIEST, _PROPOSED = 8, 8
_IMPOSSIBLE = -60.0  # as a log-probability: healing rules the token out
_FIRST_WORD = re.compile(rb"[ \t]*[^\w\s]*\w*\n?")
_DRAFTED_FROM = 2  # matches


@lru_cache(maxsize=8192)
def _first_token(text: bytes, held: weakref.ref[Tokenizer]) -> int | None:
    tokenizer = held()  # The cache must not keep an unloaded model's.
    assert tokenizer
    return next(iter(tokenizer.encode_bytes(text)), None)


@cache
def _weights() -> Mapping[str, np.ndarray]:
    return load_file(WEIGHTS)


@dataclass(frozen=True)
class Candidates:
    """One step's candidates. All tokens that end the line are one, and the last row is for all the others."""

    ids: list[int]
    logprobs: np.ndarray  # [row]: the model's own
    features: np.ndarray  # [row, feature], beginning with COUNTS

    def voted(self, weights: Mapping[str, np.ndarray]) -> np.ndarray:
        """[row]: the log-probabilities after the vote."""
        hidden = np.maximum(self.features @ weights["0.weight"].T + weights["0.bias"], 0)
        hidden = np.maximum(hidden @ weights["2.weight"].T + weights["2.bias"], 0)
        scores = self.logprobs + hidden @ weights["4.weight"][0]
        return scores - logsumexp(scores)


@dataclass(frozen=True)
class Tally:
    logprobs: np.ndarray  # [vocabulary], after the vote. The likeliest line end stands for all.
    candidates: Candidates
    voted: np.ndarray
    line_end: int

    def outcome(self, id: int, ends_line: bool) -> tuple[float, ...]:
        """The values of OUTCOME for the chosen token, rounded as a data set stores them."""
        id = self.line_end if ends_line else id
        row = self.candidates.ids.index(id) if id in self.candidates.ids else -1
        rival = np.delete(self.voted, [row, -1]).max(initial=-np.inf)
        values = (
            self.logprobs[id],
            -np.exp(self.voted) @ self.voted,
            math.exp(rival),
            *self.candidates.features[row],
        )
        return tuple(round(float(value), 4) for value in values[: len(OUTCOME)])


class NgramRescorer:
    """Give it each piece of text that is written. It looks that up once, for drafting and for voting."""

    def __init__(self, before: str, sources: Sources, tokenizer: Tokenizer) -> None:
        self._text = before[-CONTEXT:].encode(errors="replace")
        self.sources, self._tokenizer, self._held = sources, tokenizer, weakref.ref(tokenizer)
        self._found: tuple[Found, Found] | None = None

    def add(self, piece: bytes) -> None:
        if piece:
            self._text, self._found = self._text + piece.replace(b"\r", b""), None

    @property
    def found(self) -> tuple[Found, Found]:
        self._found = self._found or look_up(self._text, self.sources)
        return self._found

    def matched_tokens(self) -> list[list[int]]:
        """The tokens around the longest matches, to draft from."""
        matches = sorted(
            (match for found in self.found for match in found.matches), key=lambda match: -match.length
        )
        texts = (match.before[-40:] + match.following for match in matches[:_DRAFTED_FROM])
        return [self._tokenizer.encode(text.decode(errors="ignore")) for text in texts]

    def candidates(self, logprobs: np.ndarray, entropy: float, unhealed: bytes) -> tuple[Candidates, int]:
        """And the token that stands for the line's end."""
        enders = self._tokenizer.line_enders
        line_end = int(enders[logprobs[enders].argmax()])
        # After an indentation token, the space that the next word begins with may still be missing.
        beginnings = (b"", b" ") if self._text[-1:].isspace() and not unhealed else (unhealed,)

        @cache
        def token_of(word: bytes) -> int | None:
            ids = [id for start in beginnings if (id := _first_token(start + word, self._held)) is not None]
            id = max(ids, key=logprobs.__getitem__, default=None)
            id = line_end if id is not None and self._tokenizer.ends_line(id) else id
            return id if id is not None and logprobs[id] > _IMPOSSIBLE else None

        support: dict[int | None, float] = defaultdict(float)
        lengths: list[dict[int | None, list[int]]] = [defaultdict(list) for _ in _SCOPES]
        uses: list[dict[int | None, int]] = [defaultdict(int) for _ in _SCOPES]
        for found, own_lengths, own_uses in zip(self.found, lengths, uses, strict=True):
            for match in found.matches:
                word = _FIRST_WORD.match(match.following)
                own_lengths[id := token_of(word[0] if word else b"")].append(match.length)
                support[id] += match.length**2
            for ending, count in found.endings:
                own_uses[id := token_of(ending)] += count
                support[id] += count
        proposed = [id for id in sorted(support, key=lambda id: -support[id]) if id is not None][:_PROPOSED]
        likeliest = (
            line_end if self._tokenizer.ends_line(id) else id for id in top(logprobs, _LIKELIEST).tolist()
        )
        ids = list(dict.fromkeys([*likeliest, line_end, *proposed]))

        own = logprobs[ids].astype(float)
        own[ids.index(line_end)] = logsumexp(logprobs[enders])
        own = np.append(own, math.log(max(1 - np.exp(own).sum(), 1e-6)))
        counts = [_counts(ids, *of_scope) for of_scope in zip(lengths, uses, strict=True)]
        line = self._text.rpartition(b"\n")[2]
        step = entropy / 2, not line.strip(), line[-1:].isalnum(), line.endswith(b"."), bool(unhealed.strip())
        rows = np.arange(len(own))
        kinds = np.maximum(own, -20) / 5, np.exp(own), rows == ids.index(line_end), rows == len(ids)
        features = np.column_stack([*counts, *kinds, np.tile(step, (len(own), 1))])
        return Candidates(ids, own.astype(np.float32), features.astype(np.float32)), line_end

    def tally(self, logprobs: np.ndarray, entropy: float, unhealed: bytes) -> Tally:
        candidates, line_end = self.candidates(logprobs, entropy, unhealed)
        voted = candidates.voted(_weights())
        # The other tokens share their row's probability, and none of them may win by rounding.
        corrected = np.minimum(logprobs + (voted[-1] - candidates.logprobs[-1]), voted[:-1].max() - 1e-3)
        corrected[self._tokenizer.line_enders] = logprobs.min()
        corrected[candidates.ids] = voted[:-1]
        return Tally(corrected, candidates, voted, line_end)


def _counts(
    ids: list[int], lengths: Mapping[int | None, list[int]], uses: Mapping[int | None, int]
) -> np.ndarray:
    """[row, count] for one scope, in the order of COUNTS."""
    every = [length for own in lengths.values() for length in own]
    cubes, all_uses = sum(length**3 for length in every) + 1, sum(uses.values())
    step = [math.log1p(max(every, default=0)), math.log1p(len(every)), math.log1p(all_uses)]
    rows = []
    for id in [*ids, -1]:
        own, used = lengths.get(id, ()), uses.get(id, 0)
        shares = sum(length**3 for length in own) / cubes, len(own) / (len(every) + 0.5)
        names = used / (all_uses + 0.5), math.log1p(used)
        rows.append([math.log1p(max(own, default=0)), *shares, math.log1p(len(own)), *names, *step])
    return np.array(rows)
