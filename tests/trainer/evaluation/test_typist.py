import pytest

from caveat.trainer.evaluation.typist import accepted, is_right, keystrokes

WANTED = "total = price\n    return total\n"


@pytest.mark.parametrize(
    ("suggestion", "right", "taken"),
    [
        ("total =", True, "total ="),
        ("total = price\n    return", True, "total = price\n    return"),
        ("total = price\n    return 0", False, "total = price"),
        ("total = pri", False, ""),
        ("total= price", False, ""),
        ("", False, ""),
    ],
)
def test_only_whole_right_words_or_lines_are_accepted(suggestion, right, taken):
    assert (is_right(suggestion, WANTED), accepted(suggestion, WANTED)) == (right, taken)


@pytest.mark.parametrize("text", ["x +", ")]));"])
def test_a_short_suggestion_or_closers_alone_do_not_count(text):
    assert not is_right(text, text + "\n")


def test_indentation_saves_nothing():
    assert keystrokes("a\n        b") == 3
