"""Which files, splits and cut points a folder gives."""

import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from caveat.core.context.ngrams import look_up
from caveat.core.pipelines.windows import Windows
from caveat.core.prompt.layouts import LAYOUTS, PROJECT
from caveat.core.requests import Request, Scope
from caveat.trainer.sources.code.folder import source_files
from caveat.trainer.sources.code.plan import plan

LIBRARY = Path(shutil.__file__).parent


def write(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"name = {name!r}\n")


def test_ignored_hidden_vendored_and_excluded_files_are_left_out(tmp_path):
    kept = ["a.py", "src/b.ts", "src/made/kept.go"]
    write(
        tmp_path,
        [*kept, "made/c.py", "src/d.gen.ts", ".venv/e.py", "node_modules/f.js", "g.md", "private/h.py"],
    )
    (tmp_path / ".gitignore").write_bytes(b"\xef\xbb\xbf/made/\r\n")
    (tmp_path / "src" / ".gitignore").write_text("*.gen.ts\n")
    assert sorted(file.name for file in source_files(tmp_path, ["private/"])) == kept


def test_a_package_stays_in_one_split_and_each_language_is_in_each(tmp_path):
    write(
        tmp_path,
        [f"{kind}{number}/{file}.{kind}" for kind in ("py", "go") for number in range(10) for file in "ab"],
    )
    groups = {(file.group, file.split) for file in source_files(tmp_path)}
    assert len(groups) == 20
    assert Counter(split for group, split in groups if "go" in group) == {
        "train": 7,
        "validation": 1,
        "test": 2,
    }


@pytest.fixture
def code(tmp_path):
    for name in ("netrc.py", "cmd.py", "wave.py", "shlex.py"):
        shutil.copy(LIBRARY / name, tmp_path)
    return tmp_path


def test_training_sees_the_window_that_the_editor_would(code):
    compared = 0
    for passage in plan(code, 1500, (), pytest.fail):
        windows, text = Windows(), (code / passage.path).read_text()
        shift = text.index(passage.text[-900:]) - max(len(passage.text) - 900, 0)
        scope = Scope(str(code / passage.path), str(code), indexed=True)
        for cut in passage.cuts[:1] if passage.snippets else ():
            typed = text[: cut.offset + shift]
            request = Request(typed + cut.right + passage.below, len(typed), passage.language, scope=scope)
            ours, theirs = passage.window(cut), windows.at(request, LAYOUTS[PROJECT], None)
            assert (ours.before, ours.snippets) == (theirs.before, theirs.snippets)
            assert text.startswith(cut.reference, len(typed))
            compared += 1
    assert compared > 10


def test_what_the_author_wrote_from_the_cursor_on_is_withheld(tmp_path):
    for name in "abc":
        lines = (f"def {name}_step_{n}(state):\n    return state.only_{name}{n:03}\n" for n in range(60))
        (tmp_path / f"{name}.py").write_text("".join(lines))
    for passage in plan(tmp_path, 400, (), pytest.fail):
        for cut in passage.cuts[::5]:
            window, wanted = passage.window(cut), re.findall(r"only_\w+", passage.text[cut.offset :])
            assert not any(name in str((window.before, window.after, window.snippets)) for name in wanted)
            for name in wanted:
                for found in look_up(f"state.{name[:-1]}".encode(), window.sources):
                    endings = [ending for ending, _ in found.endings] + [
                        m.following[:1] for m in found.matches
                    ]
                    assert name[-1].encode() not in endings


def test_crlf_copies_and_binary_files_change_nothing(code):
    clean = {(passage.text, passage.cuts) for passage in plan(code, 10_000, (), pytest.fail)}
    (code / "cmd.py").write_bytes((code / "cmd.py").read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    shutil.copy(code / "wave.py", code / "copy.py")
    (code / "blob.c").write_bytes(b"\0\1\2\3\0")
    skipped = []
    assert {(passage.text, passage.cuts) for passage in plan(code, 10_000, (), skipped.append)} == clean
    assert skipped == [f"{code / 'blob.c'} is skipped: it is binary"]


def test_what_cannot_work_is_refused_before_the_model_loads(caveat, tmp_path):
    def refusal(source):
        return caveat.refusal("train", source, "--model", "/no/model")

    assert "does not exist" in refusal(tmp_path / "gone")
    assert "holds no Python" in refusal(tmp_path)
    write(tmp_path, ["a.py", "b.py", "c.py"])
    assert "too little code" in refusal(tmp_path)
    assert "has no rows of" in refusal(tmp_path / "a.py")
    assert "--written-by is for a table" in caveat.refusal("train", tmp_path, "--written-by", "a")
    assert "too few rows" in caveat.refusal("train", tmp_path, "--role", "defect")
    assert "is not empty" in caveat.refusal("dataset", LIBRARY, "-o", tmp_path)
