import pytest


@pytest.fixture
def files(tmp_path):
    (tmp_path / "ours.txt").write_bytes(
        "def f(é):\r\n    # note\r\n    b = é\r\n    return -b\r\n".encode("utf-8-sig")
    )
    (tmp_path / "theirs.py").write_text("def f(x):\n    y = x\n    return y\n")
    return tmp_path / "ours.txt", tmp_path / "theirs.py"


def test_label(caveat, files):
    assert caveat.json("label", *files) == {
        "lines": [
            {"line": 1, "text": "def f(é):", "hallucinated": False},
            {"line": 3, "text": "    b = é", "hallucinated": False},
            {"line": 4, "text": "    return -b", "hallucinated": True},
        ]
    }
    assert caveat("label", *files, "--raw") == 0
    assert caveat.out.endswith("3 of 3 lines are hallucinated\n")


def test_bad_input(caveat, files):
    assert "cannot read gone.py" in caveat.refusal("label", files[0], "gone.py")
    files[0].write_text("a\n" * 20_001)
    assert "over 20,000 lines" in caveat.refusal("label", *files)


def test_deep_nesting_is_no_trouble(caveat, files):
    files[1].write_text("x = " + "[\n" * 5000 + "]\n" * 5000)
    assert not any(line["hallucinated"] for line in caveat.json("label", files[1], files[1])["lines"])
