import os
import subprocess

import pytest

PATH = os.environ["PATH"]


@pytest.fixture(autouse=True)
def no_toolchain(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "/nowhere")


def test_it_reports_what_is_loaded(caveat, tiny):
    report = caveat.json("doctor", "--model", tiny("qwen"))
    assert report["model"]["loaded"]
    assert report["model"]["fills_in_the_middle"]
    assert report["detector"] == {"name": "generic", "reads_hidden_states": False}
    assert report["speed"]["decode_tokens_per_second"] > 0
    assert len(report["grammars"]) == 8
    assert report["checkers"]["python"] == {"checker": "pyrefly", "works": True, "advice": ""}
    assert report["checkers"]["go"]["advice"].startswith("go was not found: install Go")


def test_it_says_what_is_missing_and_downloads_nothing(caveat):
    assert caveat("doctor", "--model", "no/such") == 0
    assert "! no/such is not on this machine" in caveat.out


def test_it_names_a_language_of_this_project_that_it_cannot_check(caveat, tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", PATH)
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / "shelf.rb").write_text("puts 1\n")
    monkeypatch.chdir(tmp_path)
    (problem,) = caveat.json("doctor", "--model", tiny())["problems"]
    assert problem.startswith("names are not checked in this project's ruby files")
