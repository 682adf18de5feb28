"""Join two answers: whether a line is doubtful, and whether the model was sure of it."""

from caveat.core.records import Belief, Verdict

# A line's probability is how often sampling would repeat it. Ten repeats in ten is confident and under five
# is uncertain; this divides the range between.
_CONFIDENT = 0.7

_OF_ITS_OWN_LINE: dict[Verdict, str] = {
    "ok": "Nothing stands out.",
    "overconfident": "The model was sure of it, so asking again will give the same line: check the facts.",
    "unaware": "The model was guessing: look at the other candidates, or give it more context.",
}
_OF_ANOTHER_AUTHORS: dict[Verdict, str] = _OF_ITS_OWN_LINE | {
    "overconfident": "The model would write the same line, so it cannot help: check the facts.",
    "unaware": "The model would not be sure of this line: compare it with what the model expected.",
}


def advice(verdict: Verdict, reviewed: bool) -> str:
    """What to do next."""
    return (_OF_ANOTHER_AUTHORS if reviewed else _OF_ITS_OWN_LINE)[verdict]


def belief_of(probability: float) -> Belief:
    """For a detector without a classifier."""
    return "confident" if probability >= _CONFIDENT else "uncertain"
