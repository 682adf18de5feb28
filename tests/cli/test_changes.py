"""`caveat check` on folders, patches and uncommitted changes."""

import io
import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from caveat.cli import targets

OLD = "".join(f"keep_{n} = {n}\n" for n in range(12))
NEW = OLD.replace("keep_5 = 5\n", "keep_5 = 5\nadded = 'é'\n") + "last = 1"
ADDED = {7: "added = 'é'", 14: "last = 1"}
QUOTED = 'we"ird é b/x.py'


def git(*arguments):
    identity = "-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"
    return subprocess.run(["git", *identity, *arguments], check=True, capture_output=True).stdout


def write(files):
    for name, data in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(data if isinstance(data, bytes) else data.encode())


def added(patch="", *within):
    loaded = (load() for load in targets.in_changes(patch, [Path(one) for one in within], ()))
    return {str(one.path): {one.number(row): one.text.split("\n")[row] for row in one.rows} for one in loaded}


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    git("init", "--quiet")


@pytest.fixture
def changed():
    write(
        {
            "a.py": OLD,
            "old.py": OLD + "moved = 1\n",
            "gone.py": "x = 1\n",
            QUOTED: "y = 1\n",
            "blob.py": b"\0\1\2",
        }
    )
    git("add", "."), git("commit", "-qm", "Begin")
    git("mv", "old.py", "new name.py"), git("rm", "gone.py")
    write({"a.py": NEW, "new name.py": OLD + "moved = 2\n", QUOTED: "y = 1\nz = 2\n", "fresh.js": "let a\n"})
    write({"blob.py": b"\0\3\4", "notes.md": "text\n", ".env": "KEY=1\n"})
    return {"a.py": ADDED, "fresh.js": {1: "let a"}, "new name.py": {13: "moved = 2"}, QUOTED: {2: "z = 2"}}


def test_uncommitted_changes(changed, capsys, monkeypatch):
    assert added() == changed
    assert "blob.py is skipped: it is binary" in capsys.readouterr().err
    assert added("", "a.py") == {"a.py": ADDED}
    monkeypatch.chdir(Path(QUOTED).parent)
    assert added()["../a.py"] == ADDED


def test_before_the_first_commit_every_line_is_new():
    write({"a.py": "a = 1\n", "b.py": "b = 1\n", ".gitignore": "b.py\n"})
    assert added() == {"a.py": {1: "a = 1"}}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_saving_a_file_another_way_changes_no_line(changed, encoding):
    write({"a.py": NEW.replace("\n", "\r\n").encode(encoding)})
    assert added() == changed


@pytest.mark.parametrize("flags", [(), ("--binary",), ("--no-prefix",), ("-U0",)])
def test_a_patch_that_is_applied_or_not_or_of_files_that_are_not_there(changed, tmp_path, monkeypatch, flags):
    git("add", ".")
    (patch := tmp_path / "change.patch").write_bytes(git("diff", "--cached", "-M", *flags))
    for state in ("applied", "not applied"):
        assert added(str(patch)) == changed, state
        assert targets.in_changes(str(patch), [], ())[0]().text.rstrip() == NEW
        git("reset", "--hard")
    monkeypatch.chdir(tmp_path)
    assert added(str(patch)) == changed


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_a_patch_as_people_save_it(changed, encoding, end, monkeypatch):
    data = git("diff", "a.py").decode().replace("a.py\n", "a.py \n").replace("\n", end).encode(encoding)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert added("-") == {"a.py": ADDED}


def test_a_patch_cannot_have_a_file_outside_read(tmp_path):
    (tmp_path / "private.py").write_text("a = 1\nsecret = 2\n")
    write({"p": "--- a/../private.py\n+++ b/../private.py\n@@ -0,0 +1 @@\n+a = 1\n"})
    assert targets.in_changes("p", [], ())[0]().text == "a = 1"


def test_what_is_no_patch(caveat, tmp_path, monkeypatch):
    cases = {
        "x = 1\n": "is not a patch",
        "--- a\n+++ b\n@@ -1,3 +1,3 @@\n+a\n": "Hunk is shorter",
        "@@@ -1 -1 +1 @@@\n": "merge",
    }
    for text, cause in cases.items():
        write({"p": text})
        assert cause in caveat.refusal("check", "--diff", "p")
    assert "cannot read the patch" in caveat.refusal("check", "--diff", "missing")
    assert "give a PATH" in caveat.refusal("check")
    monkeypatch.chdir(tmp_path)
    assert "not a git repository" in caveat.refusal("check", "--diff")


def test_a_folder_is_walked_as_git_would():
    write(
        {
            ".gitignore": "\ufeff*_pb2.py\r\nbuild/\r\n[\r\n!\r\n",
            "src/.gitignore": "!keep_pb2.py\n/local.py\n",
            ".git/info/exclude": "mine.py",
        }
    )
    names = "a.py a_pb2.py keep_pb2.py local.py mine.py sub/local.py sub/b.rb build/c.py dist/d.js e.md"
    write({f"src/{name}": "a = 1\n" for name in names.split()})

    def found(folder, *exclude):
        return [load().path.as_posix() for load in targets.in_paths([Path(folder)], exclude)]

    assert found("src") == ["src/a.py", "src/keep_pb2.py", "src/sub/b.rb", "src/sub/local.py"]
    assert found(".", "sub/") == ["src/a.py", "src/keep_pb2.py"]
    assert found("src/build") == ["src/build/c.py"]


def test_the_hook_scores_the_added_lines_of_the_files_that_it_is_given(changed, caveat, tiny):
    hooks = (Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text()
    command = shlex.split(re.search(r"entry: caveat (.*)", hooks)[1])
    assert caveat(*command, "--model", tiny(), "--no-evidence", "--json", "a.py", "notes.md") in (0, 1)
    (file,) = json.loads(caveat.out)["files"]
    assert {line["line"]: line["text"] for line in file["lines"]} == ADDED
    assert caveat(*command, "--model", "/never/loaded", "notes.md") == 0
