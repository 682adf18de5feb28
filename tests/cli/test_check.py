import json

import pytest

from support.detectors import flagging_from

CODE = 'import os\n\n\ndef join(root, name):\n    """Größe."""\n    # note\n'
CODE += '    return os.path.join(root, "\x1b[2J")\n'


@pytest.fixture
def check(caveat, tiny):
    def check(*arguments):
        assert caveat("check", *arguments, "--model", tiny(), "--format", "json") in (0, 1), caveat.err
        return json.loads(caveat.out)

    return check


def test_each_line_of_code_has_a_record_however_the_file_was_saved(check, tmp_path):
    paths = [tmp_path / f"{name}.py" for name in ("utf-8", "utf-8-sig", "utf-16", "latin-1")]
    for path in paths:
        path.write_bytes((CODE if path.stem == "utf-8" else CODE.replace("\n", "\r\n")).encode(path.stem))
    document = check(*paths)
    assert (document["detector"], [file["path"] for file in document["files"]]) == (
        "generic-review",
        list(map(str, paths)),
    )
    clean, *others = (file["lines"] for file in document["files"])
    assert [(line["line"], line["text"]) for line in clean] == [
        (n, CODE.split("\n")[n - 1]) for n in (1, 4, 7)
    ]
    assert set(clean[0]) == {
        "line",
        "text",
        "risk",
        "flagged",
        "probability",
        "belief",
        "verdict",
        "evidence",
        "defect_risk",
        "span",
    }
    for lines in others:
        assert [line["text"] for line in lines] == [line["text"] for line in clean]
        assert [line["risk"] for line in lines] == pytest.approx([line["risk"] for line in clean], abs=0.01)


def test_long_files_long_lines_and_empty_files(caveat, tiny, tmp_path):
    (tmp_path / "long.py").write_text(
        "".join(f"a{n} = {n}\n" for n in range(300)) + f"b = {list(range(1500))}\nc = 1"
    )
    (tmp_path / "empty.py").touch()
    assert caveat(
        "check", tmp_path / "long.py", tmp_path / "empty.py", "--json", "--model", tiny("gpt2")
    ) in (0, 1)
    long, empty = json.loads(caveat.out)["files"]
    assert ([line["line"] for line in long["lines"]], empty["lines"]) == (list(range(1, 303)), [])


def test_the_status_says_whether_a_line_is_flagged_and_code_stays_text(caveat, tiny, tmp_path):
    (tmp_path / "a.py").write_text(CODE)
    command = "check", tmp_path / "a.py", "--model", tiny(), "--detector"
    assert caveat(*command, flagging_from(1.0, tmp_path / "never")) == 0
    assert caveat.out == "0 of 3 lines are flagged\n"
    assert caveat(*command, flagging_from(0.0, tmp_path / "always")) == 1
    assert f"{tmp_path / 'a.py'}:7:" in caveat.out
    assert 'return os.path.join(root, "\\x1b[2J")' in caveat.out


def test_what_cannot_be_checked(check, caveat, tiny, tmp_path):
    for name, data in {"a.py": b"a = 1\n", "blob.py": b"\0\1\2\3\0", ".env": b"KEY=1\n"}.items():
        (tmp_path / name).write_bytes(data)
    assert len(check(tmp_path / "a.py", tmp_path / "blob.py", tmp_path / ".env")["files"]) == 1
    assert "it is binary" in caveat.err
    assert "may hold secrets" in caveat.refusal("check", tmp_path / ".env")
    assert "cannot read" in caveat.refusal("check", tmp_path / "a.py", tmp_path / "gone.py")
    for command, detector in (("check", "generic"), ("complete", "generic-review")):
        assert "has the role" in caveat.refusal(
            command, tmp_path / "a.py", "--model", tiny(), "--detector", detector
        )
