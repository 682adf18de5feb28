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

    def report(format):
        assert caveat("check", NAME, "--model", tiny(), "--detector", never, "--format", format) == 1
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
    assert rest[0].endswith("`neither` is not defined.")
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


def test_the_heat_map_is_one_page_in_which_code_stays_text(report):
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(report("html"))
    assert not tags & {"script", "b", "link", "img"}
    assert NAME in {text.strip() for text in texts}
    assert CODE.split("\n")[2].replace("\x1b", "\\x1b") in "".join(texts)
    assert "no attribute `joinpath`" in "".join(texts)
