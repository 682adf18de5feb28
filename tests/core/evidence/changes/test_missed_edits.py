"""A change that makes one edit in several places, and misses the last."""

import pytest

from support.changes import committed, lay, report_of


def calls(*verified):
    return "import os\n\n" + "".join(f"os.getenv('{n}', '{value}')\n" for n, value in enumerate(verified))


def suspects(root, before, after):
    lay(committed(root, before), after)
    report = report_of(root)
    assert not report.flagged
    return [(file.location(line), one.message) for file, line in report.suspects for one in line.complaints]


def test_the_last_place_is_a_suspect_also_in_an_untouched_file(tmp_path):
    before = {"a.py": calls("staging", "staging", "staging"), "b.py": calls("staging")}
    wanted = "os.getenv('0', 'testing')"
    assert suspects(tmp_path, before, {"a.py": calls("testing", "testing", "testing")}) == [
        ("b.py:3", f"the change makes one edit in 3 places, but not here, where it gives `{wanted}`")
    ]


@pytest.mark.parametrize(("made", "left"), [(2, 1), (3, 2), (4, 0)])
def test_too_few_edits_or_too_many_places_left_tell_nothing(tmp_path, made, left):
    after = calls(*["testing"] * made, *["staging"] * left)
    assert suspects(tmp_path, {"a.py": calls(*["staging"] * (made + left))}, {"a.py": after}) == []
