"""Keys are grouped into edits as a person would see them."""

from itertools import pairwise

import pytest

from caveat.core.edits.history import LONGEST_TEXT, MOST_EDITS, History, Revision
from caveat.core.syntax.languages import named


def edits_of(*texts):
    history = History()
    for before, after in pairwise(texts):
        history.record(Revision("a.py", named("python"), before, after))
    return [(edit.row, "\n".join(edit.old), "\n".join(edit.new)) for edit in history.edits]


@pytest.mark.parametrize(
    ("texts", "edits"),
    [
        (["old = 1\n", " = 1\n", "n = 1\n", "new = 1\n"], [(0, "old = 1", "new = 1")]),
        (["a\nz\n", "a\n\nz\n", "a\nb\nz\n", "a\nb\n\nz\n", "a\nb\nc\nz\n"], [(1, "", "b\nc")]),
        (["a\nold()\nz\n", "a\nz\n", "a\nnew()\nz\n"], [(1, "old()", "new()")]),
        (
            ["a = 1\nb = 1\n", "a = 1\nb = 2\n", "a = 3\nb = 2\n"],
            [(1, "b = 1", "b = 2"), (0, "a = 1", "a = 3")],
        ),
        (["a\n-\nb\n", "a1\n-\nb1\n", "a12\n-\nb12\n"], [(0, "a", "a12"), (2, "b", "b12")]),
        (["a\n-\nb\n", "a\n-\nc\n", "new\na\n-\nc\n"], [(3, "b", "c"), (0, "", "new")]),
        (["a\n-\nb\n", "x\n-\nb\n", "x\n-\ny\n", "x\n-\nb\n", "a\n-\nb\n"], []),
    ],
    ids=["a word", "new lines", "a line again", "two places", "two cursors", "a shifted row", "undone"],
)
def test_grouping(texts, edits):
    assert edits_of(*texts) == edits


def test_a_hunk_gives_an_edit_for_each_line_that_is_changed_in_place():
    found = edits_of("load(first)\nload(second)\n", "read(first)\n# Then\nread(second)\n")
    assert found == [
        (0, "load(first)", "read(first)"),
        (1, "", "# Then"),
        (2, "load(second)", "read(second)"),
    ]


def test_limits():
    assert (
        edits_of("a\n" * 300, "b\n" * 300)
        == edits_of("a" * LONGEST_TEXT + "\nb", "a" * LONGEST_TEXT + "\nc")
        == []
    )
    texts = ("new\n-\n" * count + "old\n-\n" * (60 - count) for count in range(60))
    assert len(edits_of(*texts)) == MOST_EDITS
