"""The baseline: replace a run of tokens where its two neighbours match, or a whole name anywhere."""

from collections.abc import Iterator, Mapping
from itertools import islice

from benchmarks.next_edits.replay import Step
from caveat.core.alignment import shared_ends
from caveat.core.edits.rules import Proposal
from caveat.core.edits.tokens import is_word, tokens_of

Rule = tuple[tuple[str, ...], int, str]  # the tokens to find, how many at each end stay, and the new text


def _rule_of(old: str, new: str) -> Rule | None:
    before, after = tokens_of(old), tokens_of(new)
    start, end = shared_ends(before.texts, after.texts)
    gone, come = (one.texts[start : len(one.texts) - end] for one in (before, after))
    if gone == come:
        return None
    if len(gone) == len(come) == 1 and is_word(gone[0]) and is_word(come[0]):
        return gone, 0, come[0]
    return (
        before.texts[start - 1 : len(before.texts) - end + 1],
        1,
        new[after.ends[start - 1] : after.starts[-end]],
    )


def _applied(rule: Rule, line: str) -> str:
    (wanted, kept, new), tokens = rule, tokens_of(line)
    for at in reversed(range(len(tokens.texts))):
        if tokens.texts[at : (end := at + len(wanted))] == wanted:
            left, right = (
                (tokens.ends[at], tokens.starts[end - 1]) if kept else (tokens.starts[at], tokens.ends[at])
            )
            line = line[:left] + new + line[right:]
    return line


class PlainRule:
    """It uses a rule after one example, below the last edit in its file. A wrong offer ends the rule."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts, self._rules, self._ended = texts, list[Rule](), set[Rule]()
        self._offered: Rule | None = None

    def _offers(self, path: str, rows: slice) -> Iterator[Proposal]:
        lines = list(enumerate(self._texts[path].split("\n")))[rows]
        for rule in (rule for rule in reversed(self._rules) if rule not in self._ended):
            self._offered = rule
            word = max((text for text in rule[0] if not text.startswith("<")), key=len, default="")
            for row, line in lines:
                if word in line and (new := _applied(rule, line)) != line:
                    yield Proposal(path, row, (line,), (new,))

    async def after(self, step: Step) -> list[Proposal]:
        if step.is_in_place and (rule := _rule_of(step.old[0], step.new[0])):
            self._rules.append(rule)
        return list(islice(self._offers(step.path, slice(step.row + len(step.new), None)), 1))

    async def at(self, step: Step) -> list[Proposal]:
        return list(islice(self._offers(step.path, slice(step.row, step.row + 1)), 1))

    async def refuse(self) -> None:
        self._ended |= {self._offered} if self._offered else set()
