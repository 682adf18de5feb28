"""Split a few lines into words and marks. They may be any part of a file, so nothing is parsed."""

import re
from functools import lru_cache
from typing import NamedTuple

from caveat.core.text import indentation

START, END = "<start>", "<end>"  # the tokens around every text
WORD = re.compile(r"[\w$]+")
QUOTES = ('"', "'", "`")
_TOKEN = re.compile(r"[\w$]+|[=!]==?|[-=]>|[<+*|-]=|&&|\|\||\?[?.]|\.\.\.|\*\*|\S|\n")
_STRING = re.compile(r"""(?:(?<!\w)|(?<=\b[fbru])|(?<=\b[fbr]{2}))(["'`])(?:\\.|(?!\1)[^\\\n])*+\1""")
_STEPS = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)


class Tokens(NamedTuple):
    texts: tuple[str, ...]
    starts: tuple[int, ...]
    ends: tuple[int, ...]
    steps: tuple[int, ...]  # 1 where a bracket or a string opens, and -1 where it closes

    def closer_of(self, index: int) -> int | None:
        """Of what opens here; this very token if nothing does. None if it stays open."""
        depth = 0
        for other in range(index, len(self.steps)):
            if (depth := depth + self.steps[other]) <= 0:
                return other
        return None

    def opener_around(self, index: int) -> int | None:
        """Of the innermost bracket that is open before this token."""
        depth = 0
        for other in reversed(range(index)):
            if (depth := depth + self.steps[other]) > 0:
                return other
        return None


def is_word(token: str) -> bool:
    return token[0].isalnum() or token[0] in "_$"


@lru_cache(maxsize=8192)
def tokens_of(text: str) -> Tokens:
    """The words of a string are tokens too, since a name may stand in one."""
    rows, string_end = [(START, 0, len(indentation(text)), 0)], 0
    for token in _TOKEN.finditer(text):
        if token.start() < string_end:
            step = -(token.end() == string_end)
        elif token[0] in QUOTES and (string := _STRING.match(text, token.start())):
            step, string_end = 1, string.end()
        else:
            step = _STEPS.get(token[0], 0)
        rows.append((token[0], *token.span(), step))
    end = max(len(text.rstrip(" \t")), rows[-1][2])
    return Tokens(*zip(*rows, (END, end, end, 0), strict=True))


@lru_cache(maxsize=8192)
def likeness(one: str, other: str) -> float:
    """From 0 to 1: the share of their pairs of letters that two lines have in common."""
    ours, theirs = ({*zip(text, text[1:] + " ", strict=False)} for text in (one.strip(), other.strip()))
    return 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)
