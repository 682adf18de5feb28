"""Make exercises of a Python project's functions, each judged by the tests that call it.

The tests run in a temporary copy of the project, within the sandbox's limits and with no network.
"""

import ast
import json
import os
import re
import shutil
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from caveat.core.context.index import IndexKey, segments_of
from caveat.core.context.sources import without
from caveat.core.errors import CaveatError
from caveat.core.files.folders import INSTALLED
from caveat.core.files.policy import Policy
from caveat.core.files.source import read_source
from caveat.trainer.data.splits import shuffled
from caveat.trainer.sources.code.folder import SourceFile, source_names
from caveat.trainer.sources.defects import calls_plugin
from caveat.trainer.sources.defects.bodies import Exercise, passage_for
from caveat.trainer.sources.tasks.harness import Outcome
from caveat.trainer.sources.tasks.programs import python_tree
from caveat.trainer.sources.tasks.sandbox import Ending, check_system, offline, run_limited

_SECONDS_FOR_ALL, _SECONDS_FOR_A_FEW = 45, 10
_MEMORY = 4 << 30
_MOST_TESTS, _SLOWEST_TEST = 25, 0.2  # for one function; in seconds
_MOST_LINES = 10
_TESTS = re.compile(r"(^|/)(tests?|testing)/|(^|/)(test_\w*|\w*_test|conftest|tests?)\.py$")


@dataclass(frozen=True)
class _Copy:
    folder: Path
    python: str

    @classmethod
    def of(cls, project: Path, python: str, policy: Policy) -> "_Copy":
        """It lasts while it is in use. Of the excluded files it has only modules, which tests may import."""

        def copy_file(source: str, target: str) -> None:
            if policy.allows(Path(source)):
                shutil.copy2(source, target)
            elif source.endswith(".py"):
                Path(target).symlink_to(source)

        scratch = tempfile.mkdtemp(prefix="caveat-")
        copy = cls(Path(scratch).resolve() / project.name, python)
        weakref.finalize(copy, shutil.rmtree, scratch, ignore_errors=True)
        left_out = shutil.ignore_patterns(".git", ".tox", *INSTALLED)
        shutil.copytree(project, copy.folder, False, left_out, copy_file, ignore_dangling_symlinks=True)
        return copy

    def pytest(self, seconds: int, *arguments: str) -> Ending:
        path = os.pathsep.join(str(self.folder / part) for part in ("src", ""))
        options = "-q", "-o", "addopts=", "-p", "no:cacheprovider", "--tb=native", "--show-capture=no"
        command = "env", f"PYTHONPATH={path}", self.python, "-m", "pytest", *options, *arguments
        return run_limited(command, self.folder, seconds, _MEMORY)

    def tests_by_function(self) -> dict[tuple[str, int], list[str]]:
        """By a function's file and first line. Of a long suite, the tests that ran in time."""
        log, found = self.folder / calls_plugin.LOG, defaultdict(list)
        shutil.copy(calls_plugin.__file__, self.folder / "caveat_calls.py")
        ending = self.pytest(_SECONDS_FOR_ALL, "-p", "caveat_calls", "--continue-on-collection-errors")
        if not log.exists():
            said = ending.output.strip().rpartition("\n")[2]
            raise CaveatError(f"no test of {self.folder.name} passes with {self.python} -m pytest: {said}")
        for test, seconds, calls in map(json.loads, log.read_text("utf-8").split("\n")[:-1]):
            for path, line in calls if seconds <= _SLOWEST_TEST else ():
                found[path, line].append(test)
        return found

    def outcome(self, name: str, above: str, below: str, tests: Sequence[str], body: str) -> Outcome:
        path = self.folder / name
        original = path.read_bytes()
        try:
            self._write(path, (above + body + below).encode(errors="replace"))
            ending = self.pytest(_SECONDS_FOR_A_FEW, "-x", *tests)
        finally:
            self._write(path, original)
        named = re.findall(rf'{re.escape(name)}", line (\d+)', ending.output)
        own = [row for line in named if 0 < (row := int(line) - above.count("\n")) <= body.count("\n") + 1]
        return Outcome(ending.status == 0, own[-1] if own else None)

    @staticmethod
    def _write(path: Path, data: bytes) -> None:
        path.write_bytes(data)
        for compiled in path.parent.glob(f"__pycache__/{path.stem}.*"):
            compiled.unlink()  # Python would trust it after a change of the same size in the same second.


def _bodies(text: str) -> Iterator[tuple[int, range]]:
    """The first line of each short function, from 1, and the rows of its body after any docstring."""
    tree, lines = python_tree(text), text.split("\n")
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            body = node.body[1:] if ast.get_docstring(node) else node.body
            if (
                not body
                or lines[body[0].lineno - 1][: body[0].col_offset].strip()
                or hasattr(body[0], "name")
            ):
                continue
            rows = range(body[0].lineno - 1, node.end_lineno or 0)
            if len(rows) <= _MOST_LINES and not isinstance(body[0], ast.Pass | ast.Raise):
                yield min(part.lineno for part in (node, *node.decorator_list)), rows


def exercises_in(
    project: Path,
    split_of: Callable[[str], str],
    python: str,
    warn: Callable[[str], None],
    exclude: Sequence[str] = (),
) -> Iterator[Exercise]:
    """`split_of` takes a file's name in the project. `python` has pytest and the project's dependencies."""
    check_system()
    if not offline():
        raise CaveatError("this system cannot take the network from a project's tests, so they are not run")
    copy = _Copy.of(project.resolve(), python, Policy(tuple(exclude), project.resolve()))
    covering = copy.tests_by_function()
    segments = segments_of(IndexKey(project.resolve(), "python", tuple(exclude)), warn)
    names = [name for name in source_names(project, exclude) if not _TESTS.search(name)]
    texts = {name: read_source(project / name) for name in {name for name, _ in covering}.intersection(names)}
    functions = {
        f"{name}:{line}": (name, rows, covering[name, line])
        for name, text in texts.items()
        for line, rows in _bodies(text)
        if (name, line) in covering
    }
    for name, rows, tests in map(functions.__getitem__, shuffled(list(functions))):
        lines = texts[name].split("\n")
        above, below = "\n".join(lines[: rows.start]) + "\n", "\n" + "\n".join(lines[rows.stop :])
        body = "\n".join(lines[rows.start : rows.stop])
        file = SourceFile(project / name, f"{project.name}/{name}", project.name, split_of(name), project)
        test = partial(copy.outcome, name, above, below, shuffled(tests)[:_MOST_TESTS])
        if test(body).passed:  # Some tests pass only among others.
            passage = passage_for(file, above, body, below, without(segments, [name]))
            yield Exercise(
                passage, (body,), test, above, below, file.path, place=(str(project.resolve()), name)
            )
