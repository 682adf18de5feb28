"""The table of estimators."""

from caveat.core.detectors.card import COMPLETION, DEFECT
from caveat.core.detectors.networks import trainable
from caveat.trainer.training.config import ESTIMATORS, KINDS, kind_for


def test_the_table_has_a_row_for_each_network_and_each_option():
    assert set(KINDS) == set(trainable.ESTIMATORS)
    assert {kind_for(option, role).name for option in ESTIMATORS for role in (COMPLETION, DEFECT)} == set(
        KINDS
    ) - {"slips", "defects"}
