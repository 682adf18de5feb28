"""The features of each line that need no model: its text, its position, and its overlap with the context."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise

from caveat.core.features.spans import Span
from caveat.core.llm.window import Window
from caveat.core.source import indentation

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


def _share(parts: Sequence[object], known: set[object]) -> float:
    return sum(part in known for part in parts) / len(parts) if parts else 1.0


def line_features(window: Window, spans: Sequence[Span]) -> list[dict[str, float]]:
    above = [line for line in window.before.split("\n")[:-1] if line.strip()]
    if spans and spans[0].index and window.left.strip():
        above.append(window.left)
    words_above = [_WORD.findall(line) for line in above]
    rows = []
    for count, span in enumerate(spans):
        left = "" if span.index else window.left
        line = (left + span.line.code).strip()
        words, own = _WORD.findall(line), span.line.code.strip()
        # The names that the model wrote or finished.
        names = [name[0] for name in _NAME.finditer(left + span.line.code) if name.end() > len(left)]
        known: set[object] = {word for other in words_above for word in other}
        pairs: set[object] = {pair for other in words_above for pair in pairwise(other)}
        likeness = [len(set(words) & set(other)) / len({*words, *other}) for other in words_above] or [0.0]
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
            "known_pairs": _share(list(pairwise(words)), pairs),
            "strings": len(_STRING.findall(own)) > 0,
            "new_strings": any(string not in window.before for string in _STRING.findall(own)),
            "numbers": bool(re.search(r"\b\d", own)),
            "seen": math.log1p(words_above.count(words)),
            "seen_just_above": words in words_above[-4:],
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
        words_above.append(_WORD.findall(above[-1]))
    return rows
