"""The checkers' processes, and what is said when a check cannot be done."""

import os
import sys
import time
from contextlib import closing

import psutil
import pytest

from caveat.core.errors import Cancelled, CaveatError
from caveat.core.evidence import inspection, sessions
from caveat.core.evidence.checker_pool import CheckerPool
from caveat.core.evidence.languages.python.pyrefly import program
from support.evidence import check, question, report_on, trap, write

OFF = tuple((name, ()) for name in ("python", "java", "typescript", "go", "c"))


@pytest.fixture
def checker_pool():
    with closing(CheckerPool()) as made:
        yield made


def process_of(checker_pool):
    (session,) = checker_pool.sessions["pyrefly"]._running
    return psutil.Process(session.provider._process._child.pid)


@pytest.mark.parametrize(
    ("language", "marked"),
    [
        ("python", "x = 1\ny = x + «)»\n"),
        ("java", "class A {\n  void f() {\n    int x = «;»\n  }\n}\n"),
        ("javascript", "const é = '🙂' + «;»\n"),
        ("typescript", "let a: number = «;»\n"),
        ("typescriptreact", "const a = <b>{1 +«}»</b>;\n"),
        ("go", "package a\nfunc f() {\n\tx := «}»\n"),
        ("rust", "fn f() {\n    let x = «;»\n}\n"),
        ("c", "void f() {\n  int x = «;»\n}\n"),
        ("cpp", "void f() {\n  auto x = «;»\n}\n"),
    ],
)
def test_a_completion_that_breaks_the_syntax_needs_no_checker(language, marked):
    assert [found.kind for found in check(marked, language=language, checkers=OFF)] == ["syntax"]


def test_without_a_checker_a_parse_error_counts_only_if_the_text_parsed_before():
    lagging = 'unsafe extern "C" {\n    pub safe fn f();\n}\n'
    (gap,) = report_on(lagging, language="rust", reviewed=True).unchecked
    assert (gap.what, "build scripts" in gap.reason) == ("names", True)
    check(lagging + "fn g() {}\n", language="rust", reviewed=True, earlier=lagging)
    check("fn f() {\n    let x = «;»\n}\n", language="rust", reviewed=True, earlier="fn f() {\n}\n")


def test_files_that_change_and_documents_that_are_not_saved_are_seen(tmp_path):
    write(tmp_path, {"pyproject.toml": "", "lib.py": "def old(): ...\n"})
    check("import lib, «fresh»\nlib.old, lib.«new»", tmp_path / "a.py", python=sys.executable)
    write(tmp_path, {"lib.py": "def new(): ...\n\n", "fresh.py": "a = 1\n"})
    check("import lib, fresh\nlib.«old», lib.new, fresh.«b»", tmp_path / "a.py", python=sys.executable)
    unsaved = ((str(tmp_path / "lib.py"), "def newer(): ...\n"),)
    check("import lib\nlib.newer, lib.«newest»", tmp_path / "a.py", python=sys.executable, documents=unsaved)
    check("import lib\nlib.«newer», lib.new", tmp_path / "a.py", python=sys.executable)


def test_a_checker_stays_warm_is_restarted_if_it_dies_and_stops_when_idle(checker_pool, monkeypatch):
    assert len(checker_pool.findings(question("nope"))) == 1
    first = process_of(checker_pool)
    assert len(checker_pool.findings(question("nope, neither"))) == 2 and process_of(checker_pool) == first
    first.kill()
    monkeypatch.setattr(sessions, "IDLE_SECONDS", 5)
    report = checker_pool.examine(question("nope"))
    assert (len(report.findings), report.unchecked) == (1, ())
    process_of(checker_pool).wait(60)


def test_a_complaint_that_came_in_time_is_waited_for(checker_pool, monkeypatch):
    def slowly(*arguments):
        time.sleep(2.2)
        return in_place(*arguments)

    checker_pool.examine(question("nope"))
    in_place = inspection._in_place
    monkeypatch.setattr(inspection, "_in_place", slowly)
    monkeypatch.setattr("caveat.core.evidence.checker_pool._SECONDS_TO_CONFIRM", 120)
    assert len(checker_pool.examine(question("neither", seconds=2)).findings) == 1
    assert (
        "did not answer in time" in checker_pool.examine(question("print", seconds=0.1)).unchecked[0].reason
    )


def test_a_checker_that_fails_or_is_late_or_missing_is_named(checker_pool, tmp_path, monkeypatch):
    def reason(command, **more):
        report = checker_pool.examine(
            question("nope", tmp_path / "a.py", checkers=(("python", command),), **more)
        )
        assert (report.findings, report.unchecked[0].path) == ((), str(tmp_path / "a.py"))
        return report.unchecked[0].reason

    assert reason(("sh", "-c", "echo Error: broken >&2; exit 3")) == "sh ended with status 3: Error: broken"
    assert reason(("no-such-checker",)) == "no-such-checker was not found"
    assert reason(()) == "the checker for python is turned off"
    assert reason(("sleep", "2"), seconds=0.1) == "the checker did not answer in time"
    with pytest.raises(Cancelled):
        checker_pool.examine(question("nope"), lambda: True)
    with pytest.raises(CaveatError, match=r"cannot run the Python .*missing"):
        checker_pool.examine(question("nope", python=str(tmp_path / "missing")))
    monkeypatch.setenv("PATH", "/nowhere")
    (gap,) = checker_pool.examine(question("nope()", tmp_path / "a.ts", "typescript")).unchecked
    assert gap.reason.startswith("tsc was not found: install TypeScript")
    assert checker_pool.examine(question("nope", tmp_path / "a.rb", "ruby")).unchecked[0].what == "names"


def test_a_checker_that_hangs_is_ended(checker_pool, monkeypatch):
    monkeypatch.setattr("caveat.core.evidence.providers.base.SECONDS_TO_ANSWER", 0.2)
    began = time.monotonic()
    (gap,) = checker_pool.examine(question("nope", checkers=(("python", ("sleep", "100")),))).unchecked
    assert gap.reason == "sleep did not answer within 0.2 s" and time.monotonic() - began < 100


def test_a_cache_that_cannot_be_used_costs_no_evidence(checker_pool, monkeypatch):
    for variable in ("CAVEAT_CACHE", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, "/dev/null/cache")
    assert len(checker_pool.findings(question("import os\nos.nope"))) == 1


def test_a_program_inside_the_project_needs_trust(checker_pool, tmp_path, monkeypatch):
    write(tmp_path, {"package.json": "{}"})
    own = trap(tmp_path / "node_modules/.bin/tsc", tmp_path / "ran")
    monkeypatch.setenv("PATH", os.pathsep.join([str(own.parent), "."]))
    monkeypatch.chdir(own.parent)
    (gap,) = checker_pool.examine(question("a()", tmp_path / "a.ts", "typescript")).unchecked
    assert "the project's own: pass --trust" in gap.reason and not (tmp_path / "ran").exists()
    checker_pool.examine(question("a()", tmp_path / "a.ts", "typescript", trusted=True))
    assert (tmp_path / "ran").exists()


def test_the_user_may_name_the_program(checker_pool):
    assert checker_pool.findings(question("nope", checkers=(("python", (program(), "lsp")),)))
