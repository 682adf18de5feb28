"""Whether the model was sure of a line, where no classifier says so."""

from caveat.core.records import Belief

# A line's probability is how often sampling would repeat it. Ten repeats in ten is confident and under five
# is uncertain; this divides the range between.
_CONFIDENT = 0.7


def belief_of(probability: float) -> Belief:
    return "confident" if probability >= _CONFIDENT else "uncertain"
