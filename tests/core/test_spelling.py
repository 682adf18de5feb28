import pytest

from caveat.core.spelling import misspelt, related_names

NAMES = [
    "encode",
    "set_name",
    "basename",
    "join",
    "get_user",
    "timestamp",
    "receive",
    "remove",
    "loads",
    "loader",
]


@pytest.mark.parametrize(
    ("invented", "meant"),
    [
        ("basenam", "basename"),
        ("recieve", "receive"),
        ("getUser", "get_user"),
        ("joinpath", "join"),
        ("decode", ""),
        ("get_name", ""),
        ("remove_all", ""),
        ("created_at", ""),
        ("loade", ""),  # It could be either of two.
    ],
)
def test_spelling_alone_gives_a_hint_only_for_a_slip(invented, meant):
    assert misspelt(invented, [*NAMES, "load"]) == meant


def test_the_model_may_choose_only_a_related_name():
    assert (related_names("decode", NAMES), related_names("remove_all", NAMES)) == ([], ["remove"])
