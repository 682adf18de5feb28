"""Guess the next few tokens from what followed the same tokens earlier, for one pass to check them all."""

from collections import defaultdict
from collections.abc import Sequence

from caveat.core.llm.prompt import Prompt
from caveat.core.llm.tokenizer import Tokenizer

# A pass reads the weights once however many tokens it takes. On two cores the arithmetic of three tokens
# hides behind that, and each further one costs up to a sixth of a pass.
_FREE = 3
_MOST = 5
_WORTH_A_PLACE = 0.2  # the chance that all guesses so far are right, and that the suggestion gets that far
_GOES_ON = 0.85  # the chance that a suggestion goes on after a token
_LONGEST_MATCH = 8
_LATEST = 40  # places of a token to look at
_GAP = -1


class Drafter:
    def __init__(self, prompt: Prompt, tokenizer: Tokenizer, earlier: Sequence[int]) -> None:
        """`earlier` is more text to draw on, such as the last suggestion."""
        self._tokenizer = tokenizer
        self._unhealed = prompt.healed
        self._text = [*earlier, _GAP, *prompt.ids]
        self._places: dict[int, list[int]] = defaultdict(list)
        for place, id in enumerate(self._text):
            self._places[id].append(place)

    def add(self, id: int) -> None:
        self._places[id].append(len(self._text))
        self._text.append(id)
        self._unhealed = self._unhealed[len(self._tokenizer.bytes_of([id])) :]

    def draft(self, matches: Sequence[Sequence[int]] = (), unread: int = 1) -> list[int]:
        """`matches` are stretches of the project around places that are like this one.

        `unread` tokens go into the pass before the draft.
        """
        draft: list[int] = []
        chance, unhealed = 1.0, self._unhealed
        while len(draft) < _MOST and (votes := self._votes([*self._text, *draft], unhealed, matches)):
            best = max(votes, key=votes.__getitem__)
            chance *= _GOES_ON * votes[best] / (sum(votes.values()) + 1)
            if unread + len(draft) >= _FREE and chance < _WORTH_A_PLACE:
                break
            draft.append(best)
            unhealed = unhealed[len(self._tokenizer.bytes_of([best])) :]
        return draft

    def _votes(self, text: list[int], unhealed: bytes, matches: Sequence[Sequence[int]]) -> dict[int, float]:
        """Each earlier place votes for the token after it, by its length of match and its nearness."""
        votes: dict[int, float] = defaultdict(float)
        places: list[tuple[Sequence[int], int, float]] = [
            (text, place, 0.5 + place / len(text)) for place in self._places.get(text[-1], [])[-_LATEST:]
        ]
        places += [(ids, place, 1.5) for ids in matches for place, id in enumerate(ids) if id == text[-1]]
        for ids, place, nearness in places:
            length = 1
            while (
                length < min(_LONGEST_MATCH, place + 1, len(text))
                and ids[place - length] == text[-1 - length]
            ):
                length += 1
            if place + 1 < len(ids):
                votes[ids[place + 1]] += 2 ** (length - 1) * nearness
        if unhealed.strip():  # half a word
            for id, uses in self._places.items():
                votes[id] += 0.3 * len(uses)
        votes.pop(_GAP, None)
        if unhealed:
            return {
                id: vote for id, vote in votes.items() if self._tokenizer.bytes_of([id]).startswith(unhealed)
            }
        return votes
