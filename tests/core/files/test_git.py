"""Reading a repository runs none of its programs, and writes nothing in it."""

import os

import pytest

from caveat.core.errors import CaveatError
from caveat.core.files.listing import names_in
from caveat.core.files.policy import Policy
from caveat.core.files.repository import INDEX, Repository, added_rows
from caveat.trainer.sources.defects.fixes import fixes_in_history
from support.evidence import trap
from support.repositories import commit, git, repository, snapshot, write

FILES = {"a.py": "a = 1\n" * 9, "same.py": "b = 1\n", "old.py": "".join(f"c{n} = 1\n" for n in range(9))}


def lay_traps(root, marker, name):
    program = trap(marker.with_name("program"), marker)
    write(root, {".git/info/attributes": f"a.py filter={name}\n[ns]*.py filter={name}.long\n*.py diff=own\n"})
    trap(root / ".git/hooks/post-index-change", marker)
    keys = f"filter.{name}.clean", f"filter.{name}.long.process", "diff.own.textconv", "diff.external"
    for key in (*keys, "core.fsmonitor", "core.pager"):
        git(root, "config", key, program)
    git(root, "config", f"filter.{name}.required", "true")
    os.utime(root / "same.py", (1, 1))  # git would read it again, and then refresh its index.


def test_no_hook_filter_or_program_of_the_project_runs(tmp_path, monkeypatch):
    root, marker = repository(tmp_path / "project", FILES), tmp_path / "ran"
    commit(module := repository(root / "module", FILES))
    commit(root)
    commit(write(root, {"a.py": FILES["a.py"] + "b = 2\n"}), "Fix a bug")
    git(root, "mv", "old.py", "new.py")
    write(root, {"a.py": "changed = 1\n", "new.py": FILES["old.py"] + "d = 1\n"})
    lay_traps(module, marker, "inner")
    lay_traps(root, marker, "x=y")
    trap(root / ".venv/bin/git", marker)
    monkeypatch.setenv("PATH", f"{root / '.venv/bin'}{os.pathsep}{os.environ['PATH']}")
    before = snapshot(root)

    change = Repository(root)
    assert (change.changed(), change.nested) == ([root / "a.py", root / "new.py"], [])
    assert change.earlier(root / "new.py", Policy()) == FILES["old.py"]
    assert Repository(root, target=INDEX).text(root / "new.py") == FILES["old.py"]
    assert "module/a.py" in names_in(root)
    assert list(fixes_in_history(root)) == []
    assert snapshot(root) == before
    write(module, {"a.py": "a = 2\n" * 9})
    assert Repository(root).nested == [module]
    assert not marker.exists()


def test_a_partial_clone_fetches_nothing_and_says_what_it_lacks(tmp_path, monkeypatch):
    monkeypatch.delenv("GIT_NO_LAZY_FETCH", raising=False)
    commit(origin := repository(tmp_path / "origin", FILES))
    commit(write(origin, {"a.py": "a = 2\n"}))
    git(origin, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--filter=blob:none", origin.as_uri(), clone := tmp_path / "clone")
    before = snapshot(clone)
    with pytest.raises(CaveatError, match="lacks its earlier text"):
        Repository(clone, "HEAD~").earlier(clone / "a.py", Policy())
    assert snapshot(clone) == before


def test_a_file_that_was_moved_out_of_an_excluded_folder_has_no_earlier_text(tmp_path):
    commit(root := repository(tmp_path, {"private/old.py": FILES["old.py"]}))
    git(root, "mv", "private/old.py", "new.py")
    assert Repository(root).earlier(root / "new.py", Policy(("private/",))) == ""


def test_two_changes_far_apart_in_a_long_file_add_two_lines():
    old = [line for n in range(8000) for line in (f"def f{n}():", "    return None")]
    new = [*old[:3], "    return None", *old[3:-4], "changed = 1", *old[-4:]]
    assert [new[row] for row in added_rows("\n".join(old), "\n".join(new))] == [
        "    return None",
        "changed = 1",
    ]
    assert added_rows("\n".join(old), "\n".join(new))[0] in (3, 4)
