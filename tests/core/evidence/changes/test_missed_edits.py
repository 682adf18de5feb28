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


@pytest.mark.parametrize(("use", "places"), [("print(sep)", []), ("print(1)  # no sep", ["d.py:1"])])
def test_an_import_that_the_others_drop_is_no_suspect_where_it_is_still_used(tmp_path, use, places):
    before = {f"{name}.py": "from os import name, sep\n\nprint(name)\n" for name in "abc"}
    after = dict.fromkeys(before, "from os import name\n\nprint(name)\n")
    before["d.py"] = f"from os import name, sep\n\n{use}\n"
    assert [place for place, _ in suspects(tmp_path, before, after)] == places


@pytest.mark.parametrize(("last", "places"), [("req: 1", []), ("req", ["b.py:2"])])
def test_an_edit_that_would_break_the_syntax_is_no_suspect(tmp_path, last, places):
    before = {"a.py": "req = 1\n" + "a = print({ req })\n" * 3, "b.py": f"req = 1\na = print({{ {last} }})\n"}
    after = {"a.py": "req = 1\n" + "a = repr(req)\n" * 3}
    assert [place for place, _ in suspects(tmp_path, before, after)] == places
