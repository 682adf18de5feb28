"""The scores that a detector must beat: chance, the text alone, and the model's own uncertainty."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from caveat.trainer.features.lines import Lines

_TEXT_ONLY_LINES = 50_000
_TREES = 300


def boosted_trees(
    features: np.ndarray, targets: np.ndarray, weights: np.ndarray | None = None
) -> Callable[[np.ndarray], np.ndarray]:
    """What gives other lines their log-odds."""
    trees = HistGradientBoostingClassifier(
        learning_rate=0.06, max_iter=_TREES, early_stopping=False, max_leaf_nodes=15, random_state=0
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
