"""The features of each token of written code that say whether the model expected a small change of it."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from caveat.core.features.spans import Span
from caveat.core.llm.decode_state import DecodeState
from caveat.core.prompt.window import Window

_NAME = re.compile(r"(?<![\w.$])[^\W\d][\w$]*")
_REST_OF_A_WORD = re.compile(r"[\w$]*")
_COMPARISON = re.compile(r"[<>]=?$|[=!]==?$")
_COMMA = re.compile(r",\s*")
KEYWORDS = frozenset(
    """and as assert async await boolean break case catch class const continue def default del do double elif
    else except export extends false False final finally float for from function if import in instanceof int
    is lambda let long new None not null of or pass private protected public raise return self static super
    switch this throw throws true True try typeof undefined var void while with yield""".split()  # noqa: SIM905
)
NEAR = 900  # characters above and below, within which a name is likely to be in scope
_KINDS = ("name", "comparison", "negation", "number", "offset", "later")
_NO_RIVAL = -9.0


def _kinds(own: str, rival: str, begun: str, rest: str, names: Counter[str]) -> dict[str, bool]:
    """Which slips would put the token where the rival belongs. `begun` is the word that both would go on."""
    ours, theirs = own.strip(), rival.strip()
    word = begun * (not rival[:1].isspace()) + theirs
    return {
        "name": bool(word)
        and any(name.startswith(word) and (len(word) > 1 or name == word) for name in names),
        "comparison": bool(_COMPARISON.match(ours) and _COMPARISON.match(theirs)),
        "negation": bool({ours, theirs} & {"not", "!"}),
        "number": ours.isdigit() and theirs.isdigit(),
        "offset": theirs in ("+", "-") and not ours.isalnum(),
        "later": bool(theirs) and any(rest.startswith(word, comma.end()) for comma in _COMMA.finditer(rest)),
    }


def rival_features(
    window: Window, state: DecodeState, spans: Sequence[Span], below: str
) -> list[dict[str, float]]:
    """`below` is the text after the last span."""
    rows = []
    for span in spans:
        above = (window.before + state.text[: span.line.start])[-NEAR:]
        after = (state.text[span.line.end :].rstrip() + "\n" + below)[:NEAR]
        names, later = (
            Counter(name for name in _NAME.findall(text) if name not in KEYWORDS) for text in (above, after)
        )
        line = span.line.code
        for index, start, end in zip(span.steps, (0, *span.ends), span.ends, strict=False):
            step, start = state.steps[index], max(start, 0)
            texts = [
                state.tokenizer.bytes_of([id]).decode(errors="replace") for id in (step.id, *step.candidates)
            ]
            first = start + len(line[start:end]) - len(line[start:end].lstrip())
            begun = re.split(r"[^\w$]", line[:start])[-1]
            word = begun * (first == start) + _REST_OF_A_WORD.findall(line[first:])[0]
            best, wanted = dict.fromkeys(_KINDS, _NO_RIVAL), ""
            for id, text, logprob in reversed(
                list(zip(step.candidates, texts[1:], step.candidate_logprobs, strict=True))
            ):
                if id != step.id and text.strip() != texts[0].strip():
                    kinds = _kinds(texts[0], text, begun, line[end:], names)
                    best |= {kind: max(logprob, _NO_RIVAL) for kind, holds in kinds.items() if holds}
                    wanted = begun * (not text[:1].isspace()) + text.strip() if kinds["name"] else wanted
            meant = max(
                (name for name in names if wanted and name.startswith(wanted)),
                key=names.__getitem__,
                default="",
            )
            on_line = _NAME.findall(line)
            facts = {
                "is_variable": word in names and word in on_line,
                "is_keyword": word in KEYWORDS,
                "is_comparison": _COMPARISON.match(texts[0].strip()) is not None,
                "in_arguments": line[:start].count("(") > line[:start].count(")"),
                "after_comma_or_opener": line[:first].rstrip().endswith((",", "(")),
                "comma_follows": "," in line[end:],
                "twice_on_line": on_line.count(word) > 1,
                "meant_on_line": meant in on_line,
                "meant_used_once": names[meant] == 1,
                "meant_unused_below": bool(meant) and meant not in later,
                "is_likeliest": step.id == step.candidates[0],
                "is_candidate": step.id in step.candidates,
            }
            counts = {
                "uses_above": names[word],
                "uses_below": later[word],
                "lines_since_use": above[above.rfind(word) :].count("\n") if word in names else 0,
            }
            rows.append(
                {name: float(value) for name, value in facts.items()}
                | {name: math.log1p(count) for name, count in counts.items()}
                | {"likeliest": math.exp(step.candidate_logprobs[0])}
                | {f"rival_{kind}": logprob - _NO_RIVAL for kind, logprob in best.items()}
                | {
                    f"lead_{kind}": min(max(logprob - step.logprob, 0.0), 12.0) * (logprob > _NO_RIVAL)
                    for kind, logprob in best.items()
                }
            )
    return rows
