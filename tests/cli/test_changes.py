"""`caveat check` on folders, patches and uncommitted changes."""

import io
import json
import os
import random
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from caveat.core.checking import changes, patched, targets
from support.detectors import flagging_from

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


def lines_of(selection):
    loaded = (load() for load in selection.loaders)
    return {
        str(file.path): {file.position(row)["line"]: file.text.split("\n")[row] for row in file.rows}
        for file in loaded
    }


def added(patch="", *within):
    paths = list(map(Path, within))
    return lines_of(patched.in_patch(patch, paths, ()) if patch else changes.in_git(paths, ()))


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


def test_uncommitted_changes(changed, monkeypatch):
    assert added() == changed
    assert [(gap.path, gap.reason) for gap in changes.in_git([], ()).unchecked] == [
        ("blob.py", "it is binary")
    ]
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


@pytest.mark.parametrize("flags", [(), ("--binary",), ("--no-prefix",), ("-U0",), ("--color=always",)])
def test_a_patch_that_is_applied_or_not_or_of_files_that_are_not_there(changed, tmp_path, monkeypatch, flags):
    git("add", ".")
    (patch := tmp_path / "change.patch").write_bytes(git("diff", "--cached", "-M", *flags))
    for state in ("applied", "not applied"):
        assert added(str(patch)) == changed, state
        first = patched.in_patch(str(patch), [], ()).loaders[0]()
        assert (first.text.rstrip(), first.earlier.rstrip()) == (NEW, OLD.rstrip())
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
    assert patched.in_patch("p", [], ()).loaders[0]().text == "a = 1"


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
        return [load().path.as_posix() for load in targets.in_paths([Path(folder)], exclude).loaders]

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


def notebook(*cells):
    listed = [
        {"cell_type": kind, "source": text.splitlines(keepends=True), "outputs": ["x" * 20_000]}
        for kind, text in cells
    ]
    return json.dumps({"cells": listed, "nbformat": 4}, indent=1)


@pytest.fixture
def flagged(caveat, tiny, tmp_path):
    """The places of the lines that have evidence."""
    never = flagging_from(1.0, tmp_path / "never")

    def flagged(*arguments):
        status = caveat("check", *arguments, "--model", tiny(), "--detector", never, "--json")
        assert status in (0, 1), caveat.err
        lines = ((file["path"], line) for file in json.loads(caveat.out)["files"] for line in file["lines"])
        places = [
            (path, *[line[key] for key in ("cell", "line") if key in line])
            for path, line in lines
            if line["flagged"]
        ]
        assert status == bool(places)
        return places

    return flagged


def test_scripts_notebooks_and_packages_with_secret_names_are_found(flagged, caveat):
    cells = [("code", "import os\n%time a = 1"), ("markdown", "nope"), ("code", "print(a)\nos.sep")]
    write({"a.ipynb": notebook(*cells)})
    git("add", "."), git("commit", "-qm", "Begin")
    write(
        {
            "a.ipynb": notebook(*cells[:2], ("code", "print(a)\nos.nope\nos.sep")),
            "tool": "#!/usr/bin/env python3\nnope()\n",
            "credentials/load.py": "nope()\n",
            "page.vue": "<script>let a = 1</script>\n",
            "env/pyvenv.cfg": "",
            "env/bin/activate_this.py": "nope()\n",
        }
    )
    expected = [("a.ipynb", 3, 2), ("credentials/load.py", 1), ("tool", 2)]
    assert flagged("--diff", "--exclude", "project") == expected
    document = json.loads(caveat.out)
    assert [len(file["lines"]) for file in document["files"]] == [1, 1, 1, 1]
    assert [(gap["path"], gap["what"]) for gap in document["unchecked"]] == [("page.vue", "names")]
    git("add", "a.ipynb", "tool", "credentials")
    write({"p": git("diff", "--cached")})
    assert (
        flagged("--staged") == flagged("--diff", "p") == flagged("a.ipynb", "credentials", "tool") == expected
    )
    assert caveat.json("label", "a.ipynb", "a.ipynb")["lines"][-1] == {
        "cell": 3,
        "line": 3,
        "text": "os.sep",
        "hallucinated": False,
    }


def test_what_is_staged_and_what_a_revision_lacks(flagged, caveat):
    write({"a.py": "a = 1\n", "lib.py": ""})
    git("add", "."), git("commit", "-qm", "Begin")
    write({"a.py": "a = 1\nfirst()\n"})
    git("commit", "-qam", "More")
    write(
        {"a.py": "a = 1\nfirst()\nimport lib\nlib.new(), second()\nlib.new()\n", "lib.py": "def new(): ...\n"}
    )
    git("add", ".")
    write({"a.py": "a = 1\nfirst()\n", "lib.py": ""})
    assert flagged("--staged") == [("a.py", 4)]
    assert (flagged("--diff"), flagged("--base", "HEAD~")) == ([], [("a.py", 2)])
    write({"a.py": "a = 1\n"})
    assert (flagged("--base", "HEAD~"), flagged("--base", "HEAD~", "--head", "HEAD")) == ([], [("a.py", 2)])
    assert "--head needs --base" in caveat.refusal("check", "--head", "HEAD")
    assert "no revision --output=x" in caveat.refusal("check", "--base=--output=x")


