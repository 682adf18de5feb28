"""Run a task's tests on a program: Python's appended to it, Java's through JUnit 4."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tree_sitter import Node

from caveat.core.errors import CaveatError
from caveat.core.syntax.languages import named
from caveat.core.syntax.tree import FUNCTIONS, encoded, parse
from caveat.trainer.data.task import Task
from caveat.trainer.sources.tasks.sandbox import Ending, check_system, run_limited

_PYTHON_SECONDS, _JAVA_SECONDS, _SECONDS_FOR_A_PATCH = 10, 30, 3
_MEMORY = 1 << 30
_FINISHED = "the tests ran to their end"  # A program can also exit early with status 0.
_TOO_SLOW = "TimeoutError: the tests ran out of time"
_JVM = ("-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData")
_JARS = Path("/usr/share/java")


@dataclass(frozen=True)
class Outcome:
    passed: bool
    line: int | None = None  # from 1: the last that the traceback names in the tested code


def can_test(task: Task) -> bool:
    return bool(task.tests.strip()) and (task.language == "python" or _function_in_file(task) is not None)


def _class_path() -> str:
    jars = [*filter(None, os.environ.get("CLASSPATH", "").split(os.pathsep))]
    if not any("junit" in jar.lower() for jar in jars):
        jars += [str(jar) for name in ("junit4.jar", "hamcrest*.jar") for jar in sorted(_JARS.glob(name))]
    if not any("junit" in jar.lower() for jar in jars) or not shutil.which("javac"):
        raise CaveatError("running Java tests needs javac, and the jars of JUnit 4 and Hamcrest in CLASSPATH")
    return os.pathsep.join([".", *(str(Path(jar).absolute()) for jar in jars)])


def check_tools(languages: set[str]) -> None:
    check_system()
    if "java" in languages:
        _class_path()


def _run_python(task: Task, code: str, folder: Path, seconds: int) -> Ending:
    (folder / "program.py").write_text(f"{code}\n{task.tests}\nprint({_FINISHED!r})\n", encoding="utf-8")
    return run_limited([sys.executable, "-sB", "program.py"], folder, seconds, _MEMORY)


def outcome_in_python(task: Task, code: str) -> Outcome:
    """With a short limit on time, since the search for a patch makes many endless loops."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        ending = _run_python(task, code, Path(folder), _SECONDS_FOR_A_PATCH)
    named_lines = map(int, re.findall(r'program\.py", line (\d+)', ending.output))
    own = [line for line in named_lines if line <= code.count("\n") + 1]
    return Outcome(ending.status == 0 and _FINISHED in ending.output, own[-1] if own else None)


def _python(task: Task, code: str, folder: Path) -> str:
    ending = _run_python(task, code, folder, _PYTHON_SECONDS)
    if ending.status == 0:
        return "" if _FINISHED in ending.output else "SystemExit: the program ended before its tests did"
    raised = re.findall(r"^[\w.]*(?:Error|Exception|Iteration|Exit)\b.*", ending.output, re.MULTILINE)
    return (
        _TOO_SLOW
        if ending.status is None
        else raised[-1]
        if raised
        else f"it ended with status {ending.status}"
    )


def _methods(text: str) -> Iterator[tuple[bytes | None, Node]]:
    """The outermost first."""
    tree = parse(text, named("java"))
    nodes = [tree.root_node] if tree else []
    for node in nodes:
        if node.type in FUNCTIONS and (name := node.child_by_field_name("name")):
            yield name.text, node
        nodes += node.children


def _function_in_file(task: Task) -> Node | None:
    wanted = next((name for name, _ in _methods(f"class C {{\n{task.solution}\n}}")), None)
    return next(
        (node for name, node in _methods(task.file) if name == wanted and task.language == "java"), None
    )


def _with_function(task: Task, code: str) -> str:
    """The task's file, with the code in place of the function to repair."""
    file, node = encoded(task.file), _function_in_file(task)
    assert node is not None
    return file[: node.start_byte].decode() + code.strip() + file[node.end_byte :].decode()


def _class_name(source: str) -> str:
    name = re.search(r"^\s*public\s+(?:final\s+)?class\s+(\w+)", source, re.MULTILINE)
    return name[1] if name else "Main"


def _java(task: Task, code: str, folder: Path) -> str:
    program, tests, path = _class_name(task.file), _class_name(task.tests), _class_path()
    (folder / f"{program}.java").write_text(_with_function(task, code), encoding="utf-8")
    (folder / f"{tests}.java").write_text(task.tests, encoding="utf-8")
    javac = [
        "javac",
        *(f"-J{flag}" for flag in _JVM),
        "-proc:none",
        "-encoding",
        "UTF-8",
        "-cp",
        path,
        "-d",
        ".",
    ]
    ending = run_limited([*javac, f"{program}.java", f"{tests}.java"], folder, _JAVA_SECONDS, 0)
    if ending.status:
        cause = re.search(r"error: (.*)", ending.output)
        return f"does not compile: {cause[1]}" if cause else "does not compile"
    package = re.search(r"^\s*package\s+([\w.]+)", task.tests, re.MULTILINE)
    junit = ["org.junit.runner.JUnitCore", f"{package[1]}.{tests}" if package else tests]
    ending = run_limited(["java", *_JVM, "-cp", path, *junit], folder, _JAVA_SECONDS, 0)
    if ending.status == 0 and re.search(r"^OK \(", ending.output, re.MULTILINE):
        return ""
    raised = re.search(r"^(?:java|org\.junit)\.[\w.]+.*", ending.output, re.MULTILINE)
    return _TOO_SLOW if ending.status is None else raised[0] if raised else "tests failed"


def failure(task: Task, code: str) -> str:
    """What went wrong; empty where the tests pass."""
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            return (_python if task.language == "python" else _java)(task, code, Path(folder))[:500]
    except OSError as error:
        raise CaveatError(f"cannot run the tests of {task.id}: {error.strerror}") from error
