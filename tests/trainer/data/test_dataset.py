"""Opening a stored data set."""

import json

import pytest

from caveat.trainer.data.dataset import read_rows


@pytest.mark.real
def test_a_data_set_as_people_save_it_and_break_it(caveat, dataset):
    clean, path = list(read_rows(dataset, "test")), dataset / "test.jsonl"
    text = path.read_text()
    for encoding in ("utf-8-sig", "utf-16"):
        path.write_bytes((text + "\n").replace("\n", "\r\n").encode(encoding))
        assert list(read_rows(dataset, "test")) == clean
    path.write_text('\n{"id": "a"}\n')
    assert "test.jsonl, line 2, lacks the field 'path'" in caveat.refusal("train", dataset)
    row = json.loads(text.splitlines()[0])
    for change, cause in (
        ({"text": None}, "null stands where a string should"),
        ({"text": ""}, "outside its text"),
        ({"samples": [sample | {"votes": [[0.5]]} for sample in row["samples"]]}, "votes that do not fit"),
        (
            {
                "id": "new",
                "samples": [sample | {"tokens": [10**6], "votes": []} for sample in row["samples"]],
            },
            "has no token 1000000",
        ),
    ):
        path.write_text(json.dumps(row | change))
        assert cause in caveat.refusal("train", dataset)
    manifest = json.loads((dataset / "manifest.json").read_text())
    for change, cause in (
        ({"format": 4}, "newer Caveat"),
        ({"layout": "project-99"}, "layout project-99, which needs a newer Caveat"),
        ({"format": "one"}, 'its format is "one", not a whole number'),
        ({"model": None}, "unfinished"),
        ({"splits": {}}, "both kinds"),
    ):
        (dataset / "manifest.json").write_text(json.dumps(dict(reversed((manifest | change).items()))))
        assert cause in caveat.refusal("train", dataset)
