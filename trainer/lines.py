"""The labelled lines of a split as columns, with the scores that need no detector."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields

import numpy as np
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from caveat.core.features.names import SELF_ATTENTION
from caveat.trainer.dataset import TooLittle
from caveat.trainer.examples import Example

_TEXT_ONLY_LINES = 50_000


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
        logprobs, entropies = line_features.tokens.pick(("own_logprob", "entropy")).numpy().T
        attention = (
            line_features.inner[SELF_ATTENTION].float().numpy()
            if SELF_ATTENTION in line_features.inner
            else 0 * logprobs
        )
        end = 0
        for span, label, text in zip(
            line_features.spans, example.labels, line_features.lines.values.numpy(), strict=True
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
            rows.append(
                (*facts, origin.group, origin.language, origin.domain, origin.part, *scores, text.copy())
            )
            first, comment = False, 0.0
    if len({row[0] for row in rows}) < 2:
        raise TooLittle("a split lacks right or wrong lines: give more data or more time")
    return Lines(*(np.array(column) for column in zip(*rows, strict=True)))


def boosted_trees(
    features: np.ndarray, targets: np.ndarray, weights: np.ndarray | None = None
) -> Callable[[np.ndarray], np.ndarray]:
    """What gives other lines their log-odds."""
    trees = HistGradientBoostingClassifier(
        learning_rate=0.06, max_iter=300, early_stopping=False, max_leaf_nodes=15, random_state=0
    )
    one_thread = threadpool_limits.wrap(1, "openmp")  # On a busy machine its threads spin for one another.
    return one_thread(one_thread(trees.fit)(features, targets, weights).decision_function)


def text_only(train: Lines, *others: Lines) -> list[np.ndarray]:
    """The others' log-odds, from a line's text, position and overlap with the context."""
    stride = -(-len(train.wrong) // _TEXT_ONLY_LINES)
    scores = boosted_trees(train.text[::stride], train.wrong[::stride])
    return [scores(lines.text) for lines in others]


def unsupervised(lines: Lines) -> dict[str, np.ndarray]:
    return {
        "perplexity": lines.perplexity,
        "max-entropy": lines.max_entropy,
        "msp": lines.msp,
        "line-probability": 1 - lines.probability,
    } | ({"attention-score": lines.attention_score} if lines.attention_score.any() else {})


def baselines(train: Lines, test: Lines) -> dict[str, np.ndarray]:
    return {
        "random": np.full(len(test.wrong), train.wrong.mean()),
        "text-only": expit(text_only(train, test)[0]),
    } | unsupervised(test)
