"""Group several answers to a task by what they return on the inputs of its tests."""

import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from caveat.trainer.data.task import Task
from caveat.trainer.sources.tasks.sandbox import run_limited

_SECONDS, _MEMORY = 3, 1 << 30
_MARK = "returned: "
# The tests run on the task's solution, since a wrong answer would end them at their first assertion.
_RECORDER = f"""
import copy, hashlib, pathlib, sys
name, solution, tests, answer = (pathlib.Path(str(n)).read_text("utf-8") for n in range(4))
known, inputs, depth = {{}}, [], 0
exec(solution, known)
real = known[name]

def recording(*arguments, **keywords):
    global depth
    if not depth:
        inputs.append(copy.deepcopy((arguments, keywords)))
    depth += 1
    try:
        return real(*arguments, **keywords)
    finally:
        depth -= 1

known[name] = recording
exec(tests, known)
own, results = {{}}, []
exec(answer, own)
for arguments, keywords in inputs:
    try:
        results.append(repr(own[name](*arguments, **keywords)))
    except Exception as error:
        results.append(type(error).__name__)
print({_MARK!r} + hashlib.sha256(ascii(results).encode()).hexdigest())
"""


def _behaviour(task: Task, program: str) -> str | None:
    """A digest of what it returns. None where it does not get to its end."""
    name = task.signature.rpartition("def ")[2].partition("(")[0].strip()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for number, text in enumerate((name, task.solution, task.tests, program)):
            Path(folder, str(number)).write_text(text, "utf-8", errors="replace")
        ending = run_limited([sys.executable, "-sBc", _RECORDER], Path(folder), _SECONDS, _MEMORY)
    return (
        ending.output.rpartition(_MARK)[2].strip() if ending.status == 0 and _MARK in ending.output else None
    )


def groups_of(task: Task, programs: Sequence[str]) -> tuple[int, ...]:
    """The sizes of the groups that behave alike, the largest first. None are known without a solution."""
    if _behaviour(task, task.solution) is None:
        return ()
    groups = Counter[str]()
    for program, count in Counter(programs).items():
        groups[_behaviour(task, program) or program] += count
    return tuple(sorted(groups.values(), reverse=True))
