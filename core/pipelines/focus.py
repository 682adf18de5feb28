"""Widen a doubtful token to the word or expression around it, and its rivals to whole words."""

import math
import re
from collections import Counter

from caveat.core.features.rivals import KEYWORDS
from caveat.core.llm.decode_state import Step
from caveat.core.llm.tokenizer import Tokenizer
from caveat.core.records import Focus

_ALTERNATIVES = 2
_WORTH_NAMING = math.log(0.08)
_OPERATOR = r"[-+*/%<>=!&|^~]+"
_UNIT = re.compile(
    rf"""[a-zA-Z]{{0,2}}(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|\d[\w.]*|[\w$]+|{_OPERATOR}|\S"""
)
_DECLARING = re.compile(r"\b(?:as|class|const|def|fn|for|func|function|let|var) +$")
_OPENERS, _CLOSERS = "([{", ")]}"


def _is_operand(unit: str) -> bool:
    return bool(re.match(r"[\w$]|['\"].", unit))


def _partner(units: list[str], index: int, step: int) -> int | None:
    """Of the bracket at this index, if it is on the line."""
    depth = 0
    for other in range(index, len(units) if step > 0 else -1, step):
        depth += (units[other] in _OPENERS) - (units[other] in _CLOSERS)
        if not depth:
            return other
    return None


def _around(units: list[str], index: int) -> tuple[int, int]:
    """The first and last unit to show. A word or an operator speaks for itself, and punctuation does not."""
    while index and units[index] in ",:;.\\":
        index -= 1
    first = last = index
    if units[index] in _OPENERS:
        last = _partner(units, index, 1) or len(units) - 1
    elif units[index] in _CLOSERS:
        first = _partner(units, index, -1) or 0
    is_call = first and units[first] in _OPENERS and _is_operand(units[first - 1])
    return first - 1 if is_call and units[first - 1] not in KEYWORDS else first, last


def _whole(begun: str, rival: str, names: Counter[str]) -> str | None:
    """The word that a token would have led to. None where that cannot be told."""
    word = begun * (not rival[:1].isspace()) + rival.strip()
    if word in KEYWORDS or word in names or re.fullmatch(rf"{_OPERATOR}|\d+", word):
        return word
    longer = [name for name in names if len(word) > 2 and name.startswith(word)]
    return longer[0] if len(longer) == 1 else None


def is_declared(line: str, focus: Focus) -> bool:
    """Whether the focus is a name that the line introduces, which the author is free to choose."""
    before, name, after = line[: focus.start], line[focus.start : focus.end], line[focus.end :]
    assigned = re.fullmatch(r"\s*(?:[\w<>\[\]]+ +)*", before) and re.match(r"\s*(?::[^=]*)?=(?!=)", after)
    return name.isidentifier() and bool(assigned or _DECLARING.search(before))


def focus_on(line: str, code: range, column: int, step: Step, tokenizer: Tokenizer, context: str) -> Focus:
    """The token of `step` begins at `column` of the line. `context` has the names that may be meant."""
    found = list(_UNIT.finditer(line, 0, code.stop))
    index = next((index for index, unit in enumerate(found) if unit.end() > column), len(found) - 1)
    if index < 0:
        return Focus(code.start, code.stop)
    units, unit = [unit[0] for unit in found], found[index]
    first, last = _around(units, index)
    if (first, last) != (index, index) or unit.end() <= column or unit[0][-1] in "'\"":
        return Focus(found[first].start(), found[last].end())
    begun, names = line[unit.start() : column], Counter(re.findall(r"[^\W\d][\w$]*", context))
    rivals = (
        tokenizer.bytes_of([id]).decode(errors="replace")
        for id, logprob in zip(step.candidates, step.candidate_logprobs, strict=True)
        if id != step.id and logprob >= _WORTH_NAMING
    )
    # After half a word, a rival that ends the word is no other word.
    words = (_whole(begun, rival, names) for rival in rivals if not begun or re.match(r"\w|=", rival))
    others = (
        word for word in words if word and word != unit[0] and _is_operand(word) == _is_operand(unit[0])
    )
    return Focus(unit.start(), unit.end(), tuple(dict.fromkeys(others))[:_ALTERNATIVES])