def test_a_file_that_the_change_breaks_has_records_in_every_format(flagged, caveat, tiny):
    write({"lib.py": "def old(): ...\n", "a.py": "import lib\nlib.old()\nlib.old()  # caveat: ignore\n"})
    git("add", "."), git("commit", "-qm", "Begin")
    write({"lib.py": ""})
    assert flagged("--diff") == [("a.py", 2)]
    message = "lib has no attribute 'old', since the edit at lib.py:1"
    assert json.loads(caveat.out)["files"][0]["lines"][0]["evidence"] == [
        {"kind": "unknown-attribute", "message": message}
    ]
    for form in ("text", "sarif", "html", "github"):
        assert caveat("check", "--diff", "--model", tiny(), "--format", form) == 1
        assert "since the edit at lib.py:1" in caveat.out.replace("\n", "")
    assert "::a.py:2: lib has" in caveat.out


def test_of_like_edits_the_one_in_the_findings_own_file_is_the_cause(flagged, caveat):
    write(dict.fromkeys(("a.py", "b.py"), "from math import floor\n\n\nprint(floor(1.5))\n"))
    git("add", "."), git("commit", "-qm", "Begin")
    write(dict.fromkeys(("a.py", "b.py"), "\n\nprint(floor(1.5))\n"))
    assert flagged("--diff") == [("a.py", 3), ("b.py", 3)]
    files = json.loads(caveat.out)["files"]
    assert [file["lines"][0]["evidence"][0]["message"] for file in files] == [
        f"'floor' is not defined, since the edit at {name}:1" for name in ("a.py", "b.py")
    ]


def test_pre_commit_with_all_files_and_with_a_range(flagged, monkeypatch):
    for text in ("first()\n", "first()\nsecond()\n"):
        write({"a.py": text, "notes.md": "text\n"})
        git("add", "."), git("commit", "-qm", "More")
    assert flagged("--pre-commit", "a.py", "notes.md") == [("a.py", 1), ("a.py", 2)]
    monkeypatch.setenv("PRE_COMMIT_FROM_REF", "HEAD~")
    monkeypatch.setenv("PRE_COMMIT_TO_REF", "HEAD")
    assert flagged("--pre-commit", "a.py") == [("a.py", 2)]


def test_in_the_hook_of_a_linked_worktree(tmp_path, monkeypatch):
    write({"pkg/m.py": OLD})
    git("add", "."), git("commit", "-qm", "Begin"), git("worktree", "add", "../linked")
    monkeypatch.chdir(tmp_path / "linked")
    write({"pkg/m.py": NEW})
    git("add", ".")
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "project/.git/worktrees/linked"))
    assert lines_of(changes.for_pre_commit([Path("pkg/m.py")], ())) == {"pkg/m.py": ADDED}


def test_a_clean_merge_has_nothing_to_check(caveat):
    write({"p": f"commit {'a1' * 20}\nMerge: 1234567 89abcde\nAuthor: A <a@example.org>\n\n    Merge\n"})
    assert caveat("check", "--diff", "p") == 0


NAMES = (
    "a.py",
    "sub/b.py",
    "sub/deep/c d.js",
    "é.py",
    "-x.py",
    'q"uote.go',
    "tab\t.py",
    "tool",
    ".aws/s.py",
    "[x].rb",
)


@pytest.mark.parametrize("seed", range(12))
def test_every_changed_line_of_code_is_checked_or_named(seed, tmp_path, monkeypatch):
    rng, counter = random.Random(seed), iter(range(10**6))

    def edit(name):
        lines = Path(name).read_text().splitlines() if Path(name).exists() else ["#!/usr/bin/env python3"]
        for _ in range(rng.randint(1, 4)):
            lines.insert(rng.randint(1, len(lines)), f"value_{next(counter)} = 1")
        write({name: "\n".join(lines) + rng.choice(["\n", "", "\n" + "x" * 11_000 * (rng.random() < 0.2)])})

    def values():
        paths = (path for path in Path().rglob("*") if path.is_file() and ".git" not in path.parts)
        return {
            (path.resolve(), value) for path in paths for value in re.findall(r"value_\d+", path.read_text())
        }

    for name in rng.sample(NAMES, 5):
        edit(name)
    if seed % 3 == 0:
        edit("module/m.py")
        (
            git("-C", "module", "init", "-q"),
            git("-C", "module", "add", "."),
            git("-C", "module", "commit", "-qm", "In"),
        )
    committed = set()
    if seed % 6 != 5:
        git("add", "."), git("commit", "-qm", "Begin")
        committed = {value for _, value in values()}
    if seed % 3 == 1:
        git("worktree", "add", "../linked")
        monkeypatch.chdir(tmp_path / "linked")
    for step in rng.choices(["edit", "stage", "rename", "remove"], [5, 3, 2, 1], k=10):
        name = rng.choice([*NAMES, "module/m.py"])
        if step == "edit" or not Path(name).exists():
            edit(name)
        elif step == "stage":
            git("--literal-pathspecs", "add", "--", "module" if name.startswith("module") else name)
        elif step == "rename":
            Path(name).rename(Path(name).with_stem(f"moved{next(counter)}"))
            git("add", "--all") if rng.random() < 0.5 else None
        else:
            Path(name).unlink()
    wanted = {(path, value) for path, value in values() if value not in committed}
    monkeypatch.chdir(rng.choice([".", *filter(os.path.isdir, ["sub", "sub/deep"])]))
    selection = changes.in_git([], ())
    checked = {
        (Path(name).resolve(), text.split()[0])
        for name, lines in lines_of(selection).items()
        for text in lines.values()
        if text
    }
    named = [Path(gap.path).resolve() for gap in selection.unchecked]
    assert wanted and not {
        (path, value) for path, value in wanted - checked if not any(map(path.is_relative_to, named))
    }
