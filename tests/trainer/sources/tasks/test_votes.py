"""The type of a fault: by the rule, and by a vote of models."""

import pytest

from caveat.trainer.data.dataset import read_task_rows
from caveat.trainer.sources.tasks.fault_types import TYPES, majority, type_by_rule


@pytest.mark.parametrize(
    ("feedback", "kind"),
    [
        ("TypeError: must be str", "data-compliance"),
        ("java.lang.ArrayIndexOutOfBoundsException: 3", "structure-access"),
        ("ModuleNotFoundError: No module named 'sympy'", "external-source"),
        ("does not compile: cannot find symbol", "identity"),
        ("OverflowError: math range error", "computational-boundary"),
        ("RecursionError: maximum recursion depth exceeded", "physical-constraint"),
        ("AssertionError: should raise ValueError", "logic-deviation"),
        ("Traceback:\n  raise KeyError(a)\nIndentationError: unexpected indent", "logic-breakdown"),
        ("does not compile", "undefined"),
    ],
)
def test_the_exception_tells_the_type(feedback, kind):
    assert type_by_rule(feedback) == kind


def test_a_type_needs_a_majority():
    assert majority(["identity", "logic-deviation", "identity"]) == "identity"
    assert majority(["identity", "logic-deviation", "external-source"]) == "undefined"


def test_three_models_vote_on_the_types(caveat, source, tiny, tmp_path, reads):
    def types(*judges):
        caveat.json(
            "dataset",
            source,
            "-o",
            tmp_path / "data",
            "--limit",
            20,
            *(f"--judge={judge}" for judge in judges),
        )
        return [
            answer.type for row in read_task_rows(tmp_path / "data", "train") for answer in row.answers[:1]
        ]

    judges = tiny(), tiny("qwen"), tiny("smollm", 1)
    alone = [types(judge) for judge in judges]
    count = len(reads)
    assert {vote for votes in alone for vote in votes} <= set(TYPES)
    assert types(*judges) == [
        next((v for v in votes if votes.count(v) > 1), "undefined") for votes in zip(*alone, strict=True)
    ]
    assert types("rule", "rule", judges[0]) == ["logic-deviation"] * 6
    assert len(reads) == count
