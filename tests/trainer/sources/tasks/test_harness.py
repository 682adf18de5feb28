"""Running a task's tests within limits."""

import socket
from dataclasses import replace

import pytest

from caveat.core.errors import CaveatError
from caveat.trainer.data.task import Task
from caveat.trainer.sources.tasks import harness, sandbox
from caveat.trainer.sources.tasks.fault_types import type_by_rule

TASK = Task("a", "", "python", "def f():\n", "", tests="assert f() == 1\n")


@pytest.mark.parametrize(
    ("body", "failure"),
    [
        ("return 1", ""),
        ("return 2", "AssertionError"),
        ("return [][0]", "IndexError: list index out of range"),
        ("raise SystemExit(0)", "SystemExit: the program ended before its tests did"),
        ("return len(bytearray(2 << 30))", "MemoryError"),
        ("import os; return int('CAVEAT_HOME' not in os.environ)", ""),
    ],
)
def test_a_python_program_fails_with_its_last_exception(body, failure):
    assert harness.failure(TASK, f"def f():\n    {body}\n") == failure


def test_a_loop_without_end_is_stopped(monkeypatch):
    monkeypatch.setattr(harness, "_PYTHON_SECONDS", 1)
    assert type_by_rule(harness.failure(TASK, "while True: pass")) == "computational-boundary"


@pytest.mark.skipif(not sandbox.offline(), reason="this system cannot take the network from a process")
def test_the_program_has_no_network():
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"import socket\nsocket.create_connection({server.getsockname()}, 2)\ndef f(): return 1"
        assert "Error" in harness.failure(TASK, code)


def test_a_java_method_is_compiled_and_run_with_junit():
    try:
        harness.check_tools({"java"})
    except CaveatError as error:
        pytest.skip(str(error))
    right = "    static int one() {\n        return 1;\n    }\n"
    file = f"package work;\npublic class ONE {{\n    // é\n{right.replace('1', '0')}}}\n"
    tests = "package work;\npublic class TEST_ONE {\n@org.junit.Test public void a() {\n"
    tests += "org.junit.Assert.assertEquals(1, ONE.one());\n}}"
    task = replace(TASK, language="java", solution=right, file=file, tests=tests)
    assert harness.failure(task, right) == ""
    assert harness.failure(task, right.replace("1", "2")).startswith("java.lang.AssertionError")
    assert harness.failure(task, right.replace("1", "n")) == "does not compile: cannot find symbol"
