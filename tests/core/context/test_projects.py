import os
import subprocess
import threading
import time

import pytest

from caveat.core.context import index, projects
from caveat.core.context.index import IndexKey
from caveat.core.context.projects import Projects
from caveat.core.requests import Scope
from caveat.core.syntax.languages import named

PYTHON = named("python")


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("CAVEAT_CACHE", str(tmp_path / "cache"))
    write(tmp_path / "project", {"app.py": "own = 1\n", "lib/a.py": "alpha = 1\n"})
    return tmp_path / "project"


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def shown(root, owner=None, wait=True, language=PYTHON, **scope):
    """The text of each file that a completion in app.py can draw on."""
    scope = Scope(str(root / "app.py"), str(root), **{"indexed": True} | scope)
    return {
        path: source.segment.read(extent.start, extent.stop).decode()
        for source in (owner or Projects(pytest.fail)).project(scope, language, wait)
        for path, extent in source.segment.extents.items()
        if extent not in source.hidden and extent
    }


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_only_the_projects_own_readable_code_of_that_language_is_indexed(root, tmp_path):
    left_out = (
        "ignored.py",
        "gen/x.py",
        "node_modules/x.py",
        ".venv/x.py",
        ".aws/x.py",
        ".ssh/x.py",
        "b.ts",
    )
    write(
        root, dict.fromkeys(left_out, "x = 1\n") | {".gitignore": "ignored.py\n", "../outside.py": "x = 1\n"}
    )
    write(root, {"blob.py": b"\0\1\0\0", "long.py": "x" * 20_000, "large.py": "x = 1\n" * 60_000})
    (root / "link.py").symlink_to(tmp_path / "outside.py")
    assert shown(root, exclude=("gen/",)) == {"lib/a.py": "alpha = 1\n"}
    assert list(shown(root, language=named("javascript"))) == ["b.ts"]
    assert shown(root, indexed=False) == {}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_is_indexed_alike_however_it_was_saved(root, encoding):
    write(root, {"lib/a.py": "café = 1\r\nb = 2\r\n".encode(encoding)})
    assert shown(root) == {"lib/a.py": "café = 1\nb = 2\n"}


def test_an_open_document_replaces_its_file(root):
    documents = (str(root / "lib/a.py"), "unsaved = 2\n"), (str(root / "new.py"), "new = 3\n")
    assert shown(root, documents=documents) == {"lib/a.py": "unsaved = 2\n", "new.py": "new = 3\n"}


def test_another_process_reuses_the_index_and_a_change_costs_one_segment(root, monkeypatch):
    monkeypatch.setattr(index, "_FILES_A_SEGMENT", 4)
    write(root, {f"m{n}.py": f"value = {n}\n" for n in range(40)})
    before, read, real = shown(root), [], index.read_source
    monkeypatch.setattr(index, "read_source", lambda path: read.append(path) or real(path))
    assert shown(root) == before
    assert read == []
    write(root, {"m7.py": "changed = True\n"})
    assert shown(root) == before | {"m7.py": "changed = True\n"}
    assert 0 < len(read) < 15
    stored = b"".join(path.read_bytes() for path in IndexKey(root, "python").folder.iterdir())
    assert b"value = 7\n" not in stored


@pytest.mark.parametrize("size", [0, 50, -20])
def test_a_damaged_segment_is_built_again(root, size):
    before = shown(root)
    (path,) = IndexKey(root, "python").folder.glob("*.npy")
    path.write_bytes(path.read_bytes()[:size])
    assert shown(root) == before


def test_a_cache_that_cannot_be_written_is_named_and_the_index_still_serves(root, tmp_path):
    (tmp_path / "cache").write_text("a file")
    assert list(shown(root, Projects((heard := []).append))) == ["lib/a.py"]
    assert ["kept in memory only" in message for message in heard] == [True]


def test_past_the_limit_the_rest_is_left_out_with_one_message(root, monkeypatch):
    monkeypatch.setattr(index, "MOST_FILES", 4)
    write(root, {f"m{n}.py": "x = 1\n" for n in range(9)})
    owner = Projects((heard := []).append)
    assert list(shown(root, owner)) == list(shown(root, owner)) == ["m0.py", "m1.py", "m2.py"]
    assert ["only the part before m3.py" in message for message in heard] == [True]


def test_nobody_waits_for_the_index_to_be_built(root, monkeypatch):
    go, real = threading.Event(), index.build_segment
    monkeypatch.setattr(index, "build_segment", lambda files: go.wait() and real(files))
    owner = Projects(pytest.fail)
    assert shown(root, owner, wait=False) == {}
    go.set()
    eventually(lambda: shown(root, owner, wait=False))


def test_a_branch_switch_is_noticed_at_once(root, monkeypatch):
    def git(command):
        identity = "-c user.name=Test -c user.email=test@example.org -c commit.gpgsign=false "
        subprocess.run(["git", *(identity + command).split()], cwd=root, check=True, capture_output=True)

    monkeypatch.setattr(projects, "_SECONDS_FRESH", 1e6)
    for command in (
        "init -b first",
        "add .",
        "commit -m One",
        "switch -c second",
        "rm lib/a.py",
        "commit -m Two",
    ):
        git(command)
    owner = Projects(pytest.fail)
    assert shown(root, owner) == {}
    git("switch first")
    eventually(lambda: shown(root, owner, wait=False) == {"lib/a.py": "alpha = 1\n"})


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such names")
def test_a_name_that_is_no_utf_8_is_indexed(root):
    write(root, {os.fsdecode(b"caf\xe9.py"): "x = 1\n"})
    assert len(shown(root)) == 2
