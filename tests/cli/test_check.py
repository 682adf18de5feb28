import json
import subprocess
import sys
from pathlib import Path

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
        "generic-defect",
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
        "suspect",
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
    command = "check", tmp_path / "a.py", "--model", tiny(), "--top", 0, "--detector"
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
    for command, detector in (
        ("check", "generic"),
        ("complete", Path(__file__).parents[1] / "stored" / "detector-2"),
    ):
        assert "has the role" in caveat.refusal(
            command, tmp_path / "a.py", "--model", tiny(), "--detector", detector
        )


def test_the_lines_most_worth_reading_and_what_was_not_checked(caveat, check, tiny, tmp_path):
    (path := tmp_path / "a.rb").write_text("".join(f"a{n} = f({n})\n" for n in range(6)))
    never = flagging_from(1.0, tmp_path / "never")
    document = check(path, "--top", 2, "--detector", never)
    riskiest = sorted(document["files"][0]["lines"], key=lambda line: -line["risk"])[:2]
    assert [line["line"] for line in document["top"]] == [line["line"] for line in riskiest]
    assert caveat("check", path, "--top", 2, "--detector", never, "--model", tiny()) == 0
    heading, first, _, _, gap, summary = caveat.out.splitlines()
    assert "most worth reading" in heading and first.endswith(riskiest[0]["text"])
    assert gap == f"{path}: names were not checked: there is no checker for ruby"
    assert summary == "0 of 6 lines are flagged; 1 file was not checked in full"


@pytest.mark.parametrize(("name", "heading"), [("caveat.toml", ""), ("pyproject.toml", "[tool.caveat]\r\n")])
def test_a_projects_settings(check, caveat, tmp_path, name, heading):
    for file in ("a.py", "made.py"):
        (tmp_path / file).write_text("nope()\n")
    (settings := tmp_path / name).write_text(
        f'\ufeff{heading}exclude = ["made.py"]\r\ncheckers.python = false\r\n'
    )
    document = check(tmp_path)
    assert [file["path"] for file in document["files"]] == [str(tmp_path / "a.py")]
    assert document["unchecked"][0]["reason"] == "the checker for python is turned off"
    refused = {
        'checkers.python = "./run-me"': "can only turn",
        'model = "./model"': "none of a project's settings",
        'exclude = ["!.env"]': "begins with !",
        "sensitivity = 3": "one of quiet",
        "sensitivity = ": "not valid TOML",
    }
    for text, cause in refused.items():
        settings.write_text(heading + text)
        assert cause in caveat.refusal("check", tmp_path / "a.py")


@pytest.mark.parametrize(
    ("output", "status", "said"), [("| true", 1, ""), ("> /dev/full", 2, "No space left")]
)
def test_a_closed_pipe_keeps_the_status_and_a_full_disk_is_one_line(tiny, tmp_path, output, status, said):
    (tmp_path / "a.py").write_text("nope()\n")
    command = (
        f"set -o pipefail; {sys.executable} -m caveat.cli check {tmp_path / 'a.py'} --model {tiny()} {output}"
    )
    done = subprocess.run(["bash", "-c", command], capture_output=True, text=True, check=False)
    assert (done.returncode, len(done.stderr.splitlines()), said in done.stderr) == (status, bool(said), True)
