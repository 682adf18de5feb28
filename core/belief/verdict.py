"""Join two answers: whether a line is doubtful, and whether the model was sure of it."""

from caveat.core.records import Belief, Verdict

# A line's probability is how often sampling would repeat it. Ten repeats in ten is confident and under five
# is uncertain; this divides the range between.
_CONFIDENT = 0.7

WORDS: dict[Verdict, str] = {
    "ok": "Nothing stands out.",
    "overconfident": "The model was sure of it, so asking again will give the same line: check the facts.",
    "unaware": "The model was guessing: more context, or another try, may help.",
}


def belief_of(probability: float) -> Belief:
    return "confident" if probability >= _CONFIDENT else "uncertain"


def verdict_of(flagged: bool, belief: Belief) -> Verdict:
    if not flagged:
        return "ok"
    return "overconfident" if belief == "confident" else "unaware"
