"""Patterns of tokens with holes, and the templates that are filled from them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from caveat.core.edits.tokens import END, QUOTES, START, Tokens, is_word
from caveat.core.text import indentation

# What a hole takes: one word; a name or a literal with its members, calls and subscripts; all up to the next
# comma; and anything, or nothing. No hole ends inside a bracket or a string, or goes past the line.
NAME, TERM, VALUE, ANY = "name", "term", "value", "any"


class Hole(NamedTuple):
    kind: str
    number: int = 0  # From 1 on, it takes the same text wherever it stands, and a template may repeat that.


Item = str | Hole
Pattern = tuple[Item, ...]
Template = tuple[str | int, ...]  # text, and the numbers of holes


class Match(NamedTuple):
    bounds: tuple[int, ...]  # the token at which each item begins, and the one after the last
    words: Mapping[int, str]  # of the numbered holes


def _term_ends(tokens: Tokens, at: int) -> list[int]:
    """The longest first."""
    ends, wants_a_word = list[int](), True
    while True:
        text = tokens.texts[at]
        if tokens.steps[at] > 0 and (wants_a_word or text in "([" or text in QUOTES):
            if (closer := tokens.closer_of(at)) is None:
                break
            at, wants_a_word = closer + 1, False
        elif is_word(text) if wants_a_word else text in (".", "?."):
            at, wants_a_word = at + 1, not wants_a_word
        else:
            break
        ends += [] if wants_a_word else [at]
    return ends[::-1]


def _ends(hole: Hole, tokens: Tokens, at: int) -> Iterator[int]:
    if hole.kind == NAME:
        yield from [at + 1] if is_word(tokens.texts[at]) else ()
    elif hole.kind == TERM:
        yield from _term_ends(tokens, at)
    else:
        start, stops = at, (START, END, "\n", *((",", ";") if hole.kind == VALUE else ()))
        while True:
            is_last = tokens.texts[at] in stops or tokens.steps[at] < 0 or tokens.closer_of(at) is None
            if hole.kind == ANY or (is_last and at > start):
                yield at
            if is_last:
                return
            at = (tokens.closer_of(at) or at) + 1


def _match(
    pattern: Pattern, tokens: Tokens, bounds: tuple[int, ...], words: Mapping[int, str]
) -> Match | None:
    for item in pattern[len(bounds) - 1 :]:
        if (at := bounds[-1]) == len(tokens.texts):
            return None
        if isinstance(item, Hole):
            if item.number:
                if words.get(item.number, tokens.texts[at]) != tokens.texts[at]:
                    return None
                words = {**words, item.number: tokens.texts[at]}
            found = (_match(pattern, tokens, (*bounds, end), words) for end in _ends(item, tokens, at))
            return next(filter(None, found), None)
        if tokens.texts[at] != item:
            return None
        bounds += (at + 1,)
    return Match(bounds, words)


def matches(pattern: Pattern, tokens: Tokens) -> Iterator[Match]:
    """From left to right. Two may share the token between them."""
    first, free = pattern[0], 0
    for at, text in enumerate(tokens.texts):
        may_begin = text == first or (isinstance(first, Hole) and at > 0)
        if may_begin and at >= free and (found := _match(pattern, tokens, (at,), {})):
            free = found.bounds[-1] - 1
            yield found


def literals(pattern: Sequence[Item]) -> list[str]:
    """What a text must hold to match, with the likeliest to be rare first."""
    found = {item for item in pattern if isinstance(item, str)} - {START, END, "\n"}
    return sorted(found, key=lambda text: (not is_word(text), -len(text), text))


def filled(template: Template, words: Mapping[int, str], indent: str) -> str:
    """A template's later lines are indented as if its first were not."""
    text = "".join(words[part] if isinstance(part, int) else part for part in template)
    return text.replace("\n", "\n" + indent)


def relative(line: str, indent: str) -> str:
    """For a template: a line with its indentation beyond `indent`, or a backspace for each that it lacks."""
    own = len(indentation(line))
    return line and "\b" * (len(indent) - own) + line[min(len(indent), own) :]


def dedented(line: str) -> str:
    """Once it is filled in: each backspace takes one character of indentation away."""
    head, backspaces, rest = (
        re.split(r"(\x08*)(?![ \t\x08])", line, maxsplit=1) if "\b" in line else ("", "", line)
    )
    return head[: max(len(head) - len(backspaces), 0)] + rest
