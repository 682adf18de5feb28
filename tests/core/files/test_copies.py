"""Caveat's copies of the user's code are private, and go when a file is excluded."""

import os

import pytest

from caveat.core.context.index import IndexKey, segments_of
from caveat.core.files.copies import datasets_folder, forget_excluded, indexes_folder
from caveat.core.files.policy import Policy
from caveat.trainer.runtime.runner import Runner
from caveat.trainer.sources.dispatch import Selection, prepared
from support.repositories import repository, write
from support.shelves import write_shelves

MARKER = b"JarShelf"


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("CAVEAT_CACHE", str(tmp_path / "cache"))
    root = write_shelves(repository(tmp_path / "project"))
    write(root, {path.name: path.read_text() * 3 for path in root.glob("*.py")})
    return root


def build(root, exclude=(), output=None):
    segments_of(IndexKey(root, "python", exclude), pytest.fail)
    runner = Runner("", pytest.fail)
    with prepared(root, Selection(role="defect", exclude=exclude), runner, output) as dataset:
        write(dataset, {"cache/features": b"".join(path.read_bytes() for path in dataset.glob("*.jsonl"))})


def holders(*folders):
    """Which of the folders hold the marker. By default, those of the indexes and the data sets."""
    return [
        folder.name
        for folder in folders or (indexes_folder(), datasets_folder())
        if any(path.is_file() and MARKER in path.read_bytes() for path in folder.rglob("*"))
    ]


@pytest.mark.parametrize(
    "rule",
    [{"caveat.toml": 'exclude = ["*jar_*"]'}, {".gitignore": "*jar_*"}, {".git/info/exclude": "*jar_*"}],
)
def test_copies_go_once_a_file_is_excluded_or_ignored(root, rule):
    build(root)
    write(root, {"caveat.toml": 'exclude = ["other.py"]'})
    forget_excluded(pytest.fail)
    assert holders() == ["indexes", "datasets"]
    write(root, rule)
    forget_excluded(pytest.fail)
    assert holders() == []


def test_any_command_looks_after_them(root, caveat):
    build(root)
    write(root, {"caveat.toml": 'exclude = ["*jar_*"]'})
    assert caveat("stats") == 0
    assert holders() == []


def test_an_editors_globs_count_in_its_own_workspace(root, tmp_path):
    build(root)
    forget_excluded(pytest.fail, Policy(("*jar_*",), tmp_path / "elsewhere"))
    assert holders() == ["indexes", "datasets"]
    forget_excluded(pytest.fail, Policy(("*jar_*",), root))
    assert holders() == []


def test_a_slip_in_the_settings_deletes_nothing(root):
    build(root)
    write(root, {"caveat.toml": "exclude = [jar_shelf.py"})
    forget_excluded(pytest.fail)
    assert holders() == ["indexes", "datasets"]


def test_a_data_set_in_the_users_folder_stays_until_it_is_built_again(root, tmp_path):
    build(root, output=(output := tmp_path / "mine"))
    write(output, {"cache/earlier": MARKER})
    write(root, {"caveat.toml": 'exclude = ["*jar_*"]'})
    forget_excluded(pytest.fail)
    assert holders(output) == ["mine"]
    build(root, output=output)
    assert holders(output) == []


def test_a_flag_takes_the_file_out_of_the_copies_that_it_is_given_for(root):
    build(root)
    build(root, ("*jar_*",))
    assert holders() == []


def test_an_index_that_does_not_say_what_it_holds_goes(root):
    write(indexes_folder(), {"0123/segment.npy": MARKER})
    forget_excluded(pytest.fail)
    assert holders() == []


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
@pytest.mark.parametrize(("stranger", "mode"), [({}, 0o700), ({"notes.txt": ""}, 0o755)])
def test_folders_that_were_open_are_closed_unless_they_hold_other_things(home, stranger, mode):
    write(home, {"datasets/0123/train.jsonl": "", "stats.json": ""} | stranger)
    for folder in (home, home / "datasets"):
        folder.chmod(0o755)
    forget_excluded(pytest.fail)
    assert [folder.stat().st_mode & 0o777 for folder in (home, home / "datasets")] == [mode, 0o700]
