"""The table of estimators."""

from caveat.core.detectors.card import COMPLETION, REVIEW
from caveat.core.detectors.networks import trainable
from caveat.trainer.training.config import ESTIMATORS, KINDS, Hyperparameters, kind_for


def test_the_table_has_a_row_for_each_network_and_each_option():
    assert set(KINDS) == set(trainable.ESTIMATORS)
    assert {kind_for(option, role).name for option in ESTIMATORS for role in (COMPLETION, REVIEW)} == set(
        KINDS
    ) - {"slips", "defects"}


def test_the_text_that_names_cached_searches_stays_as_released():
    assert ascii(Hyperparameters()) == (
        "Recipe(width=64, depth=1, members=2, components=64, epochs=10, batch=64, learning_rate=0.002, "
        "weight_decay=0.05, state_decay=10.0, dropout=0.1, token_weight=0.5, positive_weight=1.0)"
    )
