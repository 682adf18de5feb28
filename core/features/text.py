"""The features of each line that need no model: its text, its position, and its overlap with the context."""

import math
import re
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from caveat.core.features.spans import Span
from caveat.core.prompt.window import Window
from caveat.core.text import indentation

_WORD = re.compile(r"\w+|[^\w\s]")
_NAME = re.compile(r"[^\W\d]\w*")
_STRING = re.compile(r""""[^"\n]*"|'[^'\n]*'""")
_BEGINNINGS = {
    "closes": r"[)\]}]",
    "returns": r"(?:return|yield|break|continue|pass)\b",
    "raises": r"(?:raise|throw|assert)",
    "branches": r"(?:\} *)?(?:if|elif|while|for|switch|match)\b",
    "goes_on": r"(?:\} *)?(?:else|try|except|catch|finally)\b",
    "imports": r"(?:import|from|use|using|#include)\b",
    "defines": r"(?:def|class|async|function|func|fn|pub|public|private|protected|static|export)\b",
    "decorates": "@",
    "assigns": r"[^(=]*=[^=>]",
}


@dataclass(frozen=True)
class _Words:
    in_order: tuple[str, ...]
    distinct: frozenset[str]
    pairs: frozenset[tuple[str, str]]


@lru_cache(maxsize=1024)  # The lines above the cursor are the same from one key to the next.
def _words(line: str) -> _Words:
    words = tuple(_WORD.findall(line))
    return _Words(words, frozenset(words), frozenset(pairwise(words)))


def _likeness(ours: frozenset[str], other: frozenset[str]) -> float:
    shared = len(ours & other)
    return shared and shared / (len(ours) + len(other) - shared)


def _share(parts: Sequence[object], known: Container[object]) -> float:
    return sum(part in known for part in parts) / len(parts) if parts else 1.0


def text_features(window: Window, spans: Sequence[Span]) -> list[dict[str, float]]:
    above = [line for line in window.before.split("\n")[:-1] if line.strip()]
    if spans and spans[0].index and window.left.strip():
        above.append(window.left)
    words_above = [_words(line) for line in above]
    known = set[str]().union(*(other.distinct for other in words_above))
    pairs = set[tuple[str, str]]().union(*(other.pairs for other in words_above))
    rows = []
    for count, span in enumerate(spans):
        left = "" if span.index else window.left
        line = (left + span.line.code).strip()
        words, own = _words(line), span.line.code.strip()
        # The names that the model wrote or finished.
        names = [name[0] for name in _NAME.finditer(left + span.line.code) if name.end() > len(left)]
        likeness = [_likeness(words.distinct, other.distinct) for other in words_above] or [0.0]
        seen = [other.in_order == words.in_order for other in words_above]
        previous = above[-1] if above else ""
        deeper = len(indentation(left + span.line.text)) - len(indentation(previous))
        features = {
            "later": count > 0,
            "lines_before": math.log1p(count),
            "below_cursor": span.index > 0,
            "typed": math.log1p(len(left.strip())),
            "typed_half_a_word": left[-1:].isalnum() and span.line.text[:1].isalnum(),
            "closers_right": bool(window.right.strip()),
            "context": math.log1p(len(window.before)),
            "offside": window.language.offside,
            "characters": math.log1p(len(own)),
            "words": math.log1p(len(_WORD.findall(own))),
            "names": math.log1p(len(names)),
            "new_names": math.log1p(sum(name not in known for name in names)),
            "known_names": _share(names, known),
            "known_pairs": _share(list(pairwise(words.in_order)), pairs),
            "strings": len(_STRING.findall(own)) > 0,
            "new_strings": any(string not in window.before for string in _STRING.findall(own)),
            "numbers": bool(re.search(r"\b\d", own)),
            "seen": math.log1p(sum(seen)),
            "seen_just_above": any(seen[-4:]),
            "likeness": max(likeness),
            "likeness_to_previous": likeness[-1],
            "deeper": max(min(deeper, 1), -1),
            "after_opener": previous.rstrip().endswith((":", "{", "(", "[")),
            "after_comma": previous.rstrip().endswith(","),
            "after_comment": previous.lstrip().startswith(("#", "//", "*", '"""')),
            "opens": line.endswith((":", "{", "(", "[")),
            "comma": line.endswith(","),
        } | {name: bool(re.match(pattern, line)) for name, pattern in _BEGINNINGS.items()}
        rows.append({name: float(value) for name, value in features.items()})
        above.append(left + span.line.text)
        words_above.append(_words(above[-1]))
        known |= words_above[-1].distinct
        pairs |= words_above[-1].pairs
    return rows
