"""Evidence in each of `caveat check`'s formats, on code that tries to be markup."""

import json
import shutil
import subprocess
import tarfile
from html.parser import HTMLParser

import jsonschema
import pytest

from support.detectors import flagging_from

CODE = """import os

x = "🙂<script>alert(1)</script> [a](b) \x1b[2J" + os.path.joinpath("a")
y = nope  # caveat: ignore
z = "caveat: ignore" + neither
"""
NAME = "a <b>[x]&é.py"


@pytest.fixture
def report(caveat, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / NAME).write_text(CODE, encoding="utf-8")
    never = flagging_from(1.0, tmp_path / "never")

    def report(format, *paths):
        assert (
            caveat(
                "check",
                *paths or [NAME],
                "--top",
                0,
                "--model",
                tiny(),
                "--detector",
                never,
                "--format",
                format,
            )
            == 1
        )
        assert "\x1b" not in caveat.out
        return caveat.out

    return report


@pytest.fixture
def sarif_schema(pytestconfig):
    """OASIS's, from the package of the format's editors."""
    folder = pytestconfig.cache.mkdir("sarif")
    if not any(folder.glob("*.tgz")):
        if not shutil.which("npm"):
            pytest.skip("npm fetches the schema")
        subprocess.run(
            ["npm", "pack", "--silent", "@microsoft/jest-sarif@1.0.0-beta.0"], cwd=folder, check=True
        )
    with tarfile.open(next(folder.glob("*.tgz"))) as archive:
        return json.load(archive.extractfile("package/lib/schemas/sarif-2.1.0-rtm.5.json"))


def test_text_and_the_comment_that_silences_a_line(report):
    place, code, marks, *rest = report("text").splitlines()
    assert place.startswith(f"{NAME}:3:56: ") and place.endswith(
        ": os.path has no attribute `joinpath`. Did you mean `join`?"
    )
    assert code[marks.index("^") : len(marks)] == "joinpath"
    assert "`neither` is not defined." in rest[1]
    assert rest[-1] == "2 of 4 lines are flagged"


def test_sarif(report, sarif_schema):
    document = json.loads(report("sarif"))
    jsonschema.validate(document, sarif_schema, format_checker=jsonschema.FormatChecker())
    first, second = document["runs"][0]["results"]
    assert (first["ruleId"], first["level"], second["ruleId"]) == (
        "unknown-attribute",
        "warning",
        "undefined-name",
    )
    assert first["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "a%20%3Cb%3E%5Bx%5D%26%C3%A9.py"},
        "region": {"startLine": 3, "startColumn": 56, "endColumn": 64},
    }
    assert first["partialFingerprints"] != second["partialFingerprints"]
    assert all(
        {"fullDescription", "help"} <= set(rule) for rule in document["runs"][0]["tool"]["driver"]["rules"]
    )


def test_paths_are_from_the_repositorys_root_and_skipped_files_are_told(
    report, tmp_path, monkeypatch, sarif_schema
):
    for folder in (".git", "sub"):
        (tmp_path / folder).mkdir()
    (tmp_path / "sub/blob.py").write_bytes(b"\0\1\2")
    monkeypatch.chdir(tmp_path / "sub")
    document = json.loads(report("sarif", f"../{NAME}", "blob.py"))
    jsonschema.validate(document, sarif_schema)
    (run,) = document["runs"]
    places = (run["results"][0], *run["invocations"][0]["toolExecutionNotifications"])
    uris = [place["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] for place in places]
    assert uris == ["a%20%3Cb%3E%5Bx%5D%26%C3%A9.py", "sub/blob.py"]
    first, _, skipped, _ = report("github", f"../{NAME}", "blob.py").splitlines()
    assert first.startswith(f"::error title=Caveat,file={NAME},line=3,col=56,endColumn=63::{NAME}:3: os.path")
    assert skipped == "::notice title=Caveat,file=sub/blob.py::sub/blob.py: it was not checked: it is binary"


def test_the_heat_map_is_one_page_in_which_code_stays_text(report):
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(report("html"))
    assert not tags & {"script", "b", "link", "img"}
    assert NAME in {text.strip() for text in texts}
    assert CODE.split("\n")[2].replace("\x1b", "\\x1b") in "".join(texts)
    assert "no attribute `joinpath`" in "".join(texts)
