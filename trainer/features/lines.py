"""The labelled lines of a split as columns."""

from collections.abc import Iterable
from dataclasses import dataclass, fields

import numpy as np

from caveat.core.features.names import SELF_ATTENTION
from caveat.trainer.data.dataset import TooLittle
from caveat.trainer.features.examples import Example


@dataclass(frozen=True)
class Lines:
    """Each field has one entry a line."""

    wrong: np.ndarray
    exact: np.ndarray
    breaks_syntax: np.ndarray
    first: np.ndarray  # of its completion's lines of code
    comment_doubt: np.ndarray  # 1 - probability of the least likely comment between it and the code before
    group: np.ndarray
    language: np.ndarray
    domain: np.ndarray
    part: np.ndarray
    reference: np.ndarray  # It is of a task's own solution.
    probability: np.ndarray  # as in the line record
    msp: np.ndarray  # minus the sum of its tokens' log-probabilities, each token taken whole
    perplexity: np.ndarray
    max_entropy: np.ndarray
    attention_score: np.ndarray  # 0 where attention was not taken
    text: np.ndarray  # [line, feature]

    def where(self, chosen: np.ndarray) -> "Lines":
        return Lines(*(getattr(self, field.name)[chosen] for field in fields(self)))


def lines_of(examples: Iterable[Example]) -> Lines:
    rows = []
    for example in examples:
        line_features, origin, first, comment = example.line_features, example.origin, True, 0.0
        logprobs, entropies = line_features.tokens.pick(("own_logprob", "entropy")).T
        attention = (
            line_features.inner[SELF_ATTENTION].astype(np.float32)
            if SELF_ATTENTION in line_features.inner
            else 0 * logprobs
        )
        end = 0
        for span, label, text in zip(
            line_features.spans, example.labels, line_features.lines.values, strict=True
        ):
            own = slice(end, end := end + len(span.steps))
            if label is None:
                comment = max(comment, 1 - span.probability)
                continue
            msp = -float(logprobs[own].sum())
            facts = label.hallucinated, label.exact, label.breaks_syntax, first, comment
            scores = (
                span.probability,
                msp,
                msp / len(span.steps),
                float(entropies[own].max()),
                -float(attention[own].sum()),
            )
            source = origin.group, origin.language, origin.domain, origin.part, origin.reference
            rows.append((*facts, *source, *scores, text.copy()))
            first, comment = False, 0.0
    if len({row[0] for row in rows}) < 2:
        raise TooLittle("a split lacks right or wrong lines: give more data or more time")
    return Lines(*(np.array(column) for column in zip(*rows, strict=True)))
